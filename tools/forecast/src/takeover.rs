//! Runs the first reconcile of a fleet that this operator has never served, with live reads and dry runs alone.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{Condition, ConditionStatus, ConditionType, Kind, Part},
};
use celld_catalog::Policies;
use celld_controller::{
    cluster::{self, Cluster, with_timeout},
    worker::{Error, Plan, apply_plan},
};
use celld_model::{
    Action, FleetState, Options, Response, RolloutPermit, Step, Unavailable, facts::StorageClassFacts, reservation,
};
use celld_planner::status::Report;
use celld_policy::{PolicyResults, record::Recorder};
use jiff::Timestamp;
use k8s_openapi::api::{core::v1::ServiceAccount, storage::v1::StorageClass};
use kube::{Api, Client, api::ListParams};

use crate::simulated::simulated_response;

/// Describes what the operator would do with a fleet that it has never served.
#[derive(Debug, Default)]
pub struct Takeover {
    /// This describes each write, in order.
    pub writes: Vec<String>,
    /// True if one of the writes restarts members.
    pub restarts: bool,
    /// True if the Pod template differs, and would be written only once the fleet is Ready and is not paused.
    pub restarts_later: bool,
    /// The fleet's `Blocked` condition, if that would be True.
    pub blocked: Option<Condition>,
}

/// Runs the operator's own reconcile as if the fleet had a slot of the rollout. This blocks while plugins run.
///
/// `related` has the other fleets of the namespace whose objects could have the same names.
pub async fn dry_run(
    client: Client,
    fleet: Arc<CelldFleet>,
    related: Vec<Arc<CelldFleet>>,
    policies: &Policies,
    options: &Options,
) -> Result<Takeover, Error> {
    let cluster = Cluster::new(client.clone(), client, &options.namespace);
    let mut state = FleetState::new(Timestamp::now(), fleet.clone());
    state.observed.related = related;
    state.observed.permit = RolloutPermit { is_slot_reserved: true, ..RolloutPermit::default() };
    with_timeout(observe(&cluster, &mut state)).await?;
    let mut takeover = reconcile(&cluster, state.clone(), policies, options).await?;
    // People also want to know whether a paused fleet restarts once its pause is cleared.
    if fleet.is_paused() {
        Arc::make_mut(&mut state.observed.fleet).spec.maintenance.get_or_insert_default().paused = false;
        let later = reconcile(&cluster, state, policies, options).await?;
        takeover.restarts_later = later.restarts || later.restarts_later;
    }
    Ok(takeover)
}

async fn reconcile(
    cluster: &Cluster,
    state: FleetState,
    policies: &Policies,
    options: &Options,
) -> Result<Takeover, Error> {
    let results = celld_policy::evaluate(&state, policies, options, &mut Recorder::disabled());
    let mut plan = DryRunPlan { cluster, options, results, state, takeover: Takeover::default() };
    let Some(report) = apply_plan(&mut plan).await? else { return Ok(plan.takeover) };
    if report.write {
        plan.takeover.writes.push("write the fleet's status".to_owned());
    }
    plan.takeover.restarts_later = plan.would_change_template();
    plan.takeover.blocked = report
        .status
        .condition(ConditionType::Blocked)
        .filter(|condition| condition.status == ConditionStatus::True)
        .cloned();
    Ok(plan.takeover)
}

struct DryRunPlan<'a> {
    cluster: &'a Cluster,
    options: &'a Options,
    results: PolicyResults,
    state: FleetState,
    takeover: Takeover,
}

impl DryRunPlan<'_> {
    fn would_change_template(&self) -> bool {
        self.state.memory.comparisons.get(&Part::Workload).is_some_and(|comparison| comparison.changes_template)
    }
}

impl Plan for DryRunPlan<'_> {
    type Action = Action;
    type Report = Box<Report>;

    fn next(&self) -> Step<Action, Box<Report>> {
        celld_planner::next(&self.state, &self.results, self.options)
    }

    /// Only the API server knows whether an update would change anything. Every other response is simulated.
    async fn perform(&mut self, action: Action) -> Result<(), Error> {
        self.takeover.writes.extend(action.describe(&self.state.observed.fleet));
        if matches!(action, Action::Update { part: Part::Workload, .. }) && self.would_change_template() {
            self.takeover.restarts = true;
        }
        let response = match &action {
            Action::DryRunUpdate { part, object, .. } => {
                match with_timeout(self.cluster.dry_run_update(&self.state.observed, *part, object)).await {
                    Ok(response) => response,
                    // A 403 is about the rights of the person who runs the command, and not about the fleet.
                    Err(error) if let Some((400 | 422, message)) = error.refusal() => Response::Refused(message),
                    Err(error) => return Err(error.into()),
                }
            }
            action => simulated_response(&self.state, action),
        };
        celld_planner::apply(&mut self.state, &action, response);
        Ok(())
    }
}

/// Reads what the operator's watches would have seen.
async fn observe(cluster: &Cluster, state: &mut FleetState) -> Result<(), cluster::Error> {
    let observed = &mut state.observed;
    let fleet = observed.fleet.clone();
    let account = cluster.namespaced_api::<ServiceAccount>(&fleet).get_opt(&fleet.spec.service_account_name).await?;
    observed.has_service_account = account.is_some();
    if let Some(name) = &fleet.spec.storage.storage_class_name {
        let class = Api::<StorageClass>::all(cluster.client.clone()).get_opt(name).await?;
        observed.storage_class = class.map(|class| Arc::new(StorageClassFacts::from(&class)));
    }
    let reservations = cluster.read_reservations(&fleet).await?;
    observed.reservation = reservations.own;
    observed.pool_reservation = reservations.pool;
    for (bucket, prefix) in reservation::placeholders_for(&fleet) {
        let stored = Api::all(cluster.client.clone()).get_opt(&reservation::name(bucket, prefix)).await?;
        observed.bucket_reservations.extend(stored.map(Arc::new));
    }
    for kind in Kind::OPTIONAL {
        match cluster.untyped_api(&fleet, kind).list_metadata(&ListParams::default().limit(1)).await {
            Ok(_) => {}
            Err(kube::Error::Api(status)) if status.code == 404 => {
                observed.unavailable.insert(kind, Unavailable::Absent);
            }
            Err(error) => return Err(error.into()),
        }
    }
    let claims_below = fleet.status.as_ref().map_or(0, |status| status.applied_replicas).max(fleet.spec.replicas);
    let response = cluster.read_live(observed, claims_below).await?;
    celld_planner::apply(state, &Action::ReadLive { claims_below }, response);
    Ok(())
}
