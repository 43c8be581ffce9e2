//! One task for each fleet, which makes a pass whenever something of the fleet's changes.

use std::sync::Arc;

use celld_api::{CelldFleet, fleet::Part};
use celld_catalog::{Catalog, Policy};
use celld_decide::{
    Action, PolicyResults, Report, Snapshot, Step,
    record::{self, Record, RecordFilter, RecordedObject},
    rollout,
    samples::{NextSampling, Samples},
    shadow::ShadowInput,
};
use jiff::Timestamp;
use tokio::{sync::Notify, task::JoinSet, time::timeout};
use tracing::Instrument;

use super::{Backoff, Error, MAX_ACTIONS, keep_newer, queue};
use crate::{
    Context, cache::NamespaceCache, config::ActiveConfig, limiter::Queue, records::Records, sampler::Round,
    shadows::ShadowTask,
};

pub fn wake_or_start(context: &Arc<Context>, fleet: &CelldFleet) {
    let Some(trigger) = context.triggers.register(fleet.uid(), fleet) else {
        return context.triggers.notify(fleet.uid());
    };
    let worker = Worker {
        context: context.clone(),
        namespace_cache: context.caches.namespace(fleet.namespace()),
        namespace: fleet.namespace().to_owned(),
        name: fleet.name().to_owned(),
        uid: fleet.uid().to_owned(),
        last: None,
        sampling: JoinSet::new(),
        shadow_task: None,
        record_filter: RecordFilter::default(),
    };
    let span = tracing::info_span!("fleet", namespace = fleet.namespace(), fleet = fleet.name());
    tokio::spawn(worker.run(trigger).instrument(span));
}

struct Worker {
    context: Arc<Context>,
    namespace_cache: Arc<NamespaceCache>,
    namespace: String,
    name: String,
    uid: String,
    /// How the last pass left things.
    last: Option<Snapshot>,
    /// The round of questions under way. It runs beside the passes, so a slow member delays none of them.
    sampling: JoinSet<Samples>,
    /// Set while a `shadow` binding matches the fleet.
    shadow_task: Option<ShadowTask>,
    record_filter: RecordFilter,
}

impl Worker {
    async fn run(mut self, trigger: Arc<Notify>) {
        let mut backoff = Backoff::default();
        while let Some((fleet, permit)) = Box::pin(queue::enter(&self.context, &trigger, || self.queue_for())).await {
            let pause = backoff.pause(permit.hold(Box::pin(self.reconcile(fleet))).await);
            tokio::select! {
                _ = timeout(pause, trigger.notified()) => {}
                Some(samples) = self.sampling.join_next() => {
                    if let (Some(last), Ok(samples)) = (&mut self.last, samples) {
                        last.samples = Some(Arc::new(samples));
                    }
                }
            }
        }
        self.context.triggers.unregister(&self.uid);
        self.context.metrics.forget(&self.uid);
        self.context.coordinator.forget(&self.uid);
        self.namespace_cache.forget(&self.namespace, &self.uid);
        // A fleet that could not be read may have been corrected while its bell still hung.
        if let Some(fleet) = self.context.caches.fleet(&self.namespace, &self.name) {
            wake_or_start(&self.context, &fleet);
        }
    }

    /// The fleet as it is now, and the queue that its next pass belongs in.
    fn queue_for(&self) -> Option<(Arc<CelldFleet>, Queue)> {
        let fleet = self.context.caches.fleet(&self.namespace, &self.name).filter(|fleet| fleet.uid() == self.uid)?;
        let mut snapshot = Snapshot::new(Timestamp::now(), fleet.clone());
        let can_wait = self.last.is_none() && self.namespace_cache.fill(&mut snapshot) && snapshot.is_idle();
        Some((fleet, if can_wait { Queue::InitialSync } else { Queue::Reconciles }))
    }

    /// Gives the time at which to make another pass even if nothing changes.
    async fn reconcile(&mut self, fleet: Arc<CelldFleet>) -> Result<Option<Timestamp>, Error> {
        let Some(mut snapshot) = self.snapshot(fleet) else { return Ok(None) };
        let mut calls = Vec::new();
        let result = self.apply_plan(&mut snapshot, &mut calls).await;
        self.context.records.keep(self.record_filter.retain_changed(calls));
        self.last = Some(snapshot);
        result
    }

