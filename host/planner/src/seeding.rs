//! What a reservation says of its seed: whether the fleet may start, and how to stop the import.

use celld_api::{
    CelldFleet, CelldStorageReservation,
    names::{SEED_GATE, SEED_RESERVATION_CREATED},
    reservation::{ReservationStatus, SeedPhase, SeedSnapshot},
};
use celld_compat::spec_hash::manifest_hash;
use jiff::Timestamp;

use crate::reservation::annotation;

/// The value of a gate that is shut for good.
pub const CANCELED: &str = "canceled";

/// Why a gate stays shut, as the end of a sentence about the seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GateError {
    #[error("has not succeeded")]
    Unfinished,
    #[error("was shut out by the annotation celld.eric.dev/seed-gate; create another preview")]
    Barred,
    #[error("is addressed to another fleet or preview; create another preview")]
    Misaddressed,
    #[error("has a manifest that does not list exactly the selected cells; create another preview")]
    Manifest,
    #[error("is past its deadline; create another preview")]
    Late,
}

pub enum Cancellation {
    /// Write this status. One guarded write both asks and ends, so it races fairly with a claim.
    Ask(ReservationStatus),
    /// The executor has been asked, and has not stopped.
    Wait,
    Done,
}

pub fn is_open(fleet: &CelldFleet, stored: &CelldStorageReservation) -> bool {
    let prefix = fleet.spec.storage.initialization.as_ref().map(|seed| format!("ready:{}:", seed.target.preview_uid));
    let digest = annotation(stored, SEED_GATE).zip(prefix).and_then(|(gate, prefix)| gate.strip_prefix(&prefix));
    fleet.annotation(SEED_RESERVATION_CREATED) == stored.metadata.uid.as_deref() && digest.is_some_and(is_digest)
}

/// The value that opens the gate.
pub fn open_gate_value(
    fleet: &CelldFleet,
    stored: &CelldStorageReservation,
    now: Timestamp,
) -> Result<String, GateError> {
    let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
    require(annotation(stored, SEED_GATE).is_none(), GateError::Barred)?;
    let (storage, status) = (&fleet.spec.storage, stored.status.as_ref().ok_or(GateError::Unfinished)?);
    let seed = storage.initialization.as_ref().ok_or(GateError::Misaddressed)?;
    require(status.phase == Some(SeedPhase::Succeeded) && status.canceled != Some(true), GateError::Unfinished)?;
    let target = &seed.target;
    let is_own = target.fleet_name == fleet.name()
        && target.storage_url == storage.url()
        && Some(&target.preview_fleet_ref) == storage.preview_fleet_ref.as_ref()
        && fleet.preview() == Some((&target.preview_name, &target.preview_uid))
        && status.executor_id.is_some()
        && status.target_fleet_uid.as_deref() == Some(fleet.uid());
    require(is_own, GateError::Misaddressed)?;

    let mut listed = status.manifest.clone().ok_or(GateError::Manifest)?;
    listed.objects.sort_by(|a, b| (&a.class, &a.id).cmp(&(&b.class, &b.id)));
    let mut selected: Vec<_> = seed.selection.objects.iter().map(|cell| (&cell.class, &cell.id)).collect();
    selected.sort_unstable();
    let is_whole =
        |it: &SeedSnapshot| !it.snapshot_id.is_empty() && !it.source_version.is_empty() && is_digest(&it.digest);
    require(
        listed.objects.iter().map(|it| (&it.class, &it.id)).eq(selected) && listed.objects.iter().all(is_whole),
        GateError::Manifest,
    )?;
    require(seed.deadline.parse().is_ok_and(|deadline: Timestamp| now < deadline), GateError::Late)?;
    Ok(format!("ready:{}:{}", target.preview_uid, manifest_hash(&listed)))
}

pub fn cancellation(stored: &CelldStorageReservation) -> Cancellation {
    let status = stored.status.clone().unwrap_or_default();
    match status.phase {
        Some(phase) if phase.has_ended() => Cancellation::Done,
        Some(SeedPhase::Running) if status.canceled == Some(true) => Cancellation::Wait,
        Some(SeedPhase::Running) => Cancellation::Ask(ReservationStatus { canceled: Some(true), ..status }),
        _ => Cancellation::Ask(ReservationStatus {
            canceled: Some(true),
            phase: Some(SeedPhase::Canceled),
            message: Some("The preview ended before an executor claimed its seed".to_owned()),
            ..status
        }),
    }
}

pub fn still_running(stored: &CelldStorageReservation) -> String {
    let name = stored.metadata.name.as_deref().unwrap_or_default();
    let executor = stored.status.as_ref().and_then(|status| status.executor_id.as_deref()).unwrap_or_default();
    format!(
        "Waiting for the executor {executor} to stop. Once you are sure that it has died, run: kubectl patch celldstoragereservation {name} --subresource=status --type=merge -p '{{\"status\":{{\"phase\":\"Failed\"}}}}'"
    )
}

fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}
