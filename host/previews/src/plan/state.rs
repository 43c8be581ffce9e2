//! Everything that one pass knows about one preview.

use std::{collections::BTreeMap, sync::Arc};

use celld_api::{
    CelldFleet, CelldPreview, CelldPreviewPolicy, CelldStorageReservation,
    fleet::{Previews, SourceFleet},
    names::{PREVIEW_FLEET_CREATED, PREVIEW_SEED_RESERVATION},
    preview::{PolicySpec, PreviewPhase},
};
use celld_model::{facts, reservation};
use jiff::Timestamp;

/// All that one pass knows about one preview. It starts from the caches, and each action's result is noted in it.
#[derive(Clone, Debug)]
pub struct PreviewState {
    /// The clock.
    pub now: Timestamp,
    /// The preview.
    pub preview: Arc<CelldPreview>,
    /// Its parent and the rest of its namespace.
    pub related: RelatedObjects,
    /// The fleet that has its child's name.
    pub child: Option<Arc<CelldFleet>>,
    /// The fleet that its seed is to come from.
    pub source: Option<Arc<CelldFleet>>,
    /// Those of [`PreviewState::reservation_names`] that exist.
    pub reservations: BTreeMap<String, Arc<CelldStorageReservation>>,
    /// If the pool's bucket has no reservation: a fleet outside the pool that runs on that bucket.
    pub bucket_user: Option<Arc<CelldFleet>>,
    /// Whether all of this has been read from the API server.
    pub is_live: bool,
    /// Whether a request would reach a router that runs, once that has been asked.
    pub can_wake: Option<bool>,
    /// Whether the API server would take the child.
    pub passed_dry_run: bool,
    /// The write that has failed in this pass.
    pub refusal: Option<Refusal>,
    /// The names of the Events that this pass has recorded.
    pub published_events: Vec<String>,
}

/// Why a write failed.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// Whether the API server refused it, so that it has not happened and asking again changes nothing.
    pub is_definite: bool,
    /// The words.
    pub message: String,
}

impl PreviewState {
    /// A scene in which nothing exists but the preview.
    pub fn new(now: Timestamp, preview: Arc<CelldPreview>) -> Self {
        Self {
            now,
            preview,
            related: RelatedObjects::default(),
            child: None,
            source: None,
            reservations: BTreeMap::new(),
            bucket_user: None,
            is_live: false,
            can_wake: None,
            passed_dry_run: false,
            refusal: None,
            published_events: Vec::new(),
        }
    }

    /// Whether the rest of the namespace has a say in whether the preview gets its fleet.
    pub fn needs_quota_count(&self) -> bool {
        let has_ended = self.preview.status.as_ref().and_then(|status| status.phase) == Some(PreviewPhase::Expired);
        self.related.policy.is_some() && self.own_child().is_none() && !has_ended
    }

    /// The fleet that the pool offers under the name that the seed asks for.
    pub fn source_ref(&self) -> Option<&SourceFleet> {
        let (seed, seeding) = (self.preview.spec.seed.as_ref()?, self.pool()?.seeding.as_ref()?);
        seeding.sources.iter().find(|source| source.name == seed.source).map(|source| &source.fleet_ref)
    }

    /// The reservations that bear on the preview, once its parent, its child and its source are known.
    pub fn reservation_names(&self) -> Vec<String> {
        let pool = self.pool().map(|pool| reservation::name(&pool.storage.bucket, None));
        let source = self
            .source
            .iter()
            .flat_map(|source| [reservation::name_for(source), reservation::name(&source.spec.storage.bucket, None)]);
        let mut names: Vec<_> = pool.into_iter().chain(self.prefix_reservation_name()).chain(source).collect();
        names.dedup();
        names
    }

    /// The pool's bucket, if it has no reservation.
    pub fn unreserved_bucket(&self) -> Option<&str> {
        let bucket = &self.pool()?.storage.bucket;
        if self.reservations.contains_key(&reservation::name(bucket, None)) { None } else { Some(bucket) }
    }

    /// Notes which of the fleets that name the pool's bucket runs on it without being one of the pool's own.
    pub fn note_bucket_users(&mut self, fleets: Vec<Arc<CelldFleet>>) {
        let parent = self.related.parent.as_ref().map(|parent| parent.uid());
        let is_of_pool =
            |fleet: &CelldFleet| fleet.spec.storage.preview_fleet_ref.as_ref().map(|it| it.uid.as_str()) == parent;
        self.bucket_user =
            fleets.into_iter().find(|fleet| celld_planner::reservation::has_been_held(fleet) && !is_of_pool(fleet));
    }

    pub(super) fn pool(&self) -> Option<&Previews> {
        self.related.parent.as_ref()?.spec.previews.as_ref()
    }

    pub(super) fn policy(&self) -> Option<&PolicySpec> {
        self.related.policy.as_ref().map(|policy| &policy.spec)
    }

    pub(super) fn own_child(&self) -> Option<&CelldFleet> {
        // `--cascade=orphan` takes the reference away. Such a fleet would outlive every limit.
        let is_orphaned = |child: &CelldFleet| {
            self.preview.metadata.deletion_timestamp.is_some()
                && child.metadata.owner_references.iter().flatten().next().is_none()
                && child.spec.storage.prefix.as_deref() == Some(child.name())
        };
        self.child
            .as_deref()
            .filter(|child| facts::is_controlled_by(&child.metadata, &*self.preview) || is_orphaned(child))
    }

    fn prefix_reservation_name(&self) -> Option<String> {
        let noted = || self.preview.annotation(PREVIEW_SEED_RESERVATION).map(str::to_owned);
        let derived = || Some(reservation::name(&self.pool()?.storage.bucket, Some(&self.preview.fleet_name())));
        self.own_child().map(reservation::name_for).or_else(noted).or_else(derived)
    }

    pub(super) fn prefix_reservation(&self) -> Option<&Arc<CelldStorageReservation>> {
        self.reservations.get(&self.prefix_reservation_name()?)
    }

    /// The reservation whose seed is addressed to this preview.
    pub(super) fn seed(&self) -> Option<&Arc<CelldStorageReservation>> {
        self.prefix_reservation().filter(|stored| {
            stored.spec.fleet_namespace == self.preview.namespace()
                && stored.spec.initialization.as_ref().is_some_and(|seed| seed.target.preview_uid == self.preview.uid())
        })
    }

    pub(super) fn has_begun(&self) -> bool {
        self.preview.annotation(PREVIEW_FLEET_CREATED).is_some()
    }
}

/// What bears on a preview in its namespace.
#[derive(Clone, Debug, Default)]
pub struct RelatedObjects {
    /// The fleet that it names.
    pub parent: Option<Arc<CelldFleet>>,
    /// The policy.
    pub policy: Option<Arc<CelldPreviewPolicy>>,
    /// All previews. They are needed only under a policy, for a preview that has no fleet.
    pub previews: Vec<Arc<CelldPreview>>,
    /// All fleets, likewise.
    pub fleets: Vec<Arc<CelldFleet>>,
}
