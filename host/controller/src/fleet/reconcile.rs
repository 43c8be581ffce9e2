//! Reconciles one fleet: observes it, calls its plugins, carries out its plan, and writes its status.

use std::sync::Arc;

use celld_api::{CelldFleet, fleet::Part};
use celld_catalog::{Catalog, Policies, config::Namespaces};
use celld_model::{FleetState, Observed};
use celld_planner::{rollout, status::Report};
use celld_policy::{
    PolicyResults, healing,
    record::{Record, RecordFilter, Recorder},
    shadow::ShadowInput,
};
use jiff::Timestamp;
use kube::Resource;

use super::{ownership::Ownership, plan::FleetPlan, sampling::Sampling};
use crate::{
    cache::NamespaceCache,
    config::ActiveConfig,
    context::Context,
    releases::RECHECK_INTERVAL,
    shadows::ShadowTask,
    worker::{Error, Requeue, apply_plan, keep_newer},
};

/// Reconciles one fleet, and keeps what must last from one reconcile to the next.
pub struct Reconciler {
    pub context: Arc<Context>,
    pub namespace_cache: Arc<NamespaceCache>,
    /// The next reconcile continues from this state, which the last reconcile left.
    last: Option<FleetState>,
    sampling: Sampling,
    /// The task exists only while a `shadow` binding matches the fleet.
    shadow_task: Option<ShadowTask>,
    record_filter: RecordFilter,
    ownership: Ownership,
}

impl Reconciler {
    pub fn new(context: Arc<Context>, fleet: &CelldFleet) -> Self {
        Self {
            namespace_cache: context.caches.namespace(fleet.namespace()),
            context,
            last: None,
            sampling: Sampling::default(),
            shadow_task: None,
            record_filter: RecordFilter::default(),
            ownership: Ownership::default(),
        }
    }

    /// Returns true if this process has not reconciled the fleet yet.
    pub fn is_first(&self) -> bool {
        self.last.is_none()
    }

    pub async fn reconcile(&mut self, mut fleet: Arc<CelldFleet>) -> Result<Requeue, Error> {
        self.sampling.stop_skipping_reconciles();
        // The caches may not have seen the last reconcile's writes yet. Acting on the older copy would only conflict.
        keep_newer(Some(&mut fleet), self.last.as_ref().map(|last| &last.observed.fleet), |fleet| &fleet.metadata);
        let uid = fleet.uid().to_owned();
        let Some(fleet) = self.ownership.ensure(&self.context, fleet).await? else {
            self.leave_to_other_release(&uid);
            return Ok(Requeue::At(Timestamp::now() + RECHECK_INTERVAL));
        };
        // The watches of a new namespace trigger a reconcile once their first lists are in.
        let Some(mut state) = self.observe(fleet) else { return Ok(Requeue::OnChange) };
        let mut records = Vec::new();
        let result = self.decide_and_apply(&mut state, &mut records).await;
        // Keep the records and the state after a failure too, because some writes may have happened.
        self.context.records.keep(self.record_filter.retain_changed(records));
        self.last = Some(state);
        result
    }

    /// Drops all that this process has kept about a fleet that another release serves.
    fn leave_to_other_release(&mut self, uid: &str) {
        if self.last.take().is_some() {
            self.sampling = Sampling::default();
            self.shadow_task = None;
            self.context.metrics.forget(uid);
            self.context.coordinator.forget(uid);
        }
    }

    /// Reads the fleet's state from the caches. Returns `None` while the caches are still being filled.
    fn observe(&mut self, fleet: Arc<CelldFleet>) -> Option<FleetState> {
        let mut observed = Observed::new(Timestamp::now(), fleet);
        observed.monotonic = (self.context.monotonic_clock)(observed.fleet.namespace());
        self.context.caches.fill(&mut observed);
        if !self.namespace_cache.fill(&mut observed) {
            return None;
        }
        let Some(last) = self.last.take() else { return Some(FleetState::first(observed)) };
        let written = &last.observed;
        keep_newer(observed.reservation.as_mut(), written.reservation.as_ref(), |reservation| &reservation.metadata);
        for part in Part::ALL {
            keep_newer(observed.children.get_mut(&part), written.children.get(&part), |child| &child.metadata);
        }
        Some(FleetState::following(observed, last))
    }

