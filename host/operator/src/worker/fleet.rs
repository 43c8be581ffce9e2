//! One task for each fleet, which makes a pass whenever something of the fleet's changes.

use std::sync::Arc;

use celld_api::{CelldFleet, fleet::Part};
use celld_catalog::{Catalog, Policy};
use celld_decide::{
    Action, Advice, Report, Snapshot, Step,
    observation::{Due, Observation},
    record::{self, Record, Sieve, Subject},
    rollout,
    shadow::Trial,
};
use jiff::Timestamp;
use tokio::{sync::Notify, task::JoinSet, time::timeout};
use tracing::Instrument;

use super::{Error, MAX_ACTIONS, Pacer, keep_newer, queue};
use crate::{
    Operator, cache::NamespaceCache, lanes::Queue, policies::InForce, records::Records, sampler::Round,
    shadows::Understudy,
};

pub fn wake_or_start(operator: &Arc<Operator>, fleet: &CelldFleet) {
    let Some(bell) = operator.bells.hang(fleet.uid(), fleet) else { return operator.bells.ring(fleet.uid()) };
    let worker = Worker {
        operator: operator.clone(),
        namespace_cache: operator.caches.namespace(fleet.namespace()),
        namespace: fleet.namespace().to_owned(),
        name: fleet.name().to_owned(),
        uid: fleet.uid().to_owned(),
        last: None,
        sampling: JoinSet::new(),
        understudy: None,
        sieve: Sieve::default(),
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
    sieve: Sieve,
}

impl Worker {
    async fn run(mut self, bell: Arc<Notify>) {
        let mut pacer = Pacer::default();
        while let Some((fleet, place)) = Box::pin(queue::enter(&self.operator, &bell, || self.standing())).await {
            let pause = pacer.pause(place.hold(Box::pin(self.pass(fleet))).await);
            tokio::select! {
                _ = timeout(pause, bell.notified()) => {}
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
        self.namespace_cache.forget(&self.namespace, &self.uid);
        // A fleet that could not be read may have been corrected while its bell still hung.
        if let Some(fleet) = self.operator.caches.fleet(&self.namespace, &self.name) {
            wake_or_start(&self.operator, &fleet);
        }
    }

    /// The fleet as it is now, and the queue that its next pass belongs in.
    fn standing(&self) -> Option<(Arc<CelldFleet>, Queue)> {
        let fleet = self.operator.caches.fleet(&self.namespace, &self.name).filter(|fleet| fleet.uid() == self.uid)?;
        let mut snapshot = Snapshot::new(Timestamp::now(), fleet.clone());
        let can_wait = self.last.is_none() && self.namespace_cache.fill(&mut snapshot) && snapshot.is_at_rest();
        Some((fleet, if can_wait { Queue::CatchUps } else { Queue::Passes }))
    }

    /// Gives the time at which to make another pass even if nothing changes.
    async fn pass(&mut self, fleet: Arc<CelldFleet>) -> Result<Option<Timestamp>, Error> {
        let Some(mut snapshot) = self.snapshot(fleet) else { return Ok(None) };
        let mut calls = Vec::new();
        let result = self.settle(&mut snapshot, &mut calls).await;
        self.operator.records.keep(self.sieve.sift(calls));
        self.last = Some(snapshot);
        result
    }

    fn snapshot(&mut self, fleet: Arc<CelldFleet>) -> Option<Snapshot> {
        let mut snapshot = Snapshot::new(Timestamp::now(), fleet);
        snapshot.monotonic = (self.operator.monotonic_clock)(&self.namespace);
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

    async fn settle(&mut self, snapshot: &mut Snapshot, calls: &mut Vec<Record>) -> Result<Option<Timestamp>, Error> {
        let operator = self.operator.clone();
        let Operator { lanes, options, coordinator, .. } = &*operator;
        let in_force = operator.in_force.borrow().clone();
        let fleet = snapshot.fleet.clone();
        let select = |catalog: &Catalog| catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
        snapshot.turn = coordinator.turn(&operator, &in_force, &fleet);
        let policies =
            rollout::choose(snapshot, select(&in_force.catalog), in_force.earlier.iter().map(|(_, old)| select(old)));
        let capacity = policies.capacity.clone();
        snapshot.update_timers(&policies);
        // No plugin has a say in a deletion, so it does not queue behind one either.
        let advice = if snapshot.fleet.metadata.deletion_timestamp.is_some() && !snapshot.lacks_network_policy() {
            Advice::unasked(&snapshot.fleet, &policies, options)
        } else {
            let (seen, flags) = (snapshot.clone(), options.clone());
            let subject = Subject::new(seen.now, &*fleet, &policies);
            let consult =
                move |policies: &_| record::capture(subject, || celld_decide::consult(&seen, policies, &flags));
            let advice;
            (advice, *calls) = lanes.run(policies.clone(), consult).await?;
            advice
        };
        self.shadow(snapshot, &advice, &in_force);
        snapshot.capacity = advice.capacity.clone();
        for _ in 0..MAX_ACTIONS {
            match celld_decide::next(snapshot, &advice, options) {
                Step::Act(action) => self.perform(action, snapshot, calls).await?,
                Step::Report(report) => {
                    record::note_second_thought(calls, advice.second_thought(snapshot, options));
                    // A live read may have shown a change that the caches will never show.
                    if snapshot.live.is_some() {
                        snapshot.update_timers(&policies);
                    }
                    let observe_at =
                        report.observe.and_then(|due| self.observe(snapshot, due, capacity, in_force.clone()));
                    return Ok(self.report(snapshot, *report, &in_force).await?.into_iter().chain(observe_at).min());
                }
                Step::Gone => return Ok(None),
            }
        }
        Err(Error::Restless)
    }

    /// Carries out an action, and notes it on the call that led to it.
    async fn perform(&self, action: Action, snapshot: &mut Snapshot, calls: &mut [Record]) -> Result<(), Error> {
        let (repair, refusals) = (action.repair(), snapshot.refusals.len());
        let deed = action.role().and_then(|_| action.describe(&snapshot.fleet));
        let cause = calls.iter_mut().rfind(|call| Some(call.exchange.role()) == action.role());
        match (&action, &deed) {
            (Action::BeginReplacement { .. }, Some(step)) => Records::announce(step, cause.as_deref()),
            (_, Some(step)) if repair == Some("replace_disk") => Records::announce(step, None),
            _ => {}
        }
        let result = self.operator.cluster.perform(action, snapshot).await;
        let is_done = result.is_ok() && snapshot.refusals.len() == refusals;
        if let Some((cause, deed)) = cause.zip(deed) {
            // The verdict that began it may be an earlier pass's.
            let deed =
                if repair == Some("replace_disk") { format!("{deed}, the last step of its replacement") } else { deed };
            cause.actions.push(if is_done { deed } else { format!("{deed} (refused, or not confirmed)") });
        }
        if let Some(repair) = repair.filter(|_| is_done) {
            self.operator.metrics.record_repair(&self.uid, repair);
        }
        Ok(result?)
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
            for event in &report.events {
                cluster.record(snapshot, event.clone()).await;
            }
        }
        if let Some(event) = &report.countdown_event {
            cluster.record(snapshot, event.clone()).await;
        }
        snapshot.update_countdown(&report);
        snapshot.has_reported = true;
        if let Some(status) = &report.status.rollout {
            coordinator.report(&self.uid, in_force, &snapshot.turn, status);
        }
        snapshot.reported = snapshot.observation.as_ref().map(|observation| observation.at);
        Ok(report.wake_at)
    }
}
