//! One fleet's observed state. A reconcile folds each action into it, and the test plays the StatefulSet controller.

use std::{sync::Arc, time::Duration};

use celld_api::{CelldFleet, fleet::Part};
use celld_catalog::Policies;
use celld_catalog::config::Subject;
use celld_events::Event;
use celld_model::{
    Action, FleetState, Options, Response, RolloutPermit, Step, Target,
    facts::{Child, ClaimFacts, ClaimSize, Exit, PodFacts, StorageClassFacts, Version},
};
use celld_planner::rollout;
use celld_sandbox::healing::ClaimPhase;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::plugins::BUILT_INS;
use crate::support::{merged, persistent};

const WORKLOAD_UID: &str = "workload";

pub struct Scenario {
    pub state: FleetState,
    pub policies: Policies,
    /// The plugins of earlier configurations, which serve the fleet until its wave begins.
    pub earlier_policies: Vec<Policies>,
    /// What the rollout's schedule lets the fleet do.
    pub permit: RolloutPermit,
    /// The writes that the API server refuses.
    pub refused: Vec<Target>,
    /// True if an admission webhook changes the Pod template on each write of the update strategy.
    pub admission_changes_template: bool,
    /// True while the StatefulSet controller reports no status.
    pub is_status_late: bool,
    /// The Events that the reconciles have recorded.
    pub events: Vec<Event>,
    /// The Events that went with the latest status.
    pub status_events: Vec<Event>,
    /// The objects of which the last reconcile made a dry run.
    pub dry_runs: Vec<Part>,
    /// True if the last reconcile wrote the fleet's status.
    pub has_written_status: bool,
    /// The state as the last reconcile left it. It is `None` after a restart of the operator.
    pub last: Option<FleetState>,
    /// The Pod templates that the StatefulSet has had. A revision is an index into this.
    templates: Vec<Value>,
    serial: u32,
}

impl Scenario {
    /// A PersistentFleet `shop` that the operator has not seen yet.
    pub fn new() -> Self {
        let mut fleet = celld_sdk::testing::fleet(persistent());
        fleet.metadata.generation = Some(1);
        let mut state = FleetState::new(Timestamp::from_millisecond(celld_sdk::testing::NOW).unwrap(), fleet.into());
        state.observed.has_service_account = true;
        let class = StorageClassFacts {
            provisioner: "csi".into(),
            binding_mode: "WaitForFirstConsumer".into(),
            allows_expansion: true,
        };
        state.observed.storage_class = Some(class.into());
        let policies = BUILT_INS.select(Subject::in_namespace("fleets"));
        Self {
            state,
            policies,
            earlier_policies: Vec::new(),
            permit: RolloutPermit {
                configuration: "built-ins".to_owned(),
                deadline: Duration::from_mins(15),
                ..RolloutPermit::default()
            },
            refused: Vec::new(),
            admission_changes_template: false,
            is_status_late: false,
            events: Vec::new(),
            status_events: Vec::new(),
            dry_runs: Vec::new(),
            has_written_status: false,
            last: None,
            templates: Vec::new(),
            serial: 0,
        }
    }

    /// A PersistentFleet `shop` with three members that have been Ready for an hour.
    pub fn running() -> Self {
        let mut scenario = Self::new();
        scenario.reconcile();
        (0..3).for_each(|ordinal| scenario.recreate(ordinal).ready = true);
        scenario.reconcile();
        scenario.wait(60);
        assert_eq!(scenario.reconcile(), [""; 0]);
        scenario
    }

    /// Runs one reconcile, and returns its writes. Writes to the fleet itself and to its status are left out, and so is the
    /// name of the StatefulSet.
    pub fn reconcile(&mut self) -> Vec<String> {
        self.report_workload();
        let options = Options { network_policy_enforced: true, ..Options::default() };
        self.begin_reconcile();
        let policies = rollout::choose_plugins_and_update_permit(
            &mut self.state.observed,
            self.policies.clone(),
            self.earlier_policies.clone(),
        );
        celld_policy::healing::update_timers(&mut self.state, &policies);
        let results =
            celld_policy::evaluate(&self.state, &policies, &options, &mut celld_policy::record::Recorder::disabled());
        let mut writes = Vec::new();
        for _ in 0..100 {
            match celld_planner::next(&self.state, &results, &options) {
                Step::Act(action) => writes.extend(self.perform(action)),
                step => {
                    if let Step::Report(report) = step {
                        report.update_state(&mut self.state);
                        self.events.extend(report.countdown_event);
                        self.status_events = report.events;
                        self.has_written_status = report.write;
                        // The tests read each message at once, although the operator puts off writing a message alone.
                        if report.write || report.only_messages_changed {
                            Arc::make_mut(&mut self.state.observed.fleet).status = Some(report.status);
                        }
                    } else {
                        writes.push("let the fleet go".to_owned());
                    }
                    self.last = Some(self.state.clone());
                    return writes;
                }
            }
        }
        panic!("the reconcile does not end: {writes:?}")
    }

