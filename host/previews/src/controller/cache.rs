//! Caches previews and their policies, and triggers the reconciles that a change affects.

use std::sync::Arc;

use celld_api::{CelldPreview, CelldPreviewPolicy};
use celld_controller::{
    cache::{Caches, Change, Health, Store, by_namespace},
    triggers::Triggers,
};
use celld_model::reservation::is_store_name;
use jiff::Timestamp;
use kube::{Api, Client, ResourceExt, api::ListParams};

use crate::plan::{PreviewState, RelatedObjects, is_over_quota};

/// Names the fleets that a preview depends on. None of these names can change during the preview's life.
pub struct PreviewKey {
    pub namespace: String,
    pub parent: String,
    pub child: String,
}

impl From<&CelldPreview> for PreviewKey {
    fn from(preview: &CelldPreview) -> Self {
        Self {
            namespace: preview.namespace().to_owned(),
            parent: preview.spec.fleet_ref.name.clone(),
            child: preview.fleet_name(),
        }
    }
}

impl PreviewKey {
    pub fn depends_on(&self, namespace: &str, fleet: &str) -> bool {
        self.namespace == namespace && (self.child == fleet || self.parent == fleet)
    }
}

/// The watched previews and policies. A cluster that lacks their CRDs still runs its fleets, so the fleet controller
/// does not wait for these stores.
pub struct PreviewCache {
    pub triggers: Triggers<PreviewKey>,
    /// These caches belong to the fleet controller.
    shared: Arc<Caches>,
    previews: Store<CelldPreview>,
    policies: Store<CelldPreviewPolicy>,
}

impl PreviewCache {
    /// Makes an empty cache whose triggers follow the fleets, the reservations and the namespaces.
    pub fn new(shared: Arc<Caches>) -> Arc<Self> {
        let cache = Arc::new(Self {
            triggers: Triggers::default(),
            shared,
            previews: Store::default(),
            policies: Store::default(),
        });
        let for_fleets = cache.clone();
        cache.shared.on_fleet_change(move |fleet| {
            for_fleets.triggers.notify_where(|preview| preview.depends_on(fleet.namespace(), fleet.name()));
        });
        let for_reservations = cache.clone();
        cache.shared.on_reservation_change(move |reservation| {
            // The prefix of a preview ends with the name of its fleet. Any other reservation may affect a pool.
            let last_segment = reservation.spec.prefix.as_ref().and_then(|prefix| prefix.rsplit('/').next());
            let may_affect_pool = last_segment.is_none() || is_store_name(&reservation.name_any());
            let is_placeholder = reservation.spec.is_placeholder();
            for_reservations
                .triggers
                .notify_where(|preview| may_affect_pool || is_placeholder || last_segment == Some(&preview.child));
        });
        let for_namespaces = cache.clone();
        cache.shared.on_namespace_change(move |namespace| {
            for_namespaces.triggers.notify_where(|preview| preview.namespace == namespace);
        });
        cache
    }

    /// Watches the previews and their policies, and never returns. `on_change` gets each version of a preview.
    pub async fn watch(&self, client: Client, on_change: impl Fn(&CelldPreview)) {
        let on_preview = |change: Change<'_, CelldPreview>| {
            if let Change::Item { item: preview, .. } = change {
                on_change(preview);
                self.notify_previews_over_quota(preview);
            }
        };
        let on_policy = |change: Change<'_, CelldPreviewPolicy>| match change {
            Change::Item { group, .. } => self.triggers.notify_where(|preview| preview.namespace == group),
            Change::Health => self.triggers.notify_where(|_| true),
        };
        let filter = &self.shared.namespace_filter;
        let previews =
            self.previews.watch(Api::all(client.clone()), ListParams::default(), by_namespace(filter), on_preview);
        let policies = self.policies.watch(Api::all(client), ListParams::default(), by_namespace(filter), on_policy);
        tokio::join!(Box::pin(previews), Box::pin(policies));
    }

    /// Triggers the previews that wait for room under a quota. A change to a preview can make room, unless that preview
    /// is itself waiting.
    fn notify_previews_over_quota(&self, changed: &CelldPreview) {
        if self.policy(changed.namespace()).is_none() || is_over_quota(changed) {
            return;
        }
        for other in self.previews.select(changed.namespace(), |_| true) {
            if is_over_quota(&other) {
                self.triggers.notify(other.uid());
            }
        }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<CelldPreview>> {
        self.previews.get(namespace, name)
    }

    pub fn all(&self) -> Vec<Arc<CelldPreview>> {
        self.previews.all()
    }

    pub fn policy(&self, namespace: &str) -> Option<Arc<CelldPreviewPolicy>> {
        self.policies.get(namespace, CelldPreviewPolicy::NAME)
    }

    /// Returns true if a namespace that has no policy in the cache really has none.
    pub fn knows_policies(&self) -> bool {
        matches!(*self.policies.health.borrow(), Health::Current | Health::Absent)
    }

    /// Waits until the first list of policies has succeeded or failed.
    pub async fn wait_for_policies(&self) {
        self.policies.wait_for_first_response().await;
    }

    /// Returns a preview's parent fleet, and the policy of its namespace.
    pub fn parent_and_policy(&self, preview: &CelldPreview) -> RelatedObjects {
        RelatedObjects {
            parent: self.shared.fleet(preview.namespace(), &preview.spec.fleet_ref.name),
            policy: self.policy(preview.namespace()),
            ..RelatedObjects::default()
        }
    }

    /// Adds all previews and fleets of the namespace, which a quota counts.
    pub fn add_namespace(&self, related: &mut RelatedObjects, namespace: &str) {
        related.previews = self.previews.select(namespace, |_| true);
        related.fleets = self.shared.fleets_in(namespace);
    }

    /// Returns the state that a reconcile of this preview starts from.
    pub fn observe(&self, preview: &Arc<CelldPreview>) -> PreviewState {
        let mut state = PreviewState::new(Timestamp::now(), preview.clone());
        state.child = self.shared.fleet(preview.namespace(), &preview.fleet_name());
        state.related = self.parent_and_policy(preview);
        if state.needs_quota_count() {
            self.add_namespace(&mut state.related, preview.namespace());
        }
        state.source = state.source_ref().and_then(|source| self.shared.fleet(&source.namespace, &source.name));
        for name in state.reservation_names() {
            if let Some(reservation) = self.shared.reservation(&name) {
                state.reservations.insert(name, reservation);
            }
        }
        if let Some(store) = state.pool_store() {
            state.bucket_reservations =
                self.shared.bucket_reservations(store.bucket, state.pool_reservation().is_some());
        }
        state
    }
}
