//! One task for each fleet, which makes a pass whenever something of the fleet's changes.

use std::sync::Arc;

use celld_api::{CelldFleet, fleet::Part};
use celld_catalog::{Catalog, Policy};
use celld_model::{
    Action, FleetState, Observed,
    samples::{NextSampling, Samples},
};
use celld_planner::{Step, rollout, status::Report};
use celld_policy::{
    PolicyResults, healing,
    record::{self, Record, RecordFilter, RecordedObject},
    shadow::ShadowInput,
};
use jiff::Timestamp;
use tokio::{sync::Notify, task::JoinSet, time::timeout};
use tracing::Instrument;

use super::{Backoff, Error, MAX_ACTIONS, keep_newer, queue};
use crate::{
    cache::NamespaceCache, config::ActiveConfig, context::Context, limiter::Queue, records::Records, sampler::Round,
    shadows::ShadowTask,
};

/// Starts a worker for each fleet, now and whenever one is created.
pub fn start_reconciling(context: &Arc<Context>) {
    let shared = context.clone();
    context.caches.on_fleet_change(move |fleet| wake_or_start(&shared, fleet));
    for fleet in context.caches.all_fleets() {
        wake_or_start(context, &fleet);
    }
}

fn wake_or_start(context: &Arc<Context>, fleet: &CelldFleet) {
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
    last: Option<FleetState>,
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
                        last.memory.samples = Some(Arc::new(samples));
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
        let mut state = FleetState::new(Timestamp::now(), fleet.clone());
        let can_wait =
            self.last.is_none() && self.namespace_cache.fill(&mut state.observed) && state.observed.is_idle();
        Some((fleet, if can_wait { Queue::InitialSync } else { Queue::Reconciles }))
    }

    /// Gives the time at which to make another pass even if nothing changes.
    async fn reconcile(&mut self, fleet: Arc<CelldFleet>) -> Result<Option<Timestamp>, Error> {
        let Some(mut state) = self.observe_fleet(fleet) else { return Ok(None) };
        let mut calls = Vec::new();
        let result = self.apply_plan(&mut state, &mut calls).await;
        self.context.records.keep(self.record_filter.retain_changed(calls));
        self.last = Some(state);
        result
    }

    fn observe_fleet(&mut self, fleet: Arc<CelldFleet>) -> Option<FleetState> {
        let mut state = FleetState::new(Timestamp::now(), fleet);
        state.observed.monotonic = (self.context.monotonic_clock)(&self.namespace);
        self.context.caches.fill(&mut state.observed);
        if !self.namespace_cache.fill(&mut state.observed) {
            return None;
        }
        let Some(last) = self.last.take() else { return Some(state) };
        // The caches may not have seen the last pass's own writes yet. Acting on the older copy would only conflict.
        keep_newer(Some(&mut state.observed.fleet), Some(&last.observed.fleet), |fleet| &fleet.metadata);
        keep_newer(state.observed.reservation.as_mut(), last.observed.reservation.as_ref(), |reservation| {
            &reservation.metadata
        });
        for part in Part::ALL {
            keep_newer(state.observed.children.get_mut(&part), last.observed.children.get(&part), |child| {
                &child.metadata
            });
        }
        Some(FleetState::following(state.observed, last))
    }

    async fn apply_plan(
        &mut self,
        state: &mut FleetState,
        calls: &mut Vec<Record>,
    ) -> Result<Option<Timestamp>, Error> {
        let context = self.context.clone();
        let Context { limiter, options, coordinator, .. } = &*context;
        let active_config = context.active_config.borrow().clone();
        let fleet = state.observed.fleet.clone();
        let select = |catalog: &Catalog| catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
        state.observed.permit = coordinator.permit(&active_config, &fleet);
        let policies = rollout::choose(
            state,
            select(&active_config.catalog),
            active_config.earlier.iter().map(|(_, old)| select(old)),
        );
        let capacity = policies.capacity.clone();
        healing::update_timers(state, &policies);
        // No plugin has a say in a deletion, so it does not queue behind one either.
        let results =
            if state.observed.fleet.metadata.deletion_timestamp.is_some() && !state.observed.lacks_network_policy() {
                PolicyResults::without_calls(&state.observed.fleet, &policies, options)
            } else {
                let (seen, flags) = (state.clone(), options.clone());
                let recorded_object = RecordedObject::new(seen.observed.now, &*fleet, &policies);
                let evaluate = move |policies: &_| {
                    record::capture(recorded_object, || celld_policy::evaluate(&seen, policies, &flags))
                };
                let results;
                (results, *calls) = limiter.run(policies.clone(), evaluate).await?;
                results
            };
        self.shadow(state, &results, &active_config);
        state.memory.capacity = results.capacity.clone();
        for _ in 0..MAX_ACTIONS {
            match celld_planner::next(state, &results, options) {
                Step::Act(action) => self.perform(action, state, calls).await?,
                Step::Report(report) => {
                    record::note_live_recheck_violation(
                        calls,
                        celld_policy::live_recheck_violation(&results, state, options),
                    );
                    // A live read may have shown a change that the caches will never show.
                    if state.scratch.live.is_some() {
                        healing::update_timers(state, &policies);
                    }
                    let sample_at = report
                        .observe
                        .and_then(|due| self.observe(&state.observed, due, capacity, active_config.clone()));
                    return Ok(self.report(state, *report, &active_config).await?.into_iter().chain(sample_at).min());
                }
                Step::Gone => return Ok(None),
            }
        }
        Err(Error::NotConverged)
    }

    /// Carries out an action, and notes it on the call that led to it.
    async fn perform(&self, action: Action, state: &mut FleetState, calls: &mut [Record]) -> Result<(), Error> {
        let (repair, refusals) = (action.repair(), state.scratch.refusals.len());
        let description = action.role().and_then(|_| action.describe(&state.observed.fleet));
        let cause = calls.iter_mut().rfind(|call| Some(call.exchange.role()) == action.role());
        match (&action, &description) {
            (Action::BeginReplacement { .. }, Some(step)) => Records::announce(step, cause.as_deref()),
            (_, Some(step)) if repair == Some("replace_disk") => Records::announce(step, None),
            _ => {}
        }
        let result = self.context.cluster.perform(action, state).await;
        let is_done = result.is_ok() && state.scratch.refusals.len() == refusals;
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
    fn shadow(&mut self, state: &mut FleetState, results: &PolicyResults, active_config: &Arc<ActiveConfig>) {
        let roles =
            active_config.catalog.config.shadowed_roles(&self.namespace, state.observed.fleet.metadata.labels.as_ref());
        if roles.is_empty() || state.observed.fleet.metadata.deletion_timestamp.is_some() {
            (self.shadow_task, state.observed.shadows) = (None, Some(Vec::new()));
            return;
        }
        let input = ShadowInput { state: state.clone(), results: results.clone(), roles };
        ShadowTask::offer(&mut self.shadow_task, &self.context.shadows, input, active_config.clone());
        state.observed.shadows = self.shadow_task.as_ref().and_then(ShadowTask::results);
    }

    /// Starts a round of questions if one is due, and else gives the time at which it is.
    fn observe(
        &mut self,
        observed: &Observed,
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
        let (context, round) = (self.context.clone(), Round::new(observed, due.with_load.then_some(capacity)));
        self.sampling.spawn(async move { context.sampler.observe(round, active_config.prometheus.as_ref()).await });
        None
    }

    async fn report(
        &self,
        state: &mut FleetState,
        report: Report,
        active_config: &ActiveConfig,
    ) -> Result<Option<Timestamp>, Error> {
        let Context { cluster, metrics, coordinator, .. } = &*self.context;
        metrics.record(&state.observed.fleet, &report);
        if report.write {
            cluster.write_status(state, &report.status).await?;
            if report.rewords {
                state.memory.reworded_at = Some(state.observed.now);
            }
            for event in &report.events {
                cluster.record(&state.observed, event.clone()).await;
            }
        }
        if let Some(event) = &report.countdown_event {
            cluster.record(&state.observed, event.clone()).await;
        }
        report.update_countdown(&mut state.memory);
        state.memory.has_reported = true;
        if let Some(status) = &report.status.rollout {
            coordinator.report(&self.uid, active_config, &state.observed.permit, status);
        }
        state.memory.reported = state.memory.samples.as_ref().map(|samples| samples.at);
        Ok(report.wake_at)
    }
}
