//! Reads the seed of a reservation, to tell whether the fleet may start and how to stop the import.

use celld_api::{
    CelldFleet, CelldStorageReservation,
    names::{SEED_GATE, SEED_RESERVATION_CREATED},
    reservation::{ReservationStatus, SeedPhase, SeedSnapshot},
};
use celld_compat::spec_hash::manifest_hash;
use jiff::Timestamp;

use crate::reservation::annotation;

/// The `seed-gate` annotation has this value when the gate is closed permanently.
pub const CANCELED: &str = "canceled";

/// Why a seed's gate stays closed. Each message is the end of a sentence about the seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GateError {
    /// The import has not succeeded, or has been canceled.
    #[error("has not succeeded")]
    Unfinished,
    /// The `seed-gate` annotation already has a value, which is never replaced.
    #[error("was canceled by the annotation celld.eric.dev/seed-gate; create another preview")]
    AlreadySet,
    /// The seed or its result names another fleet, preview, pool or prefix, or the result names no executor.
    #[error("is addressed to another fleet or preview; create another preview")]
    WrongTarget,
    /// The manifest is missing, has an incomplete snapshot, or does not list exactly the selected cells.
    #[error("has a manifest that does not list exactly the selected cells; create another preview")]
    InvalidManifest,
    /// The seed's deadline has passed, or cannot be parsed.
    #[error("is past its deadline; create another preview")]
    PastDeadline,
}

/// Names the next step in canceling a seed.
pub enum Cancellation {
    /// This status must be written. For an unclaimed seed, one conditional write both requests the cancellation and
    /// ends the seed, so either that write or an executor's claim succeeds, and never both.
    Request(ReservationStatus),
    /// The executor has been asked to stop, and has not stopped.
    Wait,
    /// The seed has ended, so there is nothing to cancel.
    Done,
}

/// Returns true if the fleet names this reservation by UID, and the reservation's gate is open for the fleet's preview.
pub fn is_open(fleet: &CelldFleet, stored: &CelldStorageReservation) -> bool {
    let prefix = fleet.spec.storage.initialization.as_ref().map(|seed| format!("ready:{}:", seed.target.preview_uid));
    let digest = annotation(stored, SEED_GATE).zip(prefix).and_then(|(gate, prefix)| gate.strip_prefix(&prefix));
    fleet.annotation(SEED_RESERVATION_CREATED) == stored.metadata.uid.as_deref() && digest.is_some_and(is_digest)
}

/// Checks the result of the import, and returns the value of the `seed-gate` annotation that opens the gate.
pub fn open_gate_value(
    fleet: &CelldFleet,
    stored: &CelldStorageReservation,
    now: Timestamp,
) -> Result<String, GateError> {
    if annotation(stored, SEED_GATE).is_some() {
        return Err(GateError::AlreadySet);
    }
    let storage = &fleet.spec.storage;
    let status = stored.status.as_ref().ok_or(GateError::Unfinished)?;
    let seed = storage.initialization.as_ref().ok_or(GateError::WrongTarget)?;
    if status.phase != Some(SeedPhase::Succeeded) || status.canceled == Some(true) {
        return Err(GateError::Unfinished);
    }
    let target = &seed.target;
    let is_own = target.fleet_name == fleet.name()
        && target.storage_url == storage.url()
        && Some(&target.preview_fleet_ref) == storage.preview_fleet_ref.as_ref()
        && fleet.preview() == Some((&target.preview_name, &target.preview_uid))
        && status.executor_id.is_some()
        && status.target_fleet_uid.as_deref() == Some(fleet.uid());
    if !is_own {
        return Err(GateError::WrongTarget);
    }

    let mut listed = status.manifest.clone().ok_or(GateError::InvalidManifest)?;
    listed.objects.sort_by(|a, b| (&a.class, &a.id).cmp(&(&b.class, &b.id)));
    let mut selected: Vec<_> = seed.selection.objects.iter().map(|cell| (&cell.class, &cell.id)).collect();
    selected.sort_unstable();
    let is_complete = |snapshot: &SeedSnapshot| {
        !snapshot.snapshot_id.is_empty() && !snapshot.source_version.is_empty() && is_digest(&snapshot.digest)
    };
    let lists_selected_cells = listed.objects.iter().map(|snapshot| (&snapshot.class, &snapshot.id)).eq(selected);
    if !lists_selected_cells || !listed.objects.iter().all(is_complete) {
        return Err(GateError::InvalidManifest);
    }
    let is_in_time = seed.deadline.parse().is_ok_and(|deadline: Timestamp| now < deadline);
    if !is_in_time {
        return Err(GateError::PastDeadline);
    }
    Ok(format!("ready:{}:{}", target.preview_uid, manifest_hash(&listed)))
}

/// Returns the next step in canceling the seed of this reservation.
pub fn cancellation(stored: &CelldStorageReservation) -> Cancellation {
    let status = stored.status.clone().unwrap_or_default();
    match status.phase {
        Some(phase) if phase.has_ended() => Cancellation::Done,
        Some(SeedPhase::Running) if status.canceled == Some(true) => Cancellation::Wait,
        Some(SeedPhase::Running) => Cancellation::Request(ReservationStatus { canceled: Some(true), ..status }),
        _ => Cancellation::Request(ReservationStatus {
            canceled: Some(true),
            phase: Some(SeedPhase::Canceled),
            message: Some("The preview ended before an executor claimed its seed".to_owned()),
            ..status
        }),
    }
}

/// Returns the message for a canceled seed whose executor has not stopped, with the command that ends the wait.
pub fn still_running_message(stored: &CelldStorageReservation) -> String {
    let name = stored.metadata.name.as_deref().unwrap_or_default();
    let executor = stored.status.as_ref().and_then(|status| status.executor_id.as_deref()).unwrap_or_default();
    format!(
        "Waiting for the executor {executor} to stop. Once you are sure that it has died, run: kubectl patch celldstoragereservation {name} --subresource=status --type=merge -p '{{\"status\":{{\"phase\":\"Failed\"}}}}'"
    )
}

fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}
