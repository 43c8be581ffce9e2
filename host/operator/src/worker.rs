//! One task for each fleet, which makes a pass whenever something of the fleet's changes.

use std::{sync::Arc, time::Duration};

use celld_api::{CelldFleet, fleet::Part};
use celld_catalog::{Catalog, Policy};
use celld_decide::{
    Advice, Report, Snapshot, Step,
    observation::{Due, Observation},
    rollout,
    shadow::Trial,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio::{sync::Notify, task::JoinSet};
use tracing::Instrument;

use crate::{Operator, cache::NamespaceCache, cluster, policies::InForce, sampler::Round, shadows::Understudy};

/// Validation plugins see the time, so even a quiet fleet is looked at now and then. It costs no request.
const IDLE: Duration = Duration::from_mins(5);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_mins(1);
/// Several times what a fleet of a hundred members needs.
const MAX_ACTIONS: usize = 1000;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("the decision was cut short: {0}")]
    Panicked(#[from] tokio::task::JoinError),
    #[error("the plan did not settle within {MAX_ACTIONS} actions; something undoes the operator's writes")]
    Restless,
}

pub fn wake_or_start(operator: &Arc<Operator>, fleet: &CelldFleet) {
    let Some(bell) = operator.bells.hang(fleet) else { return operator.bells.ring(fleet.uid()) };
    let worker = Worker {
        operator: operator.clone(),
        namespace_cache: operator.caches.namespace(fleet.namespace()),
        namespace: fleet.namespace().to_owned(),
        name: fleet.name().to_owned(),
        uid: fleet.uid().to_owned(),
        last: None,
        sampling: JoinSet::new(),
        understudy: None,
    };
    let span = tracing::info_span!("fleet", namespace = fleet.namespace(), fleet = fleet.name());
    tokio::spawn(worker.run(bell).instrument(span));
}

struct Worker {
    operator: Arc<Operator>,
    namespace_cache: Arc<NamespaceCache>,
    namespace: String,
    name: String,
    uid: String,
    /// How the last pass left things.
    last: Option<Snapshot>,
    /// The round of questions under way. It runs beside the passes, so a slow member delays none of them.
    sampling: JoinSet<Observation>,
    /// Set while a `shadow` binding matches the fleet.
    understudy: Option<Understudy>,
}

impl Worker {
    async fn run(mut self, bell: Arc<Notify>) {
        let mut retry = FIRST_RETRY;
        while let Some(fleet) =
            self.operator.caches.fleet(&self.namespace, &self.name).filter(|fleet| fleet.uid() == self.uid)
        {
            let pause = match self.pass(fleet).await {
                Ok(wake_at) => {
                    retry = FIRST_RETRY;
                    wake_at.map_or(IDLE, |at| at.duration_since(Timestamp::now()).try_into().unwrap_or_default())
                }
                Err(error) => {
                    if matches!(error, Error::Cluster(cluster::Error::Stale)) {
                        tracing::debug!("{error}");
                    } else {
                        tracing::warn!("{error}; trying again in {retry:?}");
                    }
                    let pause = retry;
                    retry = LAST_RETRY.min(retry * 2);
                    pause
                }
            };
            tokio::select! {
                _ = tokio::time::timeout(pause.min(IDLE), bell.notified()) => {}
                Some(observation) = self.sampling.join_next() => {
                    if let (Some(last), Ok(observation)) = (&mut self.last, observation) {
                        last.observation = Some(Arc::new(observation));
                    }
                }
            }
        }
        self.operator.bells.take_down(&self.uid);
        self.operator.metrics.forget(&self.uid);
        self.operator.coordinator.forget(&self.uid);
        // A fleet that could not be read may have been corrected while its bell still hung.
        if let Some(fleet) = self.operator.caches.fleet(&self.namespace, &self.name) {
            wake_or_start(&self.operator, &fleet);
        }
    }

    /// Gives the time at which to make another pass even if nothing changes.
    async fn pass(&mut self, fleet: Arc<CelldFleet>) -> Result<Option<Timestamp>, Error> {
        let Some(mut snapshot) = self.snapshot(fleet) else { return Ok(None) };
        let result = self.settle(&mut snapshot).await;
        self.last = Some(snapshot);
        result
    }

    fn snapshot(&mut self, fleet: Arc<CelldFleet>) -> Option<Snapshot> {
        let mut snapshot = Snapshot::new(Timestamp::now(), fleet);
        self.operator.caches.fill(&mut snapshot);
        if !self.namespace_cache.fill(&mut snapshot) {
            return None;
        }
        let Some(last) = self.last.take() else { return Some(snapshot) };
        // The caches may not have seen the last pass's own writes yet. Acting on the older copy would only conflict.
        keep_newer(Some(&mut snapshot.fleet), Some(&last.fleet), |fleet| &fleet.metadata);
        keep_newer(snapshot.reservation.as_mut(), last.reservation.as_ref(), |reservation| &reservation.metadata);
        for part in Part::ALL {
            keep_newer(snapshot.children.get_mut(&part), last.children.get(&part), |child| &child.metadata);
        }
        Some(snapshot.after(last))
    }

