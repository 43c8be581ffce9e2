//! Makes sure that the bucket is this fleet's before any member can write to it.

use celld_api::names::{RESERVED_TUNING, SEED_GATE};

use super::{Flow, Pass, act, stop};
use crate::{Action, Subject, outcome::Reason, reservation};

pub fn reserve(pass: Pass<'_>) -> Flow {
    let Pass { snapshot, fleet, .. } = pass;
    let (name, scope) = (reservation::name_for(fleet), fleet.spec.storage.url());
    if let Some(pool) = &fleet.spec.storage.preview_fleet_ref
        && !snapshot.pool_reservation.as_ref().is_some_and(|stored| reservation::is_pool_of(fleet, stored))
    {
        let bucket = &fleet.spec.storage.bucket;
        return stop(
            Reason::StorageScopeConflict,
            format!(
                "The bucket {bucket} is not reserved for the previews of {} with UID {}; only that pool can give out a prefix",
                pool.name, pool.uid
            ),
        );
    }
    if let Some(refusal) = snapshot.refusals.get(&Subject::Reservation) {
        return stop(
            Reason::InfrastructureBlocked,
            format!("The API server refused the reservation {name}: {refusal}"),
        );
    }
    let Some(stored) = &snapshot.reservation else {
        // A reservation is for good, so it is never made on the word of a cache.
        pass.require_live(fleet.spec.replicas)?;
        return act(Action::Reserve(Box::new(reservation::new(fleet))));
    };
    match reservation::verify(fleet, stored) {
        Err(conflict) => {
            return stop(
                Reason::StorageScopeConflict,
                format!("{scope} is held by the reservation {name}: {conflict}"),
            );
        }
        Ok(Some(tuning)) => return act(Action::Annotate(vec![(RESERVED_TUNING, Some(tuning))])),
        Ok(None) => {}
    }
    if !awaits_seed(pass) {
        return Ok(());
    }
    stop(
        Reason::SeedInitializing,
        format!("No member starts until the import recorded in the reservation {name} is complete"),
    )
}

/// Whether the bucket is known to be someone else's.
pub fn is_taken(pass: Pass<'_>) -> bool {
    let verdict = pass.snapshot.reservation.as_ref().map(|stored| reservation::verify(pass.fleet, stored));
    matches!(verdict, Some(Err(reservation::Conflict::Taken(_))))
}

/// Whether the fleet has a startup gate that is not open.
pub fn awaits_seed(pass: Pass<'_>) -> bool {
    let Some(seed) = &pass.fleet.spec.storage.initialization else { return false };
    let gate = pass.snapshot.own_reservation().and_then(|stored| reservation::annotation(stored, SEED_GATE));
    let receipt = gate.and_then(|gate| gate.strip_prefix(&format!("ready:{}:", seed.target.preview_uid)));
    !receipt.is_some_and(|digest| digest.len() == 64 && digest.bytes().all(|b| b.is_ascii_hexdigit()))
}
