//! The previews and their policies, and scenes made from the caches.

use std::sync::Arc;

use celld_api::{CelldPreview, CelldPreviewPolicy};
use celld_decide::preview::{PreviewState, RelatedObjects, is_over_quota};
use kube::{Api, Client, runtime::watcher::Config};

use super::{
    ALL, Caches, by_namespace,
    store::{Change, Health, Store},
};
use crate::{
    NamespaceFilter,
    triggers::{PreviewKey, Triggers},
};

/// Both tables are grouped by namespace. A cluster that lacks their CRDs still runs its fleets.
#[derive(Default)]
pub struct Previews {
    pub triggers: Triggers<PreviewKey>,
    namespace_filter: NamespaceFilter,
    stored: Store<CelldPreview>,
    policies: Store<CelldPreviewPolicy>,
}

impl Previews {
    pub fn new(namespace_filter: NamespaceFilter) -> Self {
        Self { namespace_filter, ..Self::default() }
    }

    /// Watches the previews for good, and tells of each version that comes or goes.
    pub async fn watch(&self, client: Client, on_change: impl Fn(&CelldPreview)) {
        let notify = |change: Change<'_, CelldPreview>| {
            let Change::Row { group, row } = change else { return };
            on_change(row);
            let others = self.policy(group).map(|_| self.stored.select(group, |_| true)).unwrap_or_default();
            // Room is made only by a preview that is not itself waiting for it.
            let waiting = others.iter().filter(|other| is_over_quota(other) && !is_over_quota(row));
            waiting.for_each(|other| self.triggers.notify(other.uid()));
        };
        Box::pin(self.stored.watch(Api::all(client), Config::default(), by_namespace(&self.namespace_filter), notify))
            .await;
    }

    pub(super) async fn watch_policies(&self, client: Client) {
        let notify = |change: Change<'_, CelldPreviewPolicy>| match change {
            Change::Row { group, .. } => self.triggers.notify_where(|preview| preview.namespace == group),
            Change::Health => self.triggers.notify_where(|_| true),
        };
        Box::pin(self.policies.watch(
            Api::all(client),
            Config::default(),
            by_namespace(&self.namespace_filter),
            notify,
        ))
        .await;
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<CelldPreview>> {
        self.stored.get(namespace, name)
    }

    pub fn all(&self) -> Vec<Arc<CelldPreview>> {
        self.stored.all()
    }

    pub fn policy(&self, namespace: &str) -> Option<Arc<CelldPreviewPolicy>> {
        self.policies.get(namespace, CelldPreviewPolicy::NAME)
    }

    /// Whether a namespace that seems to have no policy has none.
    pub fn knows_policies(&self) -> bool {
        matches!(*self.policies.health.borrow(), Health::Current | Health::Absent)
    }
}

impl Caches {
    /// A preview's parent and policy, and with `whole` the rest of its namespace.
    pub fn related(&self, preview: &CelldPreview, whole: bool) -> RelatedObjects {
        let namespace = preview.namespace();
        let mut related = RelatedObjects {
            parent: self.fleets.get(namespace, &preview.spec.fleet_ref.name),
            policy: self.previews.policy(namespace),
            ..RelatedObjects::default()
        };
        if whole && related.policy.is_some() {
            related.previews = self.previews.stored.select(namespace, |_| true);
            related.fleets = self.fleets.select(namespace, |_| true);
        }
        related
    }

    pub fn fill_preview_state(&self, state: &mut PreviewState) {
        let preview = state.preview.clone();
        state.child = self.fleets.get(preview.namespace(), &preview.fleet_name());
        state.related = self.related(&preview, false);
        if state.needs_quota_count() {
            state.related = self.related(&preview, true);
        }
        state.source = state.source_ref().and_then(|source| self.fleets.get(&source.namespace, &source.name));
        let stored = |name: String| self.reservations.get(ALL, &name).map(|stored| (name, stored));
        state.reservations = state.reservation_names().into_iter().filter_map(stored).collect();
    }
}
