//! One task for each preview, which makes a pass whenever it, its fleet, its parent or its policy changes.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use celld_api::CelldPreview;
use celld_controller::{
    Context,
    worker::{Backoff, Error, MAX_ACTIONS, keep_newer},
};
use celld_policy::record::{self, RecordFilter, RecordedObject};
use jiff::Timestamp;
use tokio::sync::{Mutex, Notify, OwnedMutexGuard};
use tracing::Instrument;

use super::{cache::PreviewCache, requests};
use crate::plan::{self, Action, PreviewState, Step, ValidationResults};

/// Lets one preview of a namespace at a time count the others and take its place, so that limits hold in a race.
#[derive(Default)]
pub struct NamespaceLocks(parking_lot::Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl NamespaceLocks {
    async fn enter(&self, namespace: &str) -> OwnedMutexGuard<()> {
        let lock = {
            let mut all = self.0.lock();
            all.retain(|_, lock| lock.strong_count() > 0);
            let own = all.get(namespace).and_then(Weak::upgrade).unwrap_or_default();
            all.insert(namespace.to_owned(), Arc::downgrade(&own));
            own
        };
        lock.lock_owned().await
    }
}

/// What the reconciles of all previews share.
pub struct PreviewContext {
    pub shared: Arc<Context>,
    pub cache: Arc<PreviewCache>,
    pub namespace_locks: NamespaceLocks,
}

pub fn wake_or_start(context: &Arc<PreviewContext>, preview: &CelldPreview) {
    let triggers = &context.cache.triggers;
    let Some(trigger) = triggers.register(preview.uid(), preview) else { return triggers.notify(preview.uid()) };
    let worker = Worker { context: context.clone(), last: None, record_filter: RecordFilter::default() };
    let span = tracing::info_span!("preview", namespace = preview.namespace(), preview = preview.name());
    tokio::spawn(
        worker.run([preview.namespace(), preview.name(), preview.uid()].map(str::to_owned), trigger).instrument(span),
    );
}

struct Worker {
    context: Arc<PreviewContext>,
    /// How the last pass left things.
    last: Option<PreviewState>,
    record_filter: RecordFilter,
}

impl Worker {
    async fn run(mut self, [namespace, name, uid]: [String; 3], trigger: Arc<Notify>) {
        let (previews, mut active_config) = (self.context.cache.clone(), self.context.shared.active_config.clone());
        let mut backoff = Backoff::default();
        while let Some(preview) = previews.get(&namespace, &name).filter(|preview| preview.uid() == uid) {
            active_config.mark_unchanged();
            let pause = backoff.pause(if previews.knows_policies() {
                Box::pin(self.reconcile(preview)).await
            } else {
                Ok(None)
            });
            tokio::select! {
                _ = tokio::time::timeout(pause, trigger.notified()) => {}
                Ok(()) = active_config.changed() => {}
            }
        }
        previews.triggers.unregister(&uid);
        if let Some(preview) = previews.get(&namespace, &name) {
            wake_or_start(&self.context, &preview);
        }
    }

    /// Gives the time at which to make another pass even if nothing changes.
    async fn reconcile(&mut self, preview: Arc<CelldPreview>) -> Result<Option<Timestamp>, Error> {
        let mut state = self.context.cache.observe(&preview);
        if let Some(last) = self.last.take() {
            keep_newer(Some(&mut state.preview), Some(&last.preview), |preview| &preview.metadata);
            keep_newer(state.child.as_mut(), last.child.as_ref(), |child| &child.metadata);
            for (name, stored) in &mut state.reservations {
                keep_newer(Some(stored), last.reservations.get(name), |stored| &stored.metadata);
            }
        }
        let result = self.apply_plan(&mut state).await;
        self.last = Some(PreviewState { related: plan::RelatedObjects::default(), ..state });
        result
    }

    async fn apply_plan(&mut self, state: &mut PreviewState) -> Result<Option<Timestamp>, Error> {
        let context = self.context.clone();
        let (mut results, mut permit) = (self.evaluate(state).await?, None);
        for _ in 0..MAX_ACTIONS {
            match plan::next(state, &results, &context.shared.options) {
                Step::Act(Action::ReadLive) => {
                    if state.needs_quota_count() && permit.is_none() {
                        permit = Some(context.namespace_locks.enter(state.preview.namespace()).await);
                    }
                    requests::perform(&context.shared.cluster, Action::ReadLive, state).await?;
                    // A policy that no cache showed yet: the count is made again, in turn.
                    state.is_live = permit.is_some() || !state.needs_quota_count();
                    results = self.evaluate(state).await?;
                }
                Step::Act(action) => requests::perform(&context.shared.cluster, action, state).await?,
                Step::Report { status, wake_at } => {
                    if let Some(status) = status {
                        requests::write_preview_status(&context.shared.cluster, state, &status).await?;
                    }
                    return Ok(wake_at);
                }
                Step::Gone => return Ok(None),
            }
        }
        Err(Error::NotConverged)
    }

    async fn evaluate(&mut self, state: &PreviewState) -> Result<ValidationResults, Error> {
        let (catalog, seen) = (self.context.shared.active_config.borrow().catalog.clone(), state.clone());
        let policies = catalog.select(state.preview.namespace(), state.preview.metadata.labels.as_ref());
        let recorded_object = RecordedObject::new(state.now, &*state.preview, &policies);
        let evaluate = move |_: &_| record::capture(recorded_object, || plan::evaluate(&seen, &catalog));
        let (results, calls) = self.context.shared.limiter.run(policies, evaluate).await?;
        self.context.shared.records.keep(self.record_filter.retain_changed(calls));
        Ok(results)
    }
}
