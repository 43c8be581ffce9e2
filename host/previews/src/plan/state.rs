//! Defines everything that one reconcile knows about one preview.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use celld_api::{
    CelldFleet, CelldPreview, CelldPreviewPolicy, CelldStorageReservation,
    fleet::{Previews, SourceFleet, Store},
    names::{PREVIEW_FLEET_CREATED, PREVIEW_SEED_RESERVATION},
    preview::{PolicySpec, PreviewPhase},
};
use celld_model::{Options, facts, reservation};
use jiff::Timestamp;

/// All that one reconcile knows about one preview. The state starts from the caches, and records each action's result.
#[derive(Clone, Debug)]
pub struct PreviewState {
    /// The state was read at this time.
    pub now: Timestamp,
    /// The plan decides what to do about this preview. The other fields are the objects that affect it.
    pub preview: Arc<CelldPreview>,
    /// The preview's parent and the other objects of its namespace that affect it.
    pub related: RelatedObjects,
    /// The keys of the labels by which the operator's configuration selects fleets.
    pub selector_keys: BTreeSet<String>,
    /// The fleet that has the name of the preview's fleet, whoever owns it.
    pub child: Option<Arc<CelldFleet>>,
    /// The fleet that the preview's seed comes from.
    pub source: Option<Arc<CelldFleet>>,
    /// The reservations that [`PreviewState::reservation_names`] lists and that exist, by name.
    pub reservations: BTreeMap<String, Arc<CelldStorageReservation>>,
    /// The index of the pool's bucket. While the pool has no reservation, this also has the reservations of the other
    /// fleets and pools in buckets of the same name. These always come from the caches.
    pub bucket_reservations: Vec<Arc<CelldStorageReservation>>,
    /// If the pool has no reservation, this is a fleet outside the pool whose storage overlaps the pool's.
    pub bucket_user: Option<Arc<CelldFleet>>,
    /// True if the state was read from the API server, and not from the caches.
    pub is_live: bool,
    /// True if a request to the preview would reach a running router. It is `None` until that has been checked.
    pub can_wake: Option<bool>,
    /// True if a dry run has shown that the API server would create the preview's fleet.
    pub passed_dry_run: bool,
    /// Why a write has failed in this reconcile, if one has.
    pub refusal: Option<Refusal>,
    /// The names of the Events that this reconcile has published.
    pub published_events: Vec<String>,
}

/// A failed write is kept in the state, so that the rest of the plan can take it into account.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// True if the API server refused the write, so that it has not happened and a retry would fail too.
    pub is_definite: bool,
    /// The API server's message, or the text of the error if the failure is not definite.
    pub message: String,
}

impl PreviewState {
    /// Returns a state in which nothing exists but the preview.
    pub fn new(now: Timestamp, preview: Arc<CelldPreview>) -> Self {
        Self {
            now,
            preview,
            related: RelatedObjects::default(),
            selector_keys: BTreeSet::new(),
            child: None,
            source: None,
            reservations: BTreeMap::new(),
            bucket_reservations: Vec::new(),
            bucket_user: None,
            is_live: false,
            can_wake: None,
            passed_dry_run: false,
            refusal: None,
            published_events: Vec::new(),
        }
    }

    /// Returns true if this release of the operator may write to the preview. A preview belongs to the release that serves
    /// its fleet or, while it has none, its parent. A parent that no release has claimed yet is claimed within moments.
    pub fn is_served_by(&self, options: &Options) -> bool {
        let is_claimed = |fleet: &&Arc<CelldFleet>| fleet.status.is_some();
        match self.child.as_ref().filter(is_claimed).or(self.related.parent.as_ref()) {
            Some(fleet) => fleet.status.is_some() && options.other_release(fleet).is_none(),
            None => true,
        }
    }

    /// Returns true if the other previews of the namespace must be counted before this preview gets its fleet.
    pub fn needs_quota_count(&self) -> bool {
        let has_ended = self.preview.status.as_ref().and_then(|status| status.phase) == Some(PreviewPhase::Expired);
        self.related.policy.is_some() && self.own_child().is_none() && !has_ended
    }

    /// Returns the fleet that the pool offers under the name that the preview's seed asks for.
    pub fn source_ref(&self) -> Option<&SourceFleet> {
        let seed = self.preview.spec.seed.as_ref()?;
        let seeding = self.pool()?.seeding.as_ref()?;
        seeding.sources.iter().find(|source| source.name == seed.source).map(|source| &source.fleet_ref)
    }

