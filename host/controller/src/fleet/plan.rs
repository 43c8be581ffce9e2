//! Carries out the actions of a fleet's plan, and adds each to the record of the plugin call that led to it.

use celld_model::{Action, FleetState, RepairKind, Response, Step, Violation};
use celld_planner::{Applied, status::Report};
use celld_policy::{PolicyResults, record::Record};
use celld_sandbox::Role;
use kube::Resource;

use crate::{
    context::Context,
    records::Records,
    worker::{Error, Plan},
};

pub struct FleetPlan<'a> {
    pub context: &'a Context,
    pub results: &'a PolicyResults,
    pub state: &'a mut FleetState,
    /// The records of this reconcile's plugin calls.
    pub records: &'a mut [Record],
}

impl Plan for FleetPlan<'_> {
    type Action = Action;
    type Report = Box<Report>;

    fn next(&self) -> Step<Action, Box<Report>> {
        celld_planner::next(self.state, self.results, &self.context.options)
    }

    async fn perform(&mut self, action: Action) -> Result<(), Error> {
        let cluster = &self.context.cluster;
        self.log_disk_replacement(&action);
        let (response, result) = match cluster.perform(&action, &self.state.observed).await {
            Ok(response) => (response, Ok(())),
            Err(error) => (Response::Failed, Err(error.into())),
        };
        let applied = celld_planner::apply(self.state, &action, response);
        self.record_action(&action, applied);
        if applied == Applied::Done {
            let fleet = &self.state.observed.fleet;
            if let Some(kind) = action.repair_kind() {
                self.context.metrics.record_repair(fleet.uid(), kind);
            }
            if let Action::WithMessages { event: Some(event), .. } = action {
                cluster.publish_event(fleet.object_ref(&()), event).await;
            }
        }
        result
    }
}

impl FleetPlan<'_> {
    /// Adds the rule that a live read showed to be broken to the record of a healing verdict that led to no action.
    pub fn record_rejected_repair(&mut self, violation: &Violation) {
        if let Some(record) = self.latest_record(Role::Healing).filter(|record| record.actions.is_empty()) {
            record.guard.notes.push(format!("a live read broke {violation}"));
        }
    }

    /// Logs the first and the last step of a disk replacement before they are taken, so that no crash can hide them.
    fn log_disk_replacement(&mut self, action: &Action) {
        let is_first_step = matches!(action, Action::BeginReplacement { .. });
        let is_last_step = action.repair_kind() == Some(RepairKind::ReplaceDisk);
        if (is_first_step || is_last_step)
            && let Some(step) = action.describe(&self.state.observed.fleet)
        {
            let verdict = if is_first_step { self.latest_record(Role::Healing) } else { None };
            Records::log_replacement_step(&step, verdict.as_deref());
        }
    }

    fn record_action(&mut self, action: &Action, applied: Applied) {
        let Some(role) = action.role() else { return };
        let Some(mut description) = action.describe(&self.state.observed.fleet) else { return };
        if action.repair_kind() == Some(RepairKind::ReplaceDisk) {
            // The verdict that began the replacement may be that of an earlier reconcile.
            description.push_str(", the last step of its replacement");
        }
        if applied == Applied::NotDone {
            description.push_str(" (refused, or not confirmed)");
        }
        if let Some(record) = self.latest_record(role) {
            record.actions.push(description);
        }
    }

    fn latest_record(&mut self, role: Role) -> Option<&mut Record> {
        self.records.iter_mut().rfind(|record| record.exchange.role() == role)
    }
}