    /// Keeps what the cluster holds, and of the rest only what outlives a reconcile.
    fn begin_reconcile(&mut self) {
        let old = &self.state;
        let mut new = FleetState::new(old.observed.now, old.observed.fleet.clone());
        new.observed.monotonic = old.observed.monotonic;
        new.observed.has_service_account = old.observed.has_service_account;
        new.observed.was_deleted_as_orphan = old.observed.was_deleted_as_orphan;
        new.observed.denied.clone_from(&old.observed.denied);
        new.observed.storage_class.clone_from(&old.observed.storage_class);
        new.observed.reservation.clone_from(&old.observed.reservation);
        new.observed.bucket_reservations.clone_from(&old.observed.bucket_reservations);
        new.observed.bucket_users.clone_from(&old.observed.bucket_users);
        new.observed.children.clone_from(&old.observed.children);
        new.observed.pods.clone_from(&old.observed.pods);
        new.observed.stopped_pods.clone_from(&old.observed.stopped_pods);
        new.observed.claims.clone_from(&old.observed.claims);
        self.state = match self.last.take() {
            Some(last) => FleetState::following(new.observed, last),
            None => FleetState::first(new.observed),
        };
        self.dry_runs.clear();
        self.state.observed.permit = self.permit.clone();
    }

    fn perform(&mut self, mut action: Action) -> Option<String> {
        if action.target().is_some_and(|target| self.refused.contains(&target)) {
            celld_planner::apply(&mut self.state, &action, Response::Refused("no".to_owned()));
            return None;
        }
        let mut write = action.describe(&self.state.observed.fleet);
        match &mut action {
            Action::Create { part: Part::Workload, object, .. }
            | Action::Update { part: Part::Workload, object, .. } => {
                object.metadata.uid = Some(WORKLOAD_UID.to_owned());
                object.status = self.state.observed.workload().map(|live| live.status.clone()).unwrap_or_default();
                let spec = object.spec.read();
                let partition = &spec["updateStrategy"]["rollingUpdate"]["partition"];
                write =
                    write.map(|write| format!("{write} with {} members and partition {partition}", spec["replicas"]));
            }
            Action::DryRunUpdate { part, .. } => self.dry_runs.push(*part),
            Action::ReportKeptObjects(event) => self.events.push(event.clone()),
            Action::WithMessages { event: Some(event), .. } if event.reason == "Scaled" => {
                self.events.push(event.clone());
            }
            Action::SaveStatus(_) | Action::SetFinalizers(_) | Action::AnnotateWorkload { .. } => write = None,
            _ => {}
        }
        let mut response = celld_forecast::simulated_response(&self.state, &action);
        if self.admission_changes_template
            && let (Action::SetStrategy { .. }, Response::Child(stored)) = (&action, &mut response)
        {
            self.serial += 1;
            stored.spec.edit(|spec| spec["template"]["metadata"]["annotations"]["stamp"] = json!(self.serial));
        }
        celld_planner::apply(&mut self.state, &action, response);
        if let Action::DeleteClaim(deleted) = action.without_messages() {
            self.state.observed.claims.retain(|claim| claim.version != *deleted);
        }
        self.report_workload();
        let reservation = celld_model::reservation::name_for(&self.state.observed.fleet);
        write.map(|write| {
            write
                .replace(" of the StatefulSet shop", "")
                .replace(" the StatefulSet shop", "")
                .replace(&reservation, "RESERVATION")
        })
    }

    /// The status that the StatefulSet controller would report.
    fn report_workload(&mut self) {
        if self.is_status_late {
            return;
        }
        let pods = self.state.observed.pods.clone();
        let Some(workload) = self.state.observed.children.get_mut(&Part::Workload).map(Arc::make_mut) else { return };
        let template = workload.spec.read()["template"].take();
        if !self.templates.contains(&template) {
            self.templates.push(template.clone());
        }
        let update = self.templates.iter().position(|known| *known == template).unwrap().to_string();
        let count = |is_counted: &dyn Fn(&PodFacts) -> bool| {
            pods.iter().filter(|pod| is_counted(pod)).count().try_into().unwrap()
        };
        let applied = workload.replicas();
        let status = &mut workload.status;
        status.replicas = count(&|_| true);
        status.ready_replicas = count(&|pod| pod.is_up());
        status.updated_replicas = count(&|pod| pod.revision == update && !pod.is_terminating());
        if status.current_revision.is_empty() || [status.ready_replicas, status.updated_replicas] == [applied; 2] {
            status.current_revision.clone_from(&update);
        }
        status.update_revision = update;
    }