    /// Returns the names of the reservations that affect the preview. The parent, the child and the source must be set
    /// first.
    pub fn reservation_names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.pool_reservation_name().into_iter().chain(self.prefix_reservation_name()).collect();
        if let Some(source) = &self.source {
            names.push(reservation::name_for(source));
            names.extend(reservation::pool_name_for(source));
        }
        names.dedup();
        names
    }

    /// Returns the store of the preview's pool.
    pub fn pool_store(&self) -> Option<Store<'_>> {
        Some(self.pool()?.storage.store())
    }

    /// Returns the reservation that has the name of the pool's, whoever owns it. A placeholder does not count.
    pub fn pool_reservation(&self) -> Option<&Arc<CelldStorageReservation>> {
        self.reservations.get(&self.pool_reservation_name()?).filter(|stored| !stored.spec.is_placeholder())
    }

    fn pool_reservation_name(&self) -> Option<String> {
        Some(reservation::name_for_pool(self.pool_store()?, self.preview.namespace()))
    }

    /// Records a reservation or a placeholder that this reconcile has written.
    pub fn note_reservation(&mut self, stored: Arc<CelldStorageReservation>) {
        self.reservations.insert(stored.metadata.name.clone().unwrap_or_default(), stored.clone());
        celld_planner::reservation::sharing::remember(&mut self.bucket_reservations, stored);
    }

    /// Takes the fleets that name the pool's bucket, and records one that runs on the pool's storage without belonging to
    /// the pool.
    pub fn note_bucket_users(&mut self, fleets: Vec<Arc<CelldFleet>>) {
        let Some(location) = self.pool_store().map(|store| store.location(self.preview.namespace())) else { return };
        let parent = self.related.parent.as_ref().map(|parent| parent.uid());
        let is_of_pool =
            |fleet: &CelldFleet| fleet.spec.storage.preview_fleet_ref.as_ref().map(|pool| pool.uid.as_str()) == parent;
        let mut overlapping = fleets.into_iter().filter(|fleet| fleet.location().overlaps(&location));
        self.bucket_user =
            overlapping.find(|fleet| celld_planner::reservation::has_been_held(fleet) && !is_of_pool(fleet));
    }

    pub(super) fn pool(&self) -> Option<&Previews> {
        self.related.parent.as_ref()?.spec.previews.as_ref()
    }

    pub(super) fn policy(&self) -> Option<&PolicySpec> {
        self.related.policy.as_ref().map(|policy| &policy.spec)
    }

    pub(super) fn own_child(&self) -> Option<&CelldFleet> {
        // `--cascade=orphan` removes the owner reference. The fleet still counts as the preview's, or no TTL or quota
        // would apply to it any more.
        let is_orphaned = |child: &CelldFleet| {
            self.preview.metadata.deletion_timestamp.is_some()
                && child.metadata.owner_references.iter().flatten().next().is_none()
                && child.spec.storage.preview_fleet_ref.is_some()
                && child.spec.storage.prefix.as_deref().and_then(|prefix| prefix.rsplit('/').next())
                    == Some(child.name())
        };
        self.child
            .as_deref()
            .filter(|child| facts::is_controlled_by(&child.metadata, &*self.preview) || is_orphaned(child))
    }

    fn prefix_reservation_name(&self) -> Option<String> {
        if let Some(child) = self.own_child() {
            return Some(reservation::name_for(child));
        }
        if let Some(name) = self.preview.annotation(PREVIEW_SEED_RESERVATION) {
            return Some(name.to_owned());
        }
        let pool = self.pool()?;
        Some(reservation::name(&pool.storage.bucket, Some(&pool.member_prefix(&self.preview.fleet_name()))))
    }

    pub(super) fn prefix_reservation(&self) -> Option<&Arc<CelldStorageReservation>> {
        self.reservations.get(&self.prefix_reservation_name()?)
    }

    /// Returns the reservation whose seed is addressed to this preview.
    pub(super) fn seed(&self) -> Option<&Arc<CelldStorageReservation>> {
        self.prefix_reservation().filter(|stored| {
            stored.spec.fleet_namespace == self.preview.namespace()
                && stored.spec.initialization.as_ref().is_some_and(|seed| seed.target.preview_uid == self.preview.uid())
        })
    }

    pub(super) fn has_begun_fleet_creation(&self) -> bool {
        self.preview.annotation(PREVIEW_FLEET_CREATED).is_some()
    }
}

/// The objects of a preview's namespace that affect the preview.
#[derive(Clone, Debug, Default)]
pub struct RelatedObjects {
    /// The fleet that the preview's `spec.fleetRef` names.
    pub parent: Option<Arc<CelldFleet>>,
    /// The namespace's `CelldPreviewPolicy`.
    pub policy: Option<Arc<CelldPreviewPolicy>>,
    /// All previews of the namespace. They are needed only under a policy, for a preview that has no fleet.
    pub previews: Vec<Arc<CelldPreview>>,
    /// All fleets of the namespace. They are needed only under a policy, for a preview that has no fleet.
    pub fleets: Vec<Arc<CelldFleet>>,
}
