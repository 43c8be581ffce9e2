//! The first pass over a fleet, on live reads and dry runs alone.

use std::sync::Arc;

use crate::apply::apply_locally;
use celld_api::{
    CelldFleet,
    fleet::{Kind, Part},
};
use celld_catalog::Policies;
use celld_controller::{
    cluster::{Cluster, Error, in_time},
    worker::MAX_ACTIONS,
};
use celld_model::{Action, FleetState, Options, RolloutPermit, Unavailable, facts::StorageClassFacts};
use celld_planner::Step;
use jiff::Timestamp;
use k8s_openapi::api::{core::v1::ServiceAccount, storage::v1::StorageClass};
use kube::{Api, Client, api::ListParams};

/// What the operator would do with a fleet that it has never served.
#[derive(Debug, Default)]
pub struct Takeover {
    /// Each write, in order.
    pub writes: Vec<String>,
    /// Whether one of them restarts members.
    pub restarts: bool,
    /// Whether the template differs, and would be written only once the fleet is Ready and not paused.
    pub restarts_later: bool,
    /// The reason and the message, if the fleet would be blocked.
    pub blocked: Option<String>,
}

/// Runs the operator's own pass, as if the fleet's turn in the rollout had come. This blocks while plugins run.
pub async fn dry_run(
    client: Client,
    (fleet, related): (Arc<CelldFleet>, Vec<Arc<CelldFleet>>),
    policies: &Policies,
    options: &Options,
) -> Result<Takeover, Error> {
    let cluster = Cluster::new(client, &options.namespace);
    let mut state = FleetState::new(Timestamp::now(), fleet.clone());
    (state.observed.related, state.observed.permit) =
        (related, RolloutPermit { has_slot: true, ..RolloutPermit::default() });
    in_time(read_everything(&cluster, &mut state)).await?;
    // What would follow a pause is worth knowing too, so that fleet is also rehearsed without it.
    let mut takeover = simulate(&cluster, state.clone(), policies, options).await?;
    if fleet.is_paused() {
        Arc::make_mut(&mut state.observed.fleet).spec.maintenance.iter_mut().for_each(|it| it.paused = false);
        let later = simulate(&cluster, state, policies, options).await?;
        takeover.restarts_later = later.restarts || later.restarts_later;
    }
    Ok(takeover)
}

async fn simulate(
    cluster: &Cluster,
    mut state: FleetState,
    policies: &Policies,
    options: &Options,
) -> Result<Takeover, Error> {
    let (results, mut takeover) = (celld_policy::evaluate(&state, policies, options), Takeover::default());
    let changes_template =
        |state: &FleetState| state.memory.comparisons.get(&Part::Workload).is_some_and(|it| it.changes_template);
    for _ in 0..MAX_ACTIONS {
        match celld_planner::next(&state, &results, options) {
            Step::Act(Action::DryRunUpdate { part, object, desired }) => {
                match in_time(cluster.compare(&mut state, part, *object, desired)).await {
                    Err(error) if let Some((400 | 422, message)) = error.refusal() => {
                        state.scratch.refusals.insert(celld_model::Target::Part(part), message);
                    }
                    other => other?,
                }
            }
            Step::Act(action) => {
                takeover.writes.extend(action.describe(&state.observed.fleet));
                takeover.restarts |=
                    matches!(action, Action::Update { part: Part::Workload, .. }) && changes_template(&state);
                apply_locally(&mut state, action);
            }
            Step::Report(report) => {
                takeover.writes.extend(report.write.then(|| "write the fleet's status".to_owned()));
                takeover.restarts_later = changes_template(&state);
                let blocked = report.status.condition("Blocked").filter(|it| it.status == true.into());
                takeover.blocked = blocked.map(|it| format!("{}: {}", it.reason, it.message));
                break;
            }
            Step::Gone => break,
        }
    }
    Ok(takeover)
}

/// What the watches would have seen.
async fn read_everything(cluster: &Cluster, state: &mut FleetState) -> Result<(), Error> {
    let fleet = state.observed.fleet.clone();
    let storage = &fleet.spec.storage;
    let account = cluster.namespaced_api::<ServiceAccount>(state).get_opt(&fleet.spec.service_account_name).await?;
    state.observed.has_service_account = account.is_some();
    if let Some(name) = &storage.storage_class_name {
        let class = Api::<StorageClass>::all(cluster.client.clone()).get_opt(name).await?;
        state.observed.storage_class = class.map(|class| Arc::new(StorageClassFacts::from(&class)));
    }
    cluster.read_reservations(&mut state.observed).await?;
    for kind in Kind::OPTIONAL {
        match cluster
            .untyped(&state.observed, kind)
            .list_metadata(&ListParams::default().limit(1))
            .await
            .map_err(Error::from)
        {
            Err(Error::Stale) => drop(state.observed.unavailable.insert(kind, Unavailable::Absent)),
            other => drop(other?),
        }
    }
    let most = fleet.status.as_ref().map_or(0, |status| status.applied_replicas).max(fleet.spec.replicas);
    cluster.read_live(state, most).await
}
