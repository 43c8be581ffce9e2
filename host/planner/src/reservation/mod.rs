//! Builds the reservation that ties a bucket to a fleet, and checks whether a stored reservation is the fleet's.

pub mod sharing;

use std::{cmp::Reverse, collections::BTreeMap};

use celld_api::{
    CelldFleet, CelldStorageReservation,
    fleet::{Previews, Profile, Storage},
    names::{RESERVED_SETTINGS, RESERVED_TUNING},
    reservation::{OwnerKind, ReservationSpec},
};
use celld_compat::spec_hash::{CLASS, HashedSpec, PLACEMENT, pool_hash};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub use celld_model::reservation::{annotation, name, name_for, name_for_pool};

/// Returns the reservation to create for a fleet that has none.
pub fn new(fleet: &CelldFleet) -> CelldStorageReservation {
    let storage = &fleet.spec.storage;
    let hashed = HashedSpec::new(&fleet.spec, fleet.spec.replicas);
    let annotations: BTreeMap<_, _> =
        first_values(&hashed, storage).into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    CelldStorageReservation {
        metadata: ObjectMeta {
            name: Some(name_for(fleet)),
            annotations: (!annotations.is_empty()).then_some(annotations),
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

/// Annotations of a reservation, each as a key and a value.
pub type Annotations = Vec<(&'static str, String)>;

/// Returns the annotations that keep a spec's mutable values beside its hash, which cannot change. A seeded fleet belongs to a
/// preview and is never edited, so it needs none.
fn first_values(hashed: &HashedSpec, storage: &Storage) -> Annotations {
    if storage.initialization.is_some() {
        return Vec::new();
    }
    let mut annotations = vec![(RESERVED_SETTINGS, hashed.settings())];
    annotations.extend(hashed.tuning().map(|tuning| (RESERVED_TUNING, tuning)));
    annotations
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
    #[error(
        "it belongs to {0}; create this fleet with another bucket or prefix. If that fleet is gone for good, an administrator can run `celld-operator release`"
    )]
    Taken(String),
    /// An earlier fleet with this namespace and name owns the reservation.
    #[error(
        "it belongs to an earlier fleet of this name, with UID {uid}; to give this fleet its data, run `celld-operator rebind {name} -n {namespace}`"
    )]
    EarlierFleet {
        /// The namespace of both fleets.
        namespace: String,
        /// The name of both fleets.
        name: String,
        /// The UID of the earlier fleet.
        uid: String,
    },
    /// Someone is deleting the reservation, or has given it an owner reference.
    #[error("it has an owner reference or is being deleted; undo that")]
    Tampered,
    /// The reservation was made for another spec of this fleet.
    #[error(
        "it was made for another profile, store or placement; restore the spec that the fleet was created with, zone order included"
    )]
    Changed,
    /// The reservation was made for another spec of this fleet, and an edit to a mutable field may be the cause.
    #[error(
        "the fleet was created with another spec, and the first values of {0} were not recorded; restore those values, and change them only once the fleet is unblocked"
    )]
    FirstValuesUnknown(&'static str),
}

/// Checks that a reservation is the fleet's. Returns the annotations with first values that the reservation lacks.
pub fn verify(fleet: &CelldFleet, reservation: &CelldStorageReservation) -> Result<Annotations, Conflict> {
    verify_spec(fleet, reservation, if fleet.spec.profile == Profile::Bucket { &[] } else { &[PLACEMENT, CLASS] })
}

/// Like [`verify`], for a fleet that has been created again. It may have another StorageClass. It may have another
/// placement only if it takes over no disk, because a disk cannot leave its zone.
pub fn verify_successor(
    fleet: &CelldFleet,
    reservation: &CelldStorageReservation,
    has_disks: bool,
) -> Result<(), Conflict> {
    verify_spec(fleet, reservation, if has_disks { &[PLACEMENT] } else { &[] }).map(drop)
}

/// `fixed` lists the fields that must have their first values, although `reserved-settings` records them.
fn verify_spec(
    fleet: &CelldFleet,
    reservation: &CelldStorageReservation,
    fixed: &[&str],
) -> Result<Annotations, Conflict> {
    let spec = &reservation.spec;
    let storage = &fleet.spec.storage;
    if spec.owner_kind.is_some() || spec.fleet_namespace != fleet.namespace() || spec.fleet_name != fleet.name() {
        return Err(Conflict::Taken(describe_owner(spec)));
    }
    if spec.fleet_uid != fleet.uid() {
        let ReservationSpec { fleet_namespace: namespace, fleet_name: name, fleet_uid: uid, .. } = spec.clone();
        return Err(Conflict::EarlierFleet { namespace, name, uid });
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
    let missing_annotations = |original: &HashedSpec| {
        let mut missing = first_values(original, storage);
        missing.retain(|(key, value)| annotation(reservation, key) != Some(value));
        missing
    };
    if hashed.matches(&spec.spec_hash) {
        return Ok(missing_annotations(&hashed));
    }

    // The spec has been edited, so its first values must come from the annotations.
    let with_tuning = annotation(reservation, RESERVED_TUNING).and_then(|tuning| hashed.clone().with_tuning(tuning));
    let with_settings =
        |hashed: &HashedSpec| hashed.clone().with_settings(annotation(reservation, RESERVED_SETTINGS)?, fixed);
    // Either annotation may be missing or damaged, and is only needed if one of its fields has changed.
    let with_only_settings = with_settings(&hashed);
    let with_both = with_tuning.as_ref().and_then(with_settings);
    let candidates = [with_tuning.as_ref(), with_only_settings.as_ref(), with_both.as_ref()];
    if let Some(original) = candidates.into_iter().flatten().find(|candidate| candidate.matches(&spec.spec_hash)) {
        return Ok(missing_annotations(original));
    }
    match (with_tuning, with_only_settings) {
        (Some(_), Some(_)) => Err(Conflict::Changed),
        (Some(_), None) => Err(Conflict::FirstValuesUnknown("serviceAccountName, storage and placement")),
        (None, Some(_)) => Err(Conflict::FirstValuesUnknown("execution, lifecycle, env and telemetry")),
        (None, None) => Err(Conflict::FirstValuesUnknown(
            "serviceAccountName, storage, placement, execution, lifecycle, env and telemetry",
        )),
    }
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