    async fn decide_and_apply(&mut self, state: &mut FleetState, records: &mut Vec<Record>) -> Result<Requeue, Error> {
        let context = self.context.clone();
        // One configuration serves the whole reconcile, even if another is loaded meanwhile.
        let config = context.active_config.borrow().clone();
        let namespaces = context.namespaces_with(state.observed.fleet.namespace()).await;
        let policies = self.select_plugins(&mut state.observed, &config, &namespaces);
        healing::update_timers(state, &policies);

        let results = self.call_plugins(state, &policies, records).await?;
        self.update_shadows(state, &results, &config, namespaces);
        state.memory.capacity = results.capacity.clone();

        let mut plan = FleetPlan { context: &context, results: &results, state, records };
        let Some(report) = apply_plan(&mut plan).await? else { return Ok(Requeue::OnChange) };
        if let Some(violation) = &report.rejected_repair {
            plan.record_rejected_repair(violation);
        }
        // A live read may have shown a change that the caches will never show.
        if state.scratch.live_read_claims_below.is_some() {
            healing::update_timers(state, &policies);
        }

        let sample_at = self.sampling.schedule(&context, &state.observed, &report, &policies.capacity, &config);
        self.write_report(state, &report, &config).await.inspect_err(|_| self.sampling.stop_skipping_reconciles())?;
        Ok(report.wake_at.into_iter().chain(sample_at).min().into())
    }

    /// Gets the fleet's rollout permit, and returns the plugins that serve the fleet now.
    fn select_plugins(&self, observed: &mut Observed, config: &ActiveConfig, namespaces: &Namespaces) -> Policies {
        let fleet = observed.fleet.clone();
        let select = |catalog: &Catalog| catalog.select(namespaces.subject(&fleet.metadata));
        observed.permit = self.context.coordinator.permit(config, &fleet);
        rollout::choose_plugins_and_update_permit(
            observed,
            select(&config.catalog),
            config.earlier.iter().map(|(_, catalog)| select(catalog)),
        )
    }

    async fn call_plugins(
        &self,
        state: &FleetState,
        policies: &Policies,
        records: &mut Vec<Record>,
    ) -> Result<PolicyResults, Error> {
        let observed = &state.observed;
        // No plugin can affect a deletion, so a deletion does not wait in a plugin's queue.
        if observed.fleet.metadata.deletion_timestamp.is_some() && !observed.lacks_network_policy() {
            return Ok(PolicyResults::without_calls(&observed.fleet, policies, &self.context.options));
        }
        let mut recorder = Recorder::new(observed.now, &*observed.fleet, policies);
        let state = state.clone();
        let options = self.context.options.clone();
        let evaluate = move |policies: &Policies| {
            let results = celld_policy::evaluate(&state, policies, &options, &mut recorder);
            (results, recorder)
        };
        let (results, recorder) = self.context.limiter.run(policies.clone(), evaluate).await?;
        *records = recorder.into_records();
        Ok(results)
    }

    /// Hands this reconcile's input to the shadow plugins, and takes their results on an earlier input.
    fn update_shadows(
        &mut self,
        state: &mut FleetState,
        results: &PolicyResults,
        config: &Arc<ActiveConfig>,
        namespaces: Namespaces,
    ) {
        let fleet = &state.observed.fleet;
        let roles = config.catalog.config.shadowed_roles(namespaces.subject(&fleet.metadata));
        if roles.is_empty() || fleet.metadata.deletion_timestamp.is_some() {
            self.shadow_task = None;
            state.observed.shadows = Some(Vec::new());
            return;
        }
        let input = ShadowInput { state: state.clone(), results: results.clone(), roles, namespaces };
        ShadowTask::offer(&mut self.shadow_task, &self.context.shadows, input, config.clone());
        state.observed.shadows = self.shadow_task.as_ref().and_then(ShadowTask::results);
    }

    /// Returns when there are new samples that a reconcile must see.
    pub async fn wait_for_samples(&mut self) {
        match &mut self.last {
            Some(last) => self.sampling.wait_for_change(&self.context, last).await,
            None => std::future::pending().await,
        }
    }

    /// Writes the status and publishes the Events, and then reports the fleet's rollout status to the coordinator.
    async fn write_report(&self, state: &mut FleetState, report: &Report, config: &ActiveConfig) -> Result<(), Error> {
        let Context { cluster, metrics, coordinator, .. } = &*self.context;
        let observed = &mut state.observed;
        metrics.record(&observed.fleet, report);
        if report.write {
            observed.fleet = cluster.write_status(&observed.fleet, &report.status).await?;
            for event in &report.events {
                cluster.publish_event(observed.fleet.object_ref(&()), event.clone()).await;
            }
        }
        if let Some(event) = &report.countdown_event {
            cluster.publish_event(observed.fleet.object_ref(&()), event.clone()).await;
        }
        if let Some(rollout) = &report.status.rollout {
            coordinator.report(&observed.fleet, config, &observed.permit, rollout);
        }
        report.update_state(state);
        Ok(())
    }
}
