//! Makes sure that the bucket is this fleet's before any member can write to it.

use celld_api::names::RESERVED_TUNING;

use super::{Flow, Pass, act, seed, stop};
use crate::{Action, Subject, outcome::Reason, reservation};

pub fn reserve(pass: Pass<'_>) -> Flow {
    let Pass { snapshot, fleet, .. } = pass;
    let (name, scope) = (reservation::name_for(fleet), fleet.spec.storage.url());
    check_pool(pass)?;
    if fleet.spec.storage.initialization.is_some() {
        return seed::open_gate(pass);
    }
    if let Some(refusal) = snapshot.refusals.get(&Subject::Reservation) {
        return stop(
            Reason::InfrastructureBlocked,
            format!("The API server refused the reservation {name}: {refusal}"),
        );
    }
    let Some(stored) = &snapshot.reservation else { return create(pass) };
    match reservation::verify(fleet, stored) {
        Err(conflict) => {
            stop(Reason::StorageScopeConflict, format!("{scope} is held by the reservation {name}: {conflict}"))
        }
        Ok(Some(tuning)) => act(Action::Annotate(vec![(RESERVED_TUNING, Some(tuning))])),
        Ok(None) => Ok(()),
    }
}

/// A reservation is for good, so it is never made on the word of a cache. A seed's is made to be canceled, even in a
/// namespace that has lost its Role and cannot be read.
pub fn create<T>(pass: Pass<'_>) -> Flow<T> {
    if pass.snapshot.denied.is_none() || pass.fleet.metadata.deletion_timestamp.is_none() {
        pass.require_live(pass.fleet.spec.replicas)?;
    }
    act(Action::Reserve(Box::new(reservation::new(pass.fleet))))
}

pub fn check_pool(pass: Pass<'_>) -> Flow {
    let Pass { snapshot, fleet, .. } = pass;
    let Some(pool) = &fleet.spec.storage.preview_fleet_ref else { return Ok(()) };
    match &snapshot.pool_reservation {
        Some(stored) if reservation::is_pool_of(fleet, stored) => return Ok(()),
        Some(_) => {}
        // It is made a moment before the pool's first fleet.
        None => pass.require_live(0)?,
    }
    let bucket = &fleet.spec.storage.bucket;
    stop(
        Reason::StorageScopeConflict,
        format!(
            "The bucket {bucket} is not reserved for the previews of {} with UID {}; only that pool can give out a prefix",
            pool.name, pool.uid
        ),
    )
}

/// Whether the bucket is known to be someone else's.
pub fn is_taken(pass: Pass<'_>) -> bool {
    let verdict = pass.snapshot.reservation.as_ref().map(|stored| reservation::verify(pass.fleet, stored));
    matches!(verdict, Some(Err(reservation::Conflict::Taken(_))))
}
