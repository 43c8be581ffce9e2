//! Makes sure that the bucket is this fleet's before any member can write to it.

use celld_api::{
    CelldStorageReservation, Quantity,
    fleet::{DiskState, FleetReason, Layout},
};
use celld_model::{Action, Target, act, facts::Child, reservation::is_store_name};

use super::children;
use crate::{
    merge::merge,
    planner::{Flow, Planner, stop},
    reservation::{
        self, Conflict,
        sharing::{self, Sharing, SharingError},
    },
};

pub fn reserve(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, fleet, .. } = planner;
    let name = reservation::name_for(fleet);
    let scope = fleet.spec.storage.url();

    if let Some(refusal) = state.scratch.refusals.get(&Target::Reservation) {
        return stop(
            FleetReason::InfrastructureBlocked,
            format!("The API server refused the reservation {name}: {refusal}"),
        );
    }
    let Some(stored) = &observed.reservation else { return create(planner) };
    match reservation::verify(fleet, stored) {
        Err(conflict) => {
            stop(FleetReason::StorageScopeConflict, format!("{scope} is held by the reservation {name}: {conflict}"))
        }
        // `restore` has already stored the first values.
        Ok(_) => Ok(()),
    }
}

/// Stores the fleet's first values beside the reservation's hash, if an earlier operator has not.
fn record_first_values(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, fleet, .. } = planner;
    let Some(stored) = observed.own_reservation() else { return Ok(()) };
    if state.scratch.refusals.contains_key(&Target::Reservation) {
        return Ok(());
    }
    let mut verified = reservation::verify(fleet, stored);
    // If `sizeGiB` rose before the first size was recorded, the claim template still has the first size.
    if let Err(Conflict::FirstValuesUnknown(_)) = verified
        && let Some(size_gib) = observed.workload().and_then(claim_template_gib)
    {
        let mut before_growth = fleet.clone();
        before_growth.spec.storage.size_gib = size_gib;
        verified = reservation::verify(&before_growth, stored);
    }
    match verified {
        Ok(missing) if !missing.is_empty() => {
            act(Action::AnnotateReservation(missing.into_iter().map(|(key, value)| (key, Some(value))).collect()))
        }
        _ => Ok(()),
    }
}

fn claim_template_gib(workload: &Child) -> Option<i32> {
    let spec = workload.spec.read();
    let size: Quantity =
        spec["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"].as_str()?.parse().ok()?;
    (size.units() >> 30).try_into().ok()
}

/// Keeps the placeholders of a fleet and its pool. Creates a deleted reservation again for the fleet that had it. Records
/// the fleet's first values. All of this happens even while the fleet is paused or not valid.
pub fn restore(planner: Planner<'_>) -> Flow {
    let known = &planner.observed.bucket_reservations;
    let write = sharing::missing_placeholder(planner.fleet, known)
        .or_else(|| sharing::clear_pending(planner.observed.own_reservation()?, known));
    if let Some(write) = write
        && !planner.state.scratch.refusals.contains_key(&Target::Reservation)
    {
        return act(Action::PutReservation(Box::new(write)));
    }
    let is_lost = planner.observed.reservation.is_none() && reservation::has_been_held(planner.fleet);
    // A seed's reservation holds the record of its import, and cannot be made again.
    if is_lost && planner.observed.denied.is_none() && planner.fleet.spec.storage.initialization.is_none() {
        check_pool(planner)?;
        reserve(planner)?;
    }
    record_first_values(planner)
}

/// Creates the fleet's reservation. A reservation outlives its fleet, so a live read comes first. The exception is a deleted
/// fleet in a namespace that has lost its Role and cannot be read: it still needs a reservation to cancel its seed.
pub fn create<T>(planner: Planner<'_>) -> Flow<T> {
    let Planner { observed, fleet, .. } = planner;
    if observed.denied.is_none() || fleet.metadata.deletion_timestamp.is_none() {
        planner.require_live_with_claims(fleet.spec.replicas)?;
    }
    let Some(others) = &observed.bucket_users else { return act(Action::ReadBucketUsers) };
    if let Some(owner) = others.iter().find(|other| reservation::has_priority(other, fleet)) {
        return stop(
            FleetReason::StorageScopeConflict,
            format!(
                "{} has no reservation, but the fleet {}/{} runs on it; create this fleet with another bucket or prefix",
                fleet.spec.storage.url(),
                owner.namespace(),
                owner.name()
            ),
        );
    }
    let write = match next_write(planner) {
        Ok(write) => write,
        Err(error) => {
            let message = format!("{} cannot be reserved for this fleet: {error}", fleet.spec.storage.url());
            return stop(FleetReason::StorageScopeConflict, message);
        }
    };
    if !reservation::has_been_held(fleet) {
        dry_run_objects(planner)?;
    }
    act(Action::PutReservation(Box::new(write)))
}

