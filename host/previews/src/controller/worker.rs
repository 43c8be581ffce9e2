//! Runs one task for each preview, which reconciles it whenever the preview, its fleet, its parent or its policy
//! changes.

use std::sync::{Arc, Weak};

use celld_api::CelldPreview;
use celld_controller::{
    ActiveConfig, Context,
    worker::{Error, Plan, Requeue, Worker, apply_plan, keep_newer, run_worker},
};
use celld_model::Step;
use celld_policy::record::{RecordFilter, Recorder};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, watch};
use tracing::Instrument;
use weak_table::WeakValueHashMap;

use super::{cache::PreviewCache, requests};
use crate::plan::{self, Action, PreviewState, RelatedObjects, Report, ValidationResults};

/// What the reconciles of all previews share.
pub struct PreviewContext {
    pub shared: Arc<Context>,
    pub cache: Arc<PreviewCache>,
    pub namespace_locks: NamespaceLocks,
}

/// Lets one preview of a namespace at a time count the others and create its fleet, so that quotas hold in a race.
#[derive(Default)]
pub struct NamespaceLocks(parking_lot::Mutex<WeakValueHashMap<String, Weak<Mutex<()>>>>);

impl NamespaceLocks {
    async fn lock(&self, namespace: &str) -> OwnedMutexGuard<()> {
        let lock = self.0.lock().entry(namespace.to_owned()).or_insert_with(Arc::default);
        lock.lock_owned().await
    }
}

/// Triggers a reconcile of the preview, and starts a worker for the preview if it has none.
pub fn trigger_or_start(context: &Arc<PreviewContext>, preview: &CelldPreview) {
    let triggers = &context.cache.triggers;
    let Some(trigger) = triggers.register(preview.uid(), preview) else {
        triggers.notify(preview.uid());
        return;
    };
    let worker = PreviewWorker {
        context: context.clone(),
        namespace: preview.namespace().to_owned(),
        name: preview.name().to_owned(),
        uid: preview.uid().to_owned(),
        config_changes: context.shared.active_config.clone(),
        last: None,
        record_filter: RecordFilter::default(),
    };
    let span = tracing::info_span!("preview", namespace = preview.namespace(), preview = preview.name());
    tokio::spawn(worker.run(trigger).instrument(span));
}

struct PreviewWorker {
    context: Arc<PreviewContext>,
    namespace: String,
    name: String,
    uid: String,
    config_changes: watch::Receiver<Arc<ActiveConfig>>,
    /// The next reconcile continues from this state, which the last reconcile left.
    last: Option<PreviewState>,
    record_filter: RecordFilter,
}

impl PreviewWorker {
    async fn run(mut self, trigger: Arc<Notify>) {
        run_worker(&mut self, &trigger).await;
        let cache = &self.context.cache;
        cache.triggers.unregister(&self.uid);
        // A preview that does not fit the CRD leaves the cache, and may have been corrected while this worker was
        // ending.
        if let Some(preview) = cache.get(&self.namespace, &self.name) {
            trigger_or_start(&self.context, &preview);
        }
    }

    fn observe(&mut self, preview: &Arc<CelldPreview>) -> PreviewState {
        let mut state = self.context.cache.observe(preview);
        // The caches may not have seen the last reconcile's writes yet.
        if let Some(last) = self.last.take() {
            keep_newer(Some(&mut state.preview), Some(&last.preview), |preview| &preview.metadata);
            keep_newer(state.child.as_mut(), last.child.as_ref(), |child| &child.metadata);
            for (name, stored) in &mut state.reservations {
                keep_newer(Some(stored), last.reservations.get(name), |stored| &stored.metadata);
            }
        }
        state
    }

