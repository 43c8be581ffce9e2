//! Reserves a location so that no two reservations overlap, even if both are asked for at the same moment.
//!
//! The API server refuses a second object of one name, but `shop` and `shop/eu` overlap under different names. So every
//! request for a bucket goes through one object, the bucket's index. The index has the Go operator's name for the whole
//! bucket. It is the reservation of that name if there is one, and otherwise a placeholder.
//!
//! 1. Check the location against the stored reservations, and against the pending ones in the index's annotation.
//! 2. Add the new reservation to the pending ones. This write fails if the index has changed since step 1.
//! 3. Create the reservation.
//! 4. Take it out of the pending ones.
//!
//! A reservation that has the index's own name needs only the check and one write. The caller may read the reservations
//! from a cache, the index first: one watch delivers them in order, so a cache with the index's newest version also has
//! every reservation that was created before that version.
//!
//! The placeholders also protect a fleet from an earlier operator, which drops the fields that name the store. That
//! operator finds a reservation that is not the fleet's under the name it looks for, and blocks the fleet.

use std::sync::Arc;

use celld_api::{CelldFleet, CelldStorageReservation, names::PENDING_RESERVATIONS, reservation::ReservationSpec};
use celld_catalog::config::Consent;
use celld_model::reservation::{annotation, name, placeholders_for};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::describe_owner;

/// Says whether a request may share its bucket with another namespace.
#[derive(Clone, Copy)]
pub enum Sharing<'a> {
    /// The request is new, and may share its bucket only as this consent allows.
    NeedsConsent(&'a Consent),
    /// The owner already runs on the location, and only its reservation has been lost.
    AlreadyInUse,
}

/// Why a location cannot be reserved.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SharingError {
    /// A stored reservation overlaps the location.
    #[error("it overlaps the reservation {name} of {owner}; use another bucket, or a prefix that does not overlap")]
    Overlaps {
        /// The name of that reservation.
        name: String,
        /// A description of that reservation's owner.
        owner: String,
    },
    /// A reservation that is about to be created overlaps the location.
    #[error(
        "it overlaps a reservation that is being made for {owner}; use another bucket or prefix or, if that fleet is gone, remove the annotation {PENDING_RESERVATIONS} from the reservation {index}"
    )]
    OverlapsPending {
        /// The name of the bucket's index.
        index: String,
        /// A description of the pending reservation's owner.
        owner: String,
    },
    /// Another namespace uses the bucket, and no administrator has consented to sharing it.
    #[error(
        "the namespace {0} uses the same bucket; use another bucket, or ask an administrator to list the bucket and both namespaces under consent.sharedBuckets in the operator's configuration"
    )]
    NeedsConsent(String),
    /// The owner has a reservation under another name, so its spec has lost fields.
    #[error(
        "it already has the reservation {0}, and its spec has lost the fields that the reservation was made for; create it again from its manifest, and run `celld-operator rebind`"
    )]
    FieldsLost(String),
    /// The index's list of pending reservations is not valid.
    #[error("the annotation {PENDING_RESERVATIONS} of the reservation {0} cannot be read; remove it")]
    Unreadable(String),
}

/// Returns the next object to write on the way to `wanted`, which is not stored yet. `known` has the stored reservations
/// and placeholders of every bucket of that name, but not those of single previews.
pub fn next_write(
    wanted: CelldStorageReservation,
    known: &[Arc<CelldStorageReservation>],
    sharing: Sharing<'_>,
) -> Result<CelldStorageReservation, SharingError> {
    let index_name = name(&wanted.spec.bucket, None);
    let index = find(known, &index_name);
    let mut pending = index.map(pending_in).transpose()?.unwrap_or_default();
    check(&wanted, known, &pending, sharing)?;

    if name_of(&wanted) == index_name {
        return Ok(replacing_placeholder(wanted, known));
    }
    if pending.contains(&wanted.spec) {
        return Ok(wanted);
    }
    let is_stored = |spec: &ReservationSpec| known.iter().any(|stored| stored.spec == *spec);
    pending.retain(|spec| !has_same_owner(spec, &wanted.spec) && !is_stored(spec));
    let index = index.cloned().unwrap_or_else(|| placeholder(&wanted.spec.bucket, None));
    pending.push(wanted.spec);
    Ok(with_pending(index, &pending))
}

/// Returns a placeholder that the fleet or its pool needs, and that is not among the known reservations.
pub fn missing_placeholder(
    fleet: &CelldFleet,
    known: &[Arc<CelldStorageReservation>],
) -> Option<CelldStorageReservation> {
    let mut needed = placeholders_for(fleet).into_iter();
    let (bucket, prefix) = needed.find(|(bucket, prefix)| find(known, &name(bucket, *prefix)).is_none())?;
    Some(placeholder(bucket, prefix))
}

