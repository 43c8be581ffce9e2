//! Chooses the one reason that a fleet's conditions report, when several steps have a reason to wait.

use celld_api::fleet::FleetReason;
use celld_model::{Outcome, Violation, facts::Child};

use crate::{
    planner::Planner,
    steps::{at_risk::disks_at_risk, full_stop, unready},
};

/// What each step of a plan is waiting for. A field is `None` if its step had nothing to wait for, or did not run.
#[derive(Default)]
pub struct Waits {
    pub invalid_spec: Option<Outcome>,
    pub plugin_failure: Option<Outcome>,
    pub network_policy: Option<Outcome>,
    pub scheduling_gates: Option<Outcome>,
    pub full_stop: Option<Outcome>,
    pub objects: Option<Outcome>,
    pub roll: Option<Outcome>,
    pub replacement: Option<Outcome>,
    pub repair: Option<Outcome>,
    /// The rule that the healing plugin's verdict broke on a live read. It goes in the record of the plugin's call, and
    /// not in the status.
    pub rejected_repair: Option<Violation>,
}

impl Waits {
    /// Returns true if the fleet has no rendered objects, because its spec is not valid or a plugin has failed.
    pub fn is_unrendered(&self) -> bool {
        self.invalid_spec.is_some() || self.plugin_failure.is_some()
    }

    /// Returns the reason that matters most, and appends the messages of other reasons that a person must also see.
    pub fn into_outcome(self, planner: Planner<'_>) -> Outcome {
        if let Some(cannot_stop) = self.full_stop {
            return cannot_stop;
        }
        if planner.fleet.is_paused() {
            let message = if planner.observed.is_waiting_to_start() {
                "The members are stopped, and do not start until maintenance.paused is cleared"
            } else {
                "Changes to the workload wait until maintenance.paused is cleared"
            };
            let paused = Outcome::new(FleetReason::MaintenancePaused, message);
            return self
                .invalid_spec
                .unwrap_or(paused)
                .followed_by(self.network_policy)
                .followed_by(disks_at_risk(planner));
        }
        let unrendered = self.invalid_spec.or(self.plugin_failure);
        if planner.observed.workload().is_none()
            && let Some(unrendered) = unrendered
        {
            return unrendered.followed_by(self.network_policy);
        }

        let (objects_blocked, objects_progressing) = match self.objects {
            Some(outcome) if outcome.reason.is_blocked() => (Some(outcome), None),
            progressing => (None, progressing),
        };
        let first_blocked_step = objects_blocked.or(self.roll).or(self.replacement).or(self.repair);
        let blocker = match unrendered {
            Some(unrendered) => Some(unrendered.followed_by(first_blocked_step)),
            None => first_blocked_step,
        };
        if let Some(at_risk) = disks_at_risk(planner) {
            return at_risk.followed_by(blocker);
        }

        let diagnosis = healing_diagnosis(planner);
        if let Some(blocker) = blocker {
            // The diagnosis may say when a disk will be replaced, which a person must see whatever else is wrong.
            return blocker.followed_by(diagnosis);
        }
        if planner.fleet.is_stopped() {
            return full_stop::outcome(planner.observed);
        }
        if let Some(message) = &planner.state.scratch.repaired {
            return Outcome::new(FleetReason::LifecycleProgress, message);
        }
        if let Some(unschedulable) = diagnosis.as_ref().filter(|diagnosis| diagnosis.reason.is_blocked()) {
            return unschedulable.clone();
        }
        let unready_cause = unready::cause(planner.state).map(|cause| Outcome::new(FleetReason::Provisioning, cause));
        if let Some(waiting) = self.scheduling_gates.or(objects_progressing) {
            return waiting.followed_by(diagnosis).followed_by(unready_cause);
        }
        diagnosis.unwrap_or_else(|| progress(planner)).followed_by(unready_cause)
    }
}

/// Returns what the healing plugin says while it waits. A healthy fleet stays `Provisioned`, whatever the plugin says.
fn healing_diagnosis(planner: Planner<'_>) -> Option<Outcome> {
    let decision = planner.results.healing.as_ref()?;
    let is_healthy = planner.observed.workload()?.is_rolled_out() && !planner.observed.has_lost_or_deleted_claim();
    let asks_for_repair = planner.results.target_pod_uid.is_some();
    if is_healthy || asks_for_repair || decision.message.is_empty() {
        return None;
    }
    // `wit/healing.wit` tells plugins that this one reason blocks the fleet.
    let reason = if decision.reason == FleetReason::MemberUnschedulable.as_ref() {
        FleetReason::MemberUnschedulable
    } else {
        FleetReason::Provisioning
    };
    Some(Outcome::new(reason, &decision.message))
}

/// Returns the outcome for a fleet that waits for no step.
fn progress(planner: Planner<'_>) -> Outcome {
    if planner.is_asleep() {
        Outcome::new(FleetReason::Sleeping, "The preview is idle, and has no member until its next request")
    } else if !planner.observed.workload().is_some_and(Child::is_rolled_out) {
        Outcome::new(FleetReason::Provisioning, "Waiting for ready replicas")
    } else if planner.observed.is_in_mesh_transition() {
        Outcome::new(FleetReason::Provisioning, "Waiting for every member's Istio sidecar to be as spec.mesh asks")
    } else if let Some(pod) = planner.observed.member_without_proxy() {
        let message = format!(
            "Member {} has no Istio sidecar, so the other members refuse it; check Istio's injection, and delete that Pod",
            pod.version.name
        );
        Outcome::new(FleetReason::Provisioning, message)
    } else {
        Outcome::new(FleetReason::Provisioned, "Every member is Ready on the current template")
    }
}
