//! Builds the reservation that ties a bucket to a fleet, and checks whether a stored reservation is the fleet's.

pub mod sharing;

use std::cmp::Reverse;

use celld_api::{
    CelldFleet, CelldStorageReservation,
    fleet::Previews,
    names::RESERVED_TUNING,
    reservation::{OwnerKind, ReservationSpec},
};
use celld_compat::spec_hash::{HashedSpec, pool_hash};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub use celld_model::reservation::{annotation, name, name_for, name_for_pool};

/// Returns the reservation to create for a fleet that has none.
pub fn new(fleet: &CelldFleet) -> CelldStorageReservation {
    let storage = &fleet.spec.storage;
    let hashed = HashedSpec::new(&fleet.spec, fleet.spec.replicas);
    let tuning = if storage.initialization.is_none() { hashed.tuning() } else { None };
    CelldStorageReservation {
        metadata: ObjectMeta {
            name: Some(name_for(fleet)),
            annotations: tuning.map(|tuning| [(RESERVED_TUNING.to_owned(), tuning)].into()),
            ..Default::default()
        },
        spec: ReservationSpec {
            bucket: storage.bucket.clone(),
            prefix: storage.prefix.clone(),
            endpoint: storage.store().server_url(),
            fleet_namespace: fleet.namespace().to_owned(),
            fleet_name: fleet.name().to_owned(),
            fleet_uid: fleet.uid().to_owned(),
            owner_kind: None,
            spec_hash: hashed.hash(),
            initial_replicas: Some(fleet.spec.replicas),
            initialization: storage.initialization.clone(),
        },
        status: None,
    }
}

/// Returns the reservation of a pool's bucket, or of the prefix that holds all its previews.
pub fn for_pool(parent: &CelldFleet, pool: &Previews) -> CelldStorageReservation {
    let store = pool.storage.store();
    CelldStorageReservation {
        metadata: ObjectMeta { name: Some(name_for_pool(store, parent.namespace())), ..Default::default() },
        spec: ReservationSpec {
            bucket: pool.storage.bucket.clone(),
            prefix: pool.storage.prefix.clone(),
            endpoint: store.server_url(),
            fleet_namespace: parent.namespace().to_owned(),
            fleet_name: parent.name().to_owned(),
            fleet_uid: parent.uid().to_owned(),
            owner_kind: Some(OwnerKind::FleetPreviews),
            spec_hash: pool_hash(pool),
            initial_replicas: None,
            initialization: None,
        },
        status: None,
    }
}

/// Why a stored reservation is not this fleet's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    /// Another fleet or pool owns the reservation.
    #[error("it belongs to {0}, and a reservation is permanent; create the fleet with another bucket or prefix")]
    Taken(String),
    /// Someone is deleting the reservation, or has given it an owner reference.
    #[error("it has an owner reference or is being deleted; undo that")]
    Tampered,
    /// The reservation was made for another spec of this fleet.
    #[error(
        "it was made for other storage or placement; restore the spec that the fleet was created with, zone order included"
    )]
    Changed,
    /// The reservation was made for another spec of this fleet, and an edit to a mutable field may be the cause.
    #[error(
        "it was made for another spec, and does not record that spec's execution, lifecycle, env and telemetry; restore their original values until the fleet is unblocked, then edit them again"
    )]
    TuningUnknown,
}

/// Checks that a reservation is the fleet's. Returns the `reserved-tuning` annotation to store, if the reservation
/// lacks the right one.
pub fn verify(fleet: &CelldFleet, reservation: &CelldStorageReservation) -> Result<Option<String>, Conflict> {
    let spec = &reservation.spec;
    let storage = &fleet.spec.storage;
    if spec.owner_kind.is_some() || !is_owner(spec, fleet.namespace(), fleet.name(), fleet.uid()) {
        return Err(Conflict::Taken(describe_owner(spec)));
    }
    if !is_permanent(reservation) {
        return Err(Conflict::Tampered);
    }
    let is_same_scope = spec.bucket == storage.bucket
        && spec.prefix == storage.prefix
        && spec.initialization == storage.initialization
        && spec.endpoint == storage.store().server_url();
    if !is_same_scope {
        return Err(Conflict::Changed);
    }
    let replicas = spec.initial_replicas.filter(|count| (1..=100).contains(count)).ok_or(Conflict::Changed)?;

    let hashed = HashedSpec::new(&fleet.spec, replicas);
    let recorded = annotation(reservation, RESERVED_TUNING);
    if hashed.matches(&spec.spec_hash) {
        return Ok(hashed.tuning().filter(|tuning| storage.initialization.is_none() && recorded != Some(tuning)));
    }
    let original = recorded.and_then(|tuning| hashed.with_tuning(tuning)).ok_or(Conflict::TuningUnknown)?;
    if original.matches(&spec.spec_hash) { Ok(None) } else { Err(Conflict::Changed) }
}

/// Returns true if a reservation belongs to the pool that a preview's fleet names, and the fleet's prefix is directly
/// under the pool's.
pub fn is_pool_of(fleet: &CelldFleet, reservation: &CelldStorageReservation) -> bool {
    let spec = &reservation.spec;
    let storage = &fleet.spec.storage;
    storage.preview_fleet_ref.as_ref().is_some_and(|pool| is_owner(spec, fleet.namespace(), &pool.name, &pool.uid))
        && spec.owner_kind == Some(OwnerKind::FleetPreviews)
        && spec.prefix.as_deref() == fleet.location().parent().prefix
        && spec.bucket == storage.bucket
        && spec.endpoint == storage.store().server_url()
        && is_permanent(reservation)
}

/// Returns true if a fleet's status says that it has held its reservation. That is stored before any member starts.
pub fn has_been_held(fleet: &CelldFleet) -> bool {
    fleet.status.as_ref().is_some_and(|status| status.reservation.is_some())
}

/// Returns true if two fleets could write to the same keys.
pub fn overlaps(fleet: &CelldFleet, other: &CelldFleet) -> bool {
    fleet.uid() != other.uid()
        && fleet.spec.storage.bucket == other.spec.storage.bucket
        && fleet.location().overlaps(&other.location())
}

/// Returns true if a missing reservation belongs to `other` and not to `fleet`. A status that was restored from a
/// backup can make both look like the owner. The fleet with members then wins, and after that the older fleet.
pub fn has_priority(other: &CelldFleet, fleet: &CelldFleet) -> bool {
    let rank = |fleet: &CelldFleet| {
        let has_members = fleet.status.as_ref().is_some_and(|status| status.applied_replicas > 0);
        let age = Reverse((fleet.metadata.creation_timestamp.clone(), fleet.uid().to_owned()));
        (has_been_held(fleet), has_members, age)
    };
    has_been_held(other) && rank(other) > rank(fleet)
}

fn is_owner(spec: &ReservationSpec, namespace: &str, name: &str, uid: &str) -> bool {
    spec.fleet_namespace == namespace && spec.fleet_name == name && spec.fleet_uid == uid
}

fn is_permanent(reservation: &CelldStorageReservation) -> bool {
    let metadata = &reservation.metadata;
    metadata.deletion_timestamp.is_none() && metadata.owner_references.as_ref().is_none_or(Vec::is_empty)
}

fn describe_owner(spec: &ReservationSpec) -> String {
    let kind = if spec.owner_kind.is_some() { "the previews of the fleet" } else { "the fleet" };
    format!("{kind} {}/{} with UID {}", spec.fleet_namespace, spec.fleet_name, spec.fleet_uid)
}