/// Returns the next object to write on the way to the fleet's reservation.
fn next_write(planner: Planner<'_>) -> Result<CelldStorageReservation, SharingError> {
    let Planner { observed, fleet, results, .. } = planner;
    let wanted = reservation::new(fleet);
    let held = fleet.status.as_ref().and_then(|status| status.reservation.as_ref());
    // An earlier operator's CRD drops the fields that name the store. The fleet must not start on what is left of its spec.
    if let Some(held) = held.filter(|held| is_store_name(held) && wanted.metadata.name.as_ref() != Some(held)) {
        return Err(SharingError::FieldsLost(held.clone()));
    }
    // The reservation of a preview's pool already keeps everyone else away from the preview's prefix.
    if fleet.spec.storage.preview_fleet_ref.is_some() {
        return Ok(sharing::replacing_placeholder(wanted, &observed.bucket_reservations));
    }
    let sharing = if held.is_some() { Sharing::AlreadyInUse } else { Sharing::NeedsConsent(&results.consent) };
    sharing::next_write(wanted, &observed.bucket_reservations, sharing)
}

/// Creates each missing object in a dry run. A fleet whose objects the API server refuses can never run, so it must not
/// reserve a bucket.
fn dry_run_objects(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, .. } = planner;
    let objects = planner.results.rendered.iter().flat_map(|rendered| &rendered.objects);
    for (part, object) in objects.filter(|(part, _)| !part.is_routing()) {
        let is_served = !observed.unavailable.contains_key(&part.kind(planner.fleet));
        if is_served && !observed.children.contains_key(part) && !state.scratch.accepted.contains(part) {
            children::check_refusal(planner, *part)?;
            return act(Action::DryRunCreate(*part, Box::new(merge(*part, object, None))));
        }
    }
    Ok(())
}

/// Stores, before any member can start, that the fleet runs on its bucket and whether its disks are new.
pub fn record_before_start(planner: Planner<'_>) -> Flow {
    let Planner { observed, fleet, .. } = planner;
    // If this is refused, the fleet still starts. Without the record, its disks are only kept for longer.
    planner.save_status(|status| {
        status.reservation = Some(reservation::name_for(fleet));
        if fleet.layout() == Layout::Persistent {
            // After a rescue the claims are gone, and the new ones are bound to the old volumes.
            let was_used = status.disks.as_ref().is_some_and(|disks| disks.state != DiskState::Unused);
            let is_new = !was_used && observed.claims.is_empty() && observed.pods.is_empty();
            status.disks.get_or_insert_default().state = if is_new { DiskState::Unused } else { DiskState::InUse };
        }
    })?;
    Ok(())
}

pub fn check_pool(planner: Planner<'_>) -> Flow {
    let Planner { observed, fleet, .. } = planner;
    let Some(pool) = &fleet.spec.storage.preview_fleet_ref else { return Ok(()) };
    match &observed.pool_reservation {
        Some(stored) if reservation::is_pool_of(fleet, stored) => return Ok(()),
        Some(_) => {}
        // The pool's reservation is created just before the pool's first fleet, so the cache may not show it yet.
        None => planner.require_live()?,
    }
    let bucket = &fleet.spec.storage.bucket;
    stop(
        FleetReason::StorageScopeConflict,
        format!(
            "The bucket {bucket} is not reserved for the previews of {} with UID {}; only that pool can give out a prefix",
            pool.name, pool.uid
        ),
    )
}

/// Returns true if the bucket is known to be reserved for another fleet or pool.
pub fn is_taken(planner: Planner<'_>) -> bool {
    let verified = planner.observed.reservation.as_ref().map(|stored| reservation::verify(planner.fleet, stored));
    matches!(verified, Some(Err(Conflict::Taken(_) | Conflict::EarlierFleet { .. })))
}
