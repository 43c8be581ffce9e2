//! Decides whether anything still needs a storage reservation.

use celld_api::{
    CelldPreview, CelldStorageReservation,
    names::{DATA_VOLUME, FLEET_UID, PENDING_RESERVATIONS, STORAGE_RESERVATION},
    preview::PreviewPhase,
};
use celld_model::reservation::annotation;
use celld_planner::seeding::{self, Cancellation};
use k8s_openapi::{api::core::v1::PersistentVolume, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::ResourceExt;

/// Everything in a cluster that can need a reservation.
#[derive(Default)]
pub struct ReservationUsers {
    /// A fleet needs the reservation that has its UID, so its metadata is enough.
    pub fleets: Vec<ObjectMeta>,
    /// A preview needs its reservation until it has expired.
    pub previews: Vec<CelldPreview>,
    /// The kind and the metadata of every workload, Pod and claim that has a fleet's UID label.
    pub leftovers: Vec<(&'static str, ObjectMeta)>,
    /// A volume that outlived its claim may hold writes that the bucket lacks.
    pub volumes: Vec<PersistentVolume>,
    /// These reservations are not being released, and may depend on one that is.
    pub reservations: Vec<CelldStorageReservation>,
}

impl ReservationUsers {
    /// Returns why a reservation must stay, with the remedy, or `None` if it can be released.
    pub fn blocker(&self, reservation: &CelldStorageReservation) -> Option<String> {
        let spec = &reservation.spec;
        if !reservation.finalizers().is_empty() {
            return Some("it has finalizers; remove them".to_owned());
        }
        if annotation(reservation, PENDING_RESERVATIONS).is_some() {
            return Some("another reservation is being made in this bucket; try again later".to_owned());
        }
        if let Some(other) = self.reservations.iter().find(|other| depends_on(other, reservation)) {
            return Some(format!("the reservation {} depends on it; release that one first", other.name_any()));
        }
        if spec.is_placeholder() {
            return None;
        }
        if self.fleets.iter().any(|fleet| fleet.uid.as_ref() == Some(&spec.fleet_uid)) {
            return Some(format!("the fleet {}/{} uses it", spec.fleet_namespace, spec.fleet_name));
        }
        if spec.initialization.is_some() && !matches!(seeding::cancellation(reservation), Cancellation::Done) {
            return Some(
                "the executor of its seed may still write to the bucket; wait until the seed has ended".to_owned(),
            );
        }
        self.preview_blocker(reservation).or_else(|| self.leftover_blocker(reservation))
    }

    fn preview_blocker(&self, reservation: &CelldStorageReservation) -> Option<String> {
        let preview = self.previews.iter().find(|preview| preview.fleet_name() == reservation.spec.fleet_name)?;
        let name = format!("{}/{}", preview.namespace(), preview.name());
        if preview.status.as_ref().and_then(|status| status.phase) != Some(PreviewPhase::Expired) {
            return Some(format!("the preview {name} has not expired"));
        }
        // The deletion of a seeded preview waits for the record that its seed has ended.
        preview
            .spec
            .seed
            .as_ref()
            .map(|_| format!("it holds the record of the seed of {name}; delete that preview first"))
    }

    /// Another fleet must not start on the bucket while a member may run,
    /// or while a disk may hold writes that the bucket lacks.
    fn leftover_blocker(&self, reservation: &CelldStorageReservation) -> Option<String> {
        let spec = &reservation.spec;
        let is_left = |(_, metadata): &&(&str, ObjectMeta)| {
            let uid = metadata.labels.as_ref().and_then(|labels| labels.get(FLEET_UID));
            let made_for = metadata.annotations.as_ref().and_then(|annotations| annotations.get(STORAGE_RESERVATION));
            uid == Some(&spec.fleet_uid) || made_for == reservation.metadata.name.as_ref()
        };
        if let Some((kind, metadata)) = self.leftovers.iter().find(is_left) {
            let namespace = metadata.namespace.as_deref().unwrap_or_default();
            let name = metadata.name.as_deref().unwrap_or_default();
            return Some(format!(
                "the {kind} {namespace}/{name} of its fleet still exists; create the fleet again and run `celld-operator rebind`, or delete the {kind} first"
            ));
        }
        let claim_prefix = format!("{DATA_VOLUME}-{}-", spec.fleet_name);
        let was_member_disk = |volume: &&PersistentVolume| {
            let Some(claim) = volume.spec.as_ref().and_then(|spec| spec.claim_ref.as_ref()) else { return false };
            let ordinal = claim.name.as_ref().and_then(|name| name.strip_prefix(&claim_prefix));
            let is_unclaimed = volume.status.as_ref().and_then(|status| status.phase.as_deref()) != Some("Bound");
            is_unclaimed
                && claim.namespace.as_ref() == Some(&spec.fleet_namespace)
                && ordinal.is_some_and(|ordinal| ordinal.parse::<u8>().is_ok())
        };
        let volume = self.volumes.iter().find(was_member_disk)?;
        Some(format!(
            "the PersistentVolume {} was a member's disk, and may hold writes that the bucket lacks; delete it first",
            volume.name_any()
        ))
    }
}

/// Returns true if a reservation is that of a preview's fleet. Such a fleet is named after its preview's UID, and so is
/// the last part of its prefix.
pub fn is_of_a_preview(reservation: &CelldStorageReservation) -> bool {
    let spec = &reservation.spec;
    let uid = spec.fleet_name.strip_prefix("p-").unwrap_or_default();
    let last_part = spec.prefix.as_deref().and_then(|prefix| prefix.rsplit('/').next());
    uid.len() == 32 && uid.bytes().all(|byte| byte.is_ascii_hexdigit()) && last_part == Some(&spec.fleet_name)
}

/// Returns true if `other` needs `reservation`: a preview's reservation needs that of its pool, and every reservation
/// needs the placeholders of its bucket.
fn depends_on(other: &CelldStorageReservation, reservation: &CelldStorageReservation) -> bool {
    if other.spec.is_placeholder() || other.metadata.name == reservation.metadata.name {
        return false;
    }
    if reservation.spec.is_placeholder() {
        let prefix = &reservation.spec.prefix;
        other.spec.bucket == reservation.spec.bucket && (prefix.is_none() || *prefix == other.spec.prefix)
    } else {
        reservation.spec.owner_kind.is_some() && other.spec.location().overlaps(&reservation.spec.location())
    }
}
