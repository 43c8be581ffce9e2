//! Adds previews to the operator's process: their watches, their reconciles, and their part in the webhooks.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use celld_api::{CelldPreview, CelldPreviewPolicy};
use celld_controller::{Admission, Context, Extension, Validation};
use celld_policy::Request;
use celld_sandbox::validation::Operation;
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::timeout;

use super::{
    cache::PreviewCache,
    requests::read_fleet,
    worker::{NamespaceLocks, PreviewContext, trigger_or_start},
};
use crate::plan::{missing_spec_fields, validation_request};

/// An admission review has this long to read a parent from the API server. The rest of its time is for the plugins.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

struct Previews {
    context: Arc<PreviewContext>,
    /// A standby watches previews for the webhooks, and reconciles none.
    is_leader: AtomicBool,
}

/// Starts the watches of previews. Their reconciles begin when the operator has become the leader.
pub fn start(shared: Arc<Context>) -> Arc<dyn Extension> {
    let cache = PreviewCache::new(shared.caches.clone());
    let context = Arc::new(PreviewContext { shared, cache, namespace_locks: NamespaceLocks::default() });
    let previews = Arc::new(Previews { context, is_leader: AtomicBool::new(false) });
    tokio::spawn(previews.clone().watch());
    previews
}

impl Previews {
    async fn watch(self: Arc<Self>) {
        let on_change = |preview: &CelldPreview| {
            if self.is_leader.load(Ordering::SeqCst) {
                trigger_or_start(&self.context, preview);
            }
        };
        self.context.cache.watch(self.context.shared.cluster.client.clone(), on_change).await;
    }

    async fn preview_validation(&self, admission: &Admission) -> serde_json::Result<Option<Validation>> {
        let PreviewContext { shared, cache, .. } = &*self.context;
        let Some((operation, mut preview, old)) = admission.objects::<CelldPreview>()? else { return Ok(None) };
        if operation == Operation::Create {
            // A new preview comes after all that are stored, even those that were created in the same second.
            preview.metadata.creation_timestamp = None;
        }
        cache.wait_for_policies().await;
        let mut related = cache.parent_and_policy(&preview);
        if old.is_none() && related.policy.is_some() {
            cache.add_namespace(&mut related, preview.namespace());
        }
        // One `kubectl apply` can change a parent and create its preview faster than a watch reports the change.
        if operation == Operation::Create || related.parent.is_none() {
            let read = read_fleet(&shared.cluster, preview.namespace(), &preview.spec.fleet_ref.name);
            if let Ok(Ok(stored)) = timeout(READ_TIMEOUT, read).await {
                related.parent = stored;
            }
        }
        let has_fleet = shared.caches.fleet(preview.namespace(), &preview.fleet_name()).is_some();
        let request = validation_request(Timestamp::now(), operation, &preview, old.as_ref(), &related, has_fleet);
        Ok(Some(admission.validation(shared, &preview, request).await))
    }

    async fn policy_validation(&self, admission: &Admission) -> serde_json::Result<Option<Validation>> {
        let Some((operation, policy, old)) = admission.objects::<CelldPreviewPolicy>()? else { return Ok(None) };
        let request = Request::new(Timestamp::now(), operation, &policy, old.as_ref());
        Ok(Some(admission.validation(&self.context.shared, &policy, request).await))
    }
}

impl Extension for Previews {
    fn start_reconciling(self: Arc<Self>) {
        self.is_leader.store(true, Ordering::SeqCst);
        for preview in self.context.cache.all() {
            trigger_or_start(&self.context, &preview);
        }
    }

    fn validation<'a>(&'a self, admission: &'a Admission) -> BoxFuture<'a, serde_json::Result<Option<Validation>>> {
        Box::pin(async move {
            match admission.kind() {
                "CelldPreview" => self.preview_validation(admission).await,
                "CelldPreviewPolicy" => self.policy_validation(admission).await,
                other => Err(serde::de::Error::custom(format!("the operator has no kind {other}"))),
            }
        })
    }

    /// A preview that cannot be read gets no defaults, and is left for validation to refuse.
    fn spec_defaults<'a>(&'a self, admission: &'a Admission) -> BoxFuture<'a, Vec<(&'static str, Value)>> {
        Box::pin(async move {
            let Ok(Some((_, preview, old))) = admission.objects::<CelldPreview>() else { return Vec::new() };
            self.context.cache.wait_for_policies().await;
            let policy = self.context.cache.policy(preview.namespace());
            missing_spec_fields(&preview, old.as_ref(), &admission.user().name, policy.as_deref())
        })
    }
}
