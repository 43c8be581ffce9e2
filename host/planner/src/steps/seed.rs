//! Keeps a seeded fleet from starting until its import is complete, and from being removed while the import may write.

use celld_api::{
    CelldStorageReservation,
    fleet::{ConditionType, FleetReason, Part},
    names::{CURRENT_OPERATION, SEED_GATE, SEED_RESERVATION_CREATED, WORKLOAD_ATTEMPTED},
};
use celld_model::{Action, Target, act};

use super::storage;
use crate::{
    planner::{Flow, Planner, act_or_continue, stop},
    reservation::{self, Conflict, annotation},
    seeding::{self, Cancellation},
};

/// The annotation `SEED_RESERVATION_CREATED` has this value while the reservation may or may not exist. No executor
/// claims the seed until the annotation is the reservation's UID.
const CREATING: &str = "true";

/// Returns true if the fleet has a seed whose gate is not open.
pub fn is_awaited(planner: Planner<'_>) -> bool {
    let is_open = |stored| seeding::is_open(planner.fleet, stored);
    planner.fleet.spec.storage.initialization.is_some() && !planner.observed.own_reservation().is_some_and(is_open)
}

pub fn open_gate(planner: Planner<'_>) -> Flow {
    let stored = pinned_reservation(planner, FleetReason::SeedReservationBlocked)?;
    if !is_awaited(planner) {
        return Ok(());
    }
    match seeding::open_gate_value(planner.fleet, stored, planner.observed.now) {
        Ok(open_gate_value) => act(Action::AnnotateReservation(vec![(SEED_GATE, Some(open_gate_value))])),
        Err(why) => {
            let name = reservation::name_for(planner.fleet);
            stop(
                FleetReason::SeedInitializing,
                format!("No member starts, because the seed in the reservation {name} {why}"),
            )
        }
    }
}

/// Stops the seed of a fleet that is being deleted, and closes its gate permanently.
pub fn cancel(planner: Planner<'_>) -> Flow {
    let reason = FleetReason::SeedCancellationBlocked;
    // A fleet that belongs to no pool may reserve nothing, and so has nothing to cancel.
    let is_outside_pool = || -> Flow<bool> {
        Ok(planner.fleet.preview().is_none() && act_or_continue(storage::check_pool(planner))?.is_some())
    };
    if !is_awaited(planner)
        || planner.fleet.annotation(SEED_RESERVATION_CREATED).is_none()
            && (storage::is_taken(planner) || is_outside_pool()?)
    {
        return Ok(());
    }
    let stored = pinned_reservation(planner, reason)?;
    match seeding::cancellation(stored) {
        Cancellation::Request(status) => return act(Action::CancelSeed(Box::new(status))),
        Cancellation::Wait => return stop(reason, seeding::still_running_message(stored)),
        Cancellation::Done => {}
    }
    let has_run = [WORKLOAD_ATTEMPTED, CURRENT_OPERATION].iter().any(|key| annotation(stored, key).is_some());
    if has_run || planner.observed.children.contains_key(&Part::Workload) {
        return stop(
            reason,
            "Members may have started before the seed was complete; make sure that none runs, then remove the fleet's finalizer",
        );
    }
    if annotation(stored, SEED_GATE) == Some(seeding::CANCELED) {
        return Ok(());
    }
    act(Action::AnnotateReservation(vec![(SEED_GATE, Some(seeding::CANCELED.to_owned()))]))
}

/// Returns the fleet's reservation, once an annotation of the fleet names it by UID. Another reservation of the same
/// name would have no record of the import.
fn pinned_reservation(planner: Planner<'_>, reason: FleetReason) -> Flow<&CelldStorageReservation> {
    let Planner { state, observed, fleet, .. } = planner;
    let blocked = |why: &str| stop(reason, format!("The seed's reservation {} {why}", reservation::name_for(fleet)));
    if let Some(refusal) = state.scratch.refusals.get(&Target::Reservation) {
        return blocked(&format!("cannot be written: {refusal}"));
    }
    // An edit to the fleet must not keep its seed from being stopped.
    let is_blocking = |conflict: &Conflict| {
        reason != FleetReason::SeedCancellationBlocked || !matches!(conflict, Conflict::FirstValuesUnknown(_))
    };
    let annotate = |value| act(Action::AnnotateFleet(SEED_RESERVATION_CREATED, value));
    match (observed.reservation.as_deref(), fleet.annotation(SEED_RESERVATION_CREATED)) {
        (None, None) => annotate(Some(CREATING.to_owned())),
        (None, Some(CREATING)) => storage::create(planner),
        (Some(stored), _) if let Some(conflict) = reservation::verify(fleet, stored).err().filter(is_blocking) => {
            blocked(&format!("cannot be used: {conflict}"))
        }
        (Some(stored), None | Some(CREATING)) => annotate(stored.metadata.uid.clone()),
        (Some(stored), pinned_uid) if pinned_uid == stored.metadata.uid.as_deref() => Ok(stored),
        _ => {
            let condition = fleet.status.as_ref().and_then(|status| status.condition(ConditionType::Blocked));
            if condition.is_none_or(|condition| !condition.has_reason(reason)) {
                planner.require_live()?;
            }
            blocked(
                "is gone, and with it the record of the import; make sure that no executor runs, delete the fleet and any StatefulSet of its name, and remove its finalizer",
            )
        }
    }
}