/// Returns the bucket's index without `own` among its pending reservations, if `own` is still listed there.
pub fn clear_pending(
    own: &CelldStorageReservation,
    known: &[Arc<CelldStorageReservation>],
) -> Option<CelldStorageReservation> {
    let index = find(known, &name(&own.spec.bucket, None))?;
    // An annotation that cannot be read is reported to whoever next needs it.
    let (own_entries, others): (Vec<_>, Vec<_>) =
        pending_in(index).ok()?.into_iter().partition(|spec| has_same_owner(spec, &own.spec));
    (!own_entries.is_empty()).then(|| with_pending(index.clone(), &others))
}

/// Adds a reservation that was just written to the known ones, in place of its earlier version.
pub fn remember(known: &mut Vec<Arc<CelldStorageReservation>>, written: Arc<CelldStorageReservation>) {
    known.retain(|stored| stored.metadata.name != written.metadata.name);
    known.push(written);
}

fn check(
    reservation: &CelldStorageReservation,
    known: &[Arc<CelldStorageReservation>],
    pending: &[ReservationSpec],
    sharing: Sharing<'_>,
) -> Result<(), SharingError> {
    let wanted = &reservation.spec;
    let location = wanted.location();
    let stored: Vec<_> = known.iter().filter(|stored| !stored.spec.is_placeholder()).collect();
    if let Some(own) =
        stored.iter().find(|own| has_same_owner(&own.spec, wanted) && name_of(own) != name_of(reservation))
    {
        return Err(SharingError::FieldsLost(name_of(own).to_owned()));
    }
    let is_rival = |other: &ReservationSpec| !has_same_owner(other, wanted) && other.location().overlaps(&location);
    if let Some(rival) = stored.iter().find(|other| is_rival(&other.spec)) {
        return Err(SharingError::Overlaps { name: name_of(rival).to_owned(), owner: describe_owner(&rival.spec) });
    }
    if let Some(rival) = pending.iter().find(|other| is_rival(other)) {
        return Err(SharingError::OverlapsPending { index: name(&wanted.bucket, None), owner: describe_owner(rival) });
    }
    let Sharing::NeedsConsent(consent) = sharing else { return Ok(()) };
    let lacks_consent = |other: &&ReservationSpec| {
        other.location().is_in_same_bucket(&location)
            && !consent.allows_sharing(&wanted.bucket, &wanted.fleet_namespace, &other.fleet_namespace)
    };
    match stored.iter().map(|other| &other.spec).chain(pending).find(lacks_consent) {
        Some(other) => Err(SharingError::NeedsConsent(other.fleet_namespace.clone())),
        None => Ok(()),
    }
}

fn has_same_owner(first: &ReservationSpec, second: &ReservationSpec) -> bool {
    first.fleet_uid == second.fleet_uid && first.owner_kind == second.owner_kind
}

fn name_of(reservation: &CelldStorageReservation) -> &str {
    reservation.metadata.name.as_deref().unwrap_or_default()
}

fn find<'a>(known: &'a [Arc<CelldStorageReservation>], name: &str) -> Option<&'a CelldStorageReservation> {
    known.iter().map(|stored| &**stored).find(|stored| name_of(stored) == name)
}

fn pending_in(index: &CelldStorageReservation) -> Result<Vec<ReservationSpec>, SharingError> {
    let list = annotation(index, PENDING_RESERVATIONS).unwrap_or("[]");
    serde_json::from_str(list).map_err(|_| SharingError::Unreadable(name_of(index).to_owned()))
}

fn with_pending(mut index: CelldStorageReservation, pending: &[ReservationSpec]) -> CelldStorageReservation {
    let annotations = index.metadata.annotations.get_or_insert_default();
    if pending.is_empty() {
        annotations.remove(PENDING_RESERVATIONS);
    } else {
        annotations.insert(PENDING_RESERVATIONS.to_owned(), serde_json::json!(pending).to_string());
    }
    index
}

fn placeholder(bucket: &str, prefix: Option<&str>) -> CelldStorageReservation {
    CelldStorageReservation {
        metadata: ObjectMeta { name: Some(name(bucket, prefix)), ..ObjectMeta::default() },
        spec: ReservationSpec { bucket: bucket.to_owned(), prefix: prefix.map(str::to_owned), ..Default::default() },
        status: None,
    }
}

/// Returns `wanted` as it is or, if a placeholder has its name, as an update of that placeholder. The update keeps the
/// pending reservations of other stores.
pub fn replacing_placeholder(
    wanted: CelldStorageReservation,
    known: &[Arc<CelldStorageReservation>],
) -> CelldStorageReservation {
    let Some(placeholder) = find(known, name_of(&wanted)).filter(|stored| stored.spec.is_placeholder()) else {
        return wanted;
    };
    let mut metadata = placeholder.metadata.clone();
    metadata.annotations.get_or_insert_default().extend(wanted.metadata.annotations.into_iter().flatten());
    CelldStorageReservation { metadata, spec: wanted.spec, status: None }
}