    async fn decide_and_apply(&mut self, state: &mut PreviewState) -> Result<Requeue, Error> {
        let mut plan = PreviewPlan {
            context: &self.context,
            record_filter: &mut self.record_filter,
            state,
            results: ValidationResults::default(),
            namespace_lock: None,
        };
        plan.call_plugins().await?;
        let Some(report) = apply_plan(&mut plan).await? else { return Ok(Requeue::OnChange) };
        if let Some(status) = report.status {
            requests::write_preview_status(&plan.context.shared.cluster, plan.state, &status).await?;
        }
        Ok(report.wake_at.into())
    }
}

impl Worker for PreviewWorker {
    async fn reconcile(&mut self) -> Result<Requeue, Error> {
        let cache = &self.context.cache;
        let Some(preview) = cache.get(&self.namespace, &self.name).filter(|preview| preview.uid() == self.uid) else {
            return Ok(Requeue::Never);
        };
        self.config_changes.mark_unchanged();
        if !cache.knows_policies() {
            return Ok(Requeue::OnChange);
        }
        let mut state = self.observe(&preview);
        state.selector_keys = self.context.shared.active_config.borrow().catalog.config.selector_keys();
        // A change to the parent or the child triggers the next reconcile.
        if !state.is_served_by(&self.context.shared.options) {
            return Ok(Requeue::OnChange);
        }
        let result = if state.is_ending() {
            let ticket = self.context.shared.limiter.acquire_for_deletion().await;
            ticket.run(Box::pin(self.decide_and_apply(&mut state))).await
        } else {
            self.decide_and_apply(&mut state).await
        };
        // The rest of the namespace is large, and the next reconcile does not need it.
        self.last = Some(PreviewState { related: RelatedObjects::default(), ..state });
        result
    }

    async fn wait_for_other_input(&mut self) {
        if self.config_changes.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

struct PreviewPlan<'a> {
    context: &'a PreviewContext,
    record_filter: &'a mut RecordFilter,
    state: &'a mut PreviewState,
    results: ValidationResults,
    /// The lock is held from the live count of the namespace's previews to the end of the reconcile.
    namespace_lock: Option<OwnedMutexGuard<()>>,
}

impl PreviewPlan<'_> {
    async fn call_plugins(&mut self) -> Result<(), Error> {
        let shared = &self.context.shared;
        let catalog = shared.active_config.borrow().catalog.clone();
        let state = self.state.clone();
        let namespaces = shared.namespaces_with(state.preview.namespace()).await;
        let policies = catalog.select(namespaces.subject(&state.preview.metadata));
        let mut recorder = Recorder::new(state.now, &*state.preview, &policies);
        let evaluate = move |_: &_| {
            let results = plan::evaluate(&state, &catalog, &namespaces, &mut recorder);
            (results, recorder)
        };
        let (results, recorder) = shared.limiter.run(policies, evaluate).await?;
        shared.records.keep(self.record_filter.retain_changed(recorder.into_records()));
        self.results = results;
        Ok(())
    }

    /// Reads the state from the API server, and calls the plugins again on what was read.
    async fn read_live(&mut self) -> Result<(), Error> {
        if self.state.needs_quota_count() && self.namespace_lock.is_none() {
            self.namespace_lock = Some(self.context.namespace_locks.lock(self.state.preview.namespace()).await);
        }
        requests::perform(&self.context.shared.cluster, Action::ReadLive, self.state).await?;
        if self.state.needs_quota_count() && self.namespace_lock.is_none() {
            // The read found a policy that no cache showed yet. The planner asks for another read, which takes the
            // lock.
            self.state.is_live = false;
        }
        self.call_plugins().await
    }
}

impl Plan for PreviewPlan<'_> {
    type Action = Action;
    type Report = Report;

    fn next(&self) -> Step<Action, Report> {
        plan::next(self.state, &self.results, &self.context.shared.options)
    }

    async fn perform(&mut self, action: Action) -> Result<(), Error> {
        match action {
            Action::ReadLive => self.read_live().await,
            action => Ok(requests::perform(&self.context.shared.cluster, action, self.state).await?),
        }
    }
}
