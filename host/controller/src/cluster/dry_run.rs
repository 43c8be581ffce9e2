//! The first pass over a fleet, on live reads and dry runs alone.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{Kind, Part},
};
use celld_catalog::Policies;
use celld_decide::{Action, Options, Snapshot, Step, Unavailable, facts::StorageClassFacts, rollout::RolloutPermit};
use jiff::Timestamp;
use k8s_openapi::api::{core::v1::ServiceAccount, storage::v1::StorageClass};
use kube::{Api, Client, api::ListParams};

use super::{Cluster, Error, in_time};
use crate::worker::MAX_ACTIONS;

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
    let mut snapshot = Snapshot::new(Timestamp::now(), fleet.clone());
    (snapshot.related, snapshot.permit) = (related, RolloutPermit { has_slot: true, ..RolloutPermit::default() });
    in_time(cluster.read_everything(&mut snapshot)).await?;
    // What would follow a pause is worth knowing too, so that fleet is also rehearsed without it.
    let mut takeover = cluster.simulate(snapshot.clone(), policies, options).await?;
    if fleet.is_paused() {
        Arc::make_mut(&mut snapshot.fleet).spec.maintenance.iter_mut().for_each(|it| it.paused = false);
        let later = cluster.simulate(snapshot, policies, options).await?;
        takeover.restarts_later = later.restarts || later.restarts_later;
    }
    Ok(takeover)
}

impl Cluster {
    async fn simulate(
        &self,
        mut snapshot: Snapshot,
        policies: &Policies,
        options: &Options,
    ) -> Result<Takeover, Error> {
        let (results, mut takeover) = (celld_decide::evaluate(&snapshot, policies, options), Takeover::default());
        let changes_template =
            |snapshot: &Snapshot| snapshot.comparisons.get(&Part::Workload).is_some_and(|it| it.changes_template);
        for _ in 0..MAX_ACTIONS {
            match celld_decide::next(&snapshot, &results, options) {
                Step::Act(Action::DryRunUpdate { part, object, desired }) => {
                    match in_time(self.compare(&mut snapshot, part, *object, desired)).await {
                        Err(error) if let Some((400 | 422, message)) = error.refusal() => {
                            snapshot.refusals.insert(celld_decide::Target::Part(part), message);
                        }
                        other => other?,
                    }
                }
                Step::Act(action) => {
                    takeover.writes.extend(action.describe(&snapshot.fleet));
                    takeover.restarts |=
                        matches!(action, Action::Update { part: Part::Workload, .. }) && changes_template(&snapshot);
                    snapshot.apply_locally(action);
                }
                Step::Report(report) => {
                    takeover.writes.extend(report.write.then(|| "write the fleet's status".to_owned()));
                    takeover.restarts_later = changes_template(&snapshot);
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
    async fn read_everything(&self, snapshot: &mut Snapshot) -> Result<(), Error> {
        let fleet = snapshot.fleet.clone();
        let storage = &fleet.spec.storage;
        let account = self.namespaced_api::<ServiceAccount>(snapshot).get_opt(&fleet.spec.service_account_name).await?;
        snapshot.has_service_account = account.is_some();
        if let Some(name) = &storage.storage_class_name {
            let class = Api::<StorageClass>::all(self.client.clone()).get_opt(name).await?;
            snapshot.storage_class = class.map(|class| Arc::new(StorageClassFacts::from(&class)));
        }
        self.read_reservations(snapshot).await?;
        for kind in Kind::OPTIONAL {
            match self.untyped(snapshot, kind).list_metadata(&ListParams::default().limit(1)).await.map_err(Error::from)
            {
                Err(Error::Stale) => drop(snapshot.unavailable.insert(kind, Unavailable::Absent)),
                other => drop(other?),
            }
        }
        let most = fleet.status.as_ref().map_or(0, |status| status.applied_replicas).max(fleet.spec.replicas);
        self.read_live(snapshot, most).await
    }
}