    /// Gives a member a new Pod that is not Ready yet, on the revision that the StatefulSet's strategy chooses.
    pub fn recreate(&mut self, ordinal: i32) -> &mut PodFacts {
        self.serial += 1;
        let fleet = self.state.observed.fleet.clone();
        let now = self.state.observed.now;
        let version = |name: String| Version { uid: format!("{name}-{}", self.serial), name, ..Version::default() };
        let workload = self.workload();
        let partition = workload.spec.read()["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
        let status = &workload.status;
        let pod = PodFacts {
            version: version(fleet.member_name(ordinal)),
            controller: Some(("StatefulSet".to_owned(), WORKLOAD_UID.to_owned())),
            created_at: now,
            ready_changed_at: now,
            revision: if i64::from(ordinal) < partition { &status.current_revision } else { &status.update_revision }
                .clone(),
            node: Some("node".to_owned()),
            ..PodFacts::default()
        };
        let claim = ClaimFacts {
            version: version(fleet.claim_name(ordinal)),
            fleet_uid: Some(fleet.uid().to_owned()),
            terminating: false,
            created_at: now,
            phase: ClaimPhase::Bound,
            volume: Some("pvc-1".to_owned()),
            class: fleet.spec.storage.storage_class_name.clone(),
            size: ClaimSize { requested: Some(10 << 30), capacity: Some(10 << 30), ..ClaimSize::default() },
        };
        if self.state.observed.claims.iter().all(|other| other.version.name != claim.version.name) {
            self.state.observed.claims.push(claim.into());
        }
        self.remove_pod(ordinal);
        self.state.observed.pods.push(pod.into());
        self.pod(ordinal)
    }

    pub fn remove_pod(&mut self, ordinal: i32) {
        self.state.observed.pods.retain(|pod| pod.version.name != format!("shop-{ordinal}"));
    }

    pub fn pod(&mut self, ordinal: i32) -> &mut PodFacts {
        Arc::make_mut(
            self.state.observed.pods.iter_mut().find(|pod| pod.version.name == format!("shop-{ordinal}")).unwrap(),
        )
    }

    pub fn claim(&mut self, ordinal: i32) -> &mut ClaimFacts {
        let name = format!("data-shop-{ordinal}");
        Arc::make_mut(self.state.observed.claims.iter_mut().find(|claim| claim.version.name == name).unwrap())
    }

    pub fn workload(&self) -> &Child {
        self.state.observed.workload().unwrap()
    }

    pub fn fleet(&mut self) -> &mut CelldFleet {
        Arc::make_mut(&mut self.state.observed.fleet)
    }

    pub fn crash(&mut self, ordinal: i32) -> &mut PodFacts {
        let now = self.state.observed.now;
        let pod = self.pod(ordinal);
        pod.ready = false;
        pod.ready_changed_at = now;
        pod.waiting = vec!["CrashLoopBackOff".to_owned()];
        pod.celld_backs_off = true;
        pod.last_exit = Some(Exit { code: 1, reason: "Error".to_owned(), at: Some(now) });
        pod
    }

    /// Gives a member a new Pod for which the scheduler says this.
    pub fn leave_unscheduled(&mut self, ordinal: i32, message: &str) {
        let now = self.state.observed.now;
        let pod = self.recreate(ordinal);
        pod.node = None;
        pod.unschedulable = Some((now, message.to_owned()));
    }

    /// Starts the deletion of a member's Pod, with the usual grace period.
    pub fn terminate(&mut self, ordinal: i32) -> &mut PodFacts {
        let due = self.state.observed.now + Duration::from_secs(30);
        let pod = self.pod(ordinal);
        pod.deletion_due = Some(due);
        pod.grace_seconds = 30;
        pod
    }

    /// Merges this into the fleet's spec.
    pub fn edit(&mut self, spec: Value) {
        let fleet = self.fleet();
        fleet.spec = serde_json::from_value(merged(json!(fleet.spec), spec)).unwrap();
        fleet.metadata.generation = fleet.metadata.generation.map(|generation| generation + 1);
    }

    /// Changes the Pod template. The token `""` is the one that the fleet started with.
    pub fn restart_with(&mut self, token: &str) {
        self.edit(json!({"maintenance": {"restartToken": Some(token).filter(|token| !token.is_empty())}}));
    }

    pub fn annotate(&mut self, key: &str) {
        self.fleet().metadata.annotations.get_or_insert_default().insert(key.to_owned(), "true".to_owned());
    }

    pub fn wait(&mut self, minutes: u64) {
        self.state.observed.now += Duration::from_mins(minutes);
        self.state.observed.monotonic += Duration::from_mins(minutes);
    }

    /// Lets the operator see the fleet as it is, and then lets time pass.
    pub fn watch_for(&mut self, minutes: u64) {
        self.reconcile();
        self.wait(minutes);
    }

    pub fn restart_operator(&mut self) {
        self.last = None;
        self.state.observed.stopped_pods.clear();
    }

    /// The message of the fleet's conditions, and the notes of its Events.
    pub fn message(&self) -> String {
        let condition = self.state.observed.fleet.status.as_ref().and_then(|status| status.condition("Blocked"));
        let status = condition.map(|it| format!("{}: {}", it.reason, it.message));
        let events = self.events.iter().map(|event| format!("{}: {}", event.reason, event.note));
        status.into_iter().chain(events).collect::<Vec<_>>().join("\n")
    }
}
