//! The previews and their policies, and scenes made from the caches.

use std::sync::Arc;

use celld_api::{CelldPreview, CelldPreviewPolicy};
use celld_decide::preview::{Neighbours, Scene, is_over_quota};
use kube::{Api, Client, runtime::watcher::Config};

use super::{
    ALL, Caches, by_namespace,
    table::{Change, Health, Table},
};
use crate::{
    Share,
    bells::{Bells, PreviewInterest},
};

/// Both tables are grouped by namespace. A cluster that lacks their CRDs still runs its fleets.
#[derive(Default)]
pub struct Previews {
    pub bells: Bells<PreviewInterest>,
    share: Share,
    stored: Table<CelldPreview>,
    policies: Table<CelldPreviewPolicy>,
}

impl Previews {
    pub fn new(share: Share) -> Self {
        Self { share, ..Self::default() }
    }

    /// Watches the previews for good, and tells of each version that comes or goes.
    pub async fn follow(&self, client: Client, on_change: impl Fn(&CelldPreview)) {
        let notify = |change: Change<'_, CelldPreview>| {
            let Change::Row { group, row } = change else { return };
            on_change(row);
            let neighbours = self.policy(group).map(|_| self.stored.select(group, |_| true)).unwrap_or_default();
            // Room is made only by a preview that is not itself waiting for it.
            let waiting = neighbours.iter().filter(|other| is_over_quota(other) && !is_over_quota(row));
            waiting.for_each(|other| self.bells.ring(other.uid()));
        };
        Box::pin(self.stored.follow(Api::all(client), Config::default(), by_namespace(&self.share), notify)).await;
    }

    pub(super) async fn follow_policies(&self, client: Client) {
        let notify = |change: Change<'_, CelldPreviewPolicy>| match change {
            Change::Row { group, .. } => self.bells.ring_where(|preview| preview.namespace == group),
            Change::Health => self.bells.ring_where(|_| true),
        };
        Box::pin(self.policies.follow(Api::all(client), Config::default(), by_namespace(&self.share), notify)).await;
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
    pub fn neighbours(&self, preview: &CelldPreview, whole: bool) -> Neighbours {
        let namespace = preview.namespace();
        let mut neighbours = Neighbours {
            parent: self.fleets.get(namespace, &preview.spec.fleet_ref.name),
            policy: self.previews.policy(namespace),
            ..Neighbours::default()
        };
        if whole && neighbours.policy.is_some() {
            neighbours.previews = self.previews.stored.select(namespace, |_| true);
            neighbours.fleets = self.fleets.select(namespace, |_| true);
        }
        neighbours
    }

    pub fn fill_scene(&self, scene: &mut Scene) {
        let preview = scene.preview.clone();
        scene.child = self.fleets.get(preview.namespace(), &preview.fleet_name());
        scene.neighbours = self.neighbours(&preview, false);
        if scene.needs_census() {
            scene.neighbours = self.neighbours(&preview, true);
        }
        scene.source = scene.source_ref().and_then(|source| self.fleets.get(&source.namespace, &source.name));
        let stored = |name: String| self.reservations.get(ALL, &name).map(|stored| (name, stored));
        scene.reservations = scene.reservation_names().into_iter().filter_map(stored).collect();
    }
}