    async fn settle(&mut self, snapshot: &mut Snapshot) -> Result<Option<Timestamp>, Error> {
        let operator = self.operator.clone();
        let Operator { lanes, cluster, options, coordinator, .. } = &*operator;
        let in_force = operator.in_force.borrow().clone();
        let fleet = snapshot.fleet.clone();
        let select = |catalog: &Catalog| catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
        snapshot.turn = coordinator.turn(&operator, &in_force, &fleet);
        let policies =
            rollout::choose(snapshot, select(&in_force.catalog), in_force.earlier.iter().map(|(_, old)| select(old)));
        let capacity = policies.capacity.clone();
        // No plugin has a say in a deletion, so it does not queue behind one either.
        let advice = if snapshot.fleet.metadata.deletion_timestamp.is_some() {
            Advice::unasked(&snapshot.fleet, &policies, options)
        } else {
            let (seen, flags) = (snapshot.clone(), options.clone());
            lanes.run(policies, move |policies| celld_decide::consult(&seen, policies, &flags)).await?
        };
        self.shadow(snapshot, &advice, &in_force);
        snapshot.capacity = advice.capacity.clone();
        for _ in 0..MAX_ACTIONS {
            match celld_decide::next(snapshot, &advice, options) {
                Step::Act(action) => {
                    let (repair, refusals) = (action.repair(), snapshot.refusals.len());
                    cluster.perform(action, snapshot).await?;
                    if let Some(repair) = repair.filter(|_| snapshot.refusals.len() == refusals) {
                        operator.metrics.record_repair(&self.uid, repair);
                    }
                }
                Step::Report(report) => {
                    let observe_at =
                        report.observe.and_then(|due| self.observe(snapshot, due, capacity, in_force.clone()));
                    return Ok(self.report(snapshot, *report, &in_force).await?.into_iter().chain(observe_at).min());
                }
                Step::Gone => return Ok(None),
            }
        }
        Err(Error::Restless)
    }

    /// Hands the inputs to the candidates, and picks up what they said of earlier ones.
    fn shadow(&mut self, snapshot: &mut Snapshot, advice: &Advice, in_force: &Arc<InForce>) {
        let roles = in_force.catalog.config.shadowed_roles(&self.namespace, snapshot.fleet.metadata.labels.as_ref());
        if roles.is_empty() || snapshot.fleet.metadata.deletion_timestamp.is_some() {
            (self.understudy, snapshot.shadows) = (None, Some(Vec::new()));
            return;
        }
        let trial = Trial { snapshot: snapshot.clone(), advice: advice.clone(), roles };
        Understudy::offer(&mut self.understudy, &self.operator, trial, in_force.clone());
        snapshot.shadows = self.understudy.as_ref().and_then(Understudy::results);
    }

    /// Starts a round of questions if one is due, and else gives the time at which it is.
    fn observe(
        &mut self,
        snapshot: &Snapshot,
        due: Due,
        capacity: Arc<Policy>,
        in_force: Arc<InForce>,
    ) -> Option<Timestamp> {
        if !self.sampling.is_empty() {
            return None;
        }
        if due.at > Timestamp::now() {
            return Some(due.at);
        }
        let (operator, round) = (self.operator.clone(), Round::new(snapshot, due.with_load.then_some(capacity)));
        self.sampling.spawn(async move { operator.sampler.observe(round, in_force.prometheus.as_ref()).await });
        None
    }

    async fn report(
        &self,
        snapshot: &mut Snapshot,
        report: Report,
        in_force: &InForce,
    ) -> Result<Option<Timestamp>, Error> {
        let Operator { cluster, metrics, coordinator, .. } = &*self.operator;
        metrics.record(&snapshot.fleet, &report);
        if report.write {
            cluster.write_status(snapshot, &report.status).await?;
            if report.rewords {
                snapshot.reworded_at = Some(snapshot.now);
            }
            for event in report.events {
                cluster.record(snapshot, event).await;
            }
        }
        if let Some(status) = &report.status.rollout {
            coordinator.report(&self.uid, in_force, &snapshot.turn, status);
        }
        snapshot.reported = snapshot.observation.as_ref().map(|observation| observation.at);
        Ok(report.wake_at)
    }
}

/// Versions of one object are numbers that only rise. If they ever are not numbers, the cache's copy stands.
fn keep_newer<T>(cached: Option<&mut Arc<T>>, written: Option<&Arc<T>>, metadata: fn(&T) -> &ObjectMeta) {
    let version = |object: &T| metadata(object).resource_version.as_ref()?.parse::<u128>().ok();
    if let (Some(cached), Some(written)) = (cached, written)
        && metadata(cached).uid == metadata(written).uid
        && version(cached).zip(version(written)).is_some_and(|(cached, written)| written > cached)
    {
        *cached = written.clone();
    }
}