    fn snapshot(&mut self, fleet: Arc<CelldFleet>) -> Option<Snapshot> {
        let mut snapshot = Snapshot::new(Timestamp::now(), fleet);
        snapshot.monotonic = (self.context.monotonic_clock)(&self.namespace);
        self.context.caches.fill(&mut snapshot);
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

    async fn apply_plan(
        &mut self,
        snapshot: &mut Snapshot,
        calls: &mut Vec<Record>,
    ) -> Result<Option<Timestamp>, Error> {
        let context = self.context.clone();
        let Context { limiter, options, coordinator, .. } = &*context;
        let active_config = context.active_config.borrow().clone();
        let fleet = snapshot.fleet.clone();
        let select = |catalog: &Catalog| catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
        snapshot.permit = coordinator.permit(&context, &active_config, &fleet);
        let policies = rollout::choose(
            snapshot,
            select(&active_config.catalog),
            active_config.earlier.iter().map(|(_, old)| select(old)),
        );
        let capacity = policies.capacity.clone();
        snapshot.update_timers(&policies);
        // No plugin has a say in a deletion, so it does not queue behind one either.
        let results = if snapshot.fleet.metadata.deletion_timestamp.is_some() && !snapshot.lacks_network_policy() {
            PolicyResults::without_calls(&snapshot.fleet, &policies, options)
        } else {
            let (seen, flags) = (snapshot.clone(), options.clone());
            let recorded_object = RecordedObject::new(seen.now, &*fleet, &policies);
            let evaluate = move |policies: &_| {
                record::capture(recorded_object, || celld_decide::evaluate(&seen, policies, &flags))
            };
            let results;
            (results, *calls) = limiter.run(policies.clone(), evaluate).await?;
            results
        };
        self.shadow(snapshot, &results, &active_config);
        snapshot.capacity = results.capacity.clone();
        for _ in 0..MAX_ACTIONS {
            match celld_decide::next(snapshot, &results, options) {
                Step::Act(action) => self.perform(action, snapshot, calls).await?,
                Step::Report(report) => {
                    record::note_live_recheck_violation(calls, results.live_recheck_violation(snapshot, options));
                    // A live read may have shown a change that the caches will never show.
                    if snapshot.live.is_some() {
                        snapshot.update_timers(&policies);
                    }
                    let sample_at =
                        report.observe.and_then(|due| self.observe(snapshot, due, capacity, active_config.clone()));
                    return Ok(self
                        .report(snapshot, *report, &active_config)
                        .await?
                        .into_iter()
                        .chain(sample_at)
                        .min());
                }
                Step::Gone => return Ok(None),
            }
        }
        Err(Error::NotConverged)
    }

    /// Carries out an action, and notes it on the call that led to it.
    async fn perform(&self, action: Action, snapshot: &mut Snapshot, calls: &mut [Record]) -> Result<(), Error> {
        let (repair, refusals) = (action.repair(), snapshot.refusals.len());
        let description = action.role().and_then(|_| action.describe(&snapshot.fleet));
        let cause = calls.iter_mut().rfind(|call| Some(call.exchange.role()) == action.role());
        match (&action, &description) {
            (Action::BeginReplacement { .. }, Some(step)) => Records::announce(step, cause.as_deref()),
            (_, Some(step)) if repair == Some("replace_disk") => Records::announce(step, None),
            _ => {}
        }
        let result = self.context.cluster.perform(action, snapshot).await;
        let is_done = result.is_ok() && snapshot.refusals.len() == refusals;
        if let Some((cause, description)) = cause.zip(description) {
            // The verdict that began it may be an earlier pass's.
            let description = if repair == Some("replace_disk") {
                format!("{description}, the last step of its replacement")
            } else {
                description
            };
            cause.actions.push(if is_done {
                description
            } else {
                format!("{description} (refused, or not confirmed)")
            });
        }
        if let Some(repair) = repair.filter(|_| is_done) {
            self.context.metrics.record_repair(&self.uid, repair);
        }
        Ok(result?)
    }

    /// Hands the inputs to the candidates, and picks up what they said of earlier ones.
    fn shadow(&mut self, snapshot: &mut Snapshot, results: &PolicyResults, active_config: &Arc<ActiveConfig>) {
        let roles =
            active_config.catalog.config.shadowed_roles(&self.namespace, snapshot.fleet.metadata.labels.as_ref());
        if roles.is_empty() || snapshot.fleet.metadata.deletion_timestamp.is_some() {
            (self.shadow_task, snapshot.shadows) = (None, Some(Vec::new()));
            return;
        }
        let input = ShadowInput { snapshot: snapshot.clone(), results: results.clone(), roles };
        ShadowTask::offer(&mut self.shadow_task, &self.context, input, active_config.clone());
        snapshot.shadows = self.shadow_task.as_ref().and_then(ShadowTask::results);
    }

    /// Starts a round of questions if one is due, and else gives the time at which it is.
    fn observe(
        &mut self,
        snapshot: &Snapshot,
        due: NextSampling,
        capacity: Arc<Policy>,
        active_config: Arc<ActiveConfig>,
    ) -> Option<Timestamp> {
        if !self.sampling.is_empty() {
            return None;
        }
        if due.at > Timestamp::now() {
            return Some(due.at);
        }
        let (context, round) = (self.context.clone(), Round::new(snapshot, due.with_load.then_some(capacity)));
        self.sampling.spawn(async move { context.sampler.observe(round, active_config.prometheus.as_ref()).await });
        None
    }

    async fn report(
        &self,
        snapshot: &mut Snapshot,
        report: Report,
        active_config: &ActiveConfig,
    ) -> Result<Option<Timestamp>, Error> {
        let Context { cluster, metrics, coordinator, .. } = &*self.context;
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
            coordinator.report(&self.uid, active_config, &snapshot.permit, status);
        }
        snapshot.reported = snapshot.samples.as_ref().map(|samples| samples.at);
        Ok(report.wake_at)
    }
}
