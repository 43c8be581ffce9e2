//! Checks everything that must be true before a preview gets its fleet, and then creates that fleet.

use celld_api::{
    CelldFleet, CelldStorageReservation,
    fleet::{ConditionType, FleetReason, Previews},
    names::{
        PREVIEW_FINALIZER, PREVIEW_FLEET_CREATED, PREVIEW_FLEET_PENDING, PREVIEW_PARENT_UID, PREVIEW_SEED_RESERVATION,
        PREVIEW_URL,
    },
    preview::{
        PreviewPhase::{Blocked, Pending},
        PreviewReason,
    },
};
use celld_manifest::path::is_within;
use celld_model::{act, reservation};
use celld_planner::reservation::sharing::{self, Sharing};
use celld_policy::{Finding, summarize_findings};

use super::{
    action::Action,
    child, lifetime,
    planner::{Flow, PhaseReport, Planner, blocked, stop},
    readiness,
};

pub fn run(planner: Planner<'_>) -> Flow<PhaseReport> {
    let Planner { state, preview, results, .. } = planner;
    let is_quota = |fault: &&Finding| fault.key.starts_with("celld.preview.quota.");
    let (seed_faults, faults): (Vec<_>, Vec<_>) =
        results.faults.iter().filter(|fault| !is_quota(fault)).partition(|fault| is_within(&fault.field, "spec.seed"));
    block_on_faults(PreviewReason::InvalidConfiguration, "", faults)?;
    block_on_faults(PreviewReason::InvalidSeed, "", seed_faults)?;
    let (parent, pool) = pool(planner)?;
    block_on_faults(
        PreviewReason::InvalidConfiguration,
        "The pool makes a fleet that is not valid: ",
        &results.child_faults,
    )?;
    let Some(derived) = child::derive(state) else {
        return blocked(PreviewReason::PreviewsDisabled, "The parent has no pool");
    };
    if state.own_child().is_none()
        && let Some(error) = results.errors.first()
    {
        return stop(Pending, PreviewReason::PolicyBlocked, format!("The preview gets no fleet yet, because {error}"));
    }
    reserve(planner, parent, pool, &derived)?;
    if !planner.has_finalizer() {
        let finalizers = preview.metadata.finalizers.iter().flatten().cloned();
        return act(Action::SetFinalizers(finalizers.chain([PREVIEW_FINALIZER.to_owned()]).collect()));
    }
    // With the webhook off, nothing has filled in `ttlSeconds`. It is stored so that a later policy cannot change it.
    if preview.spec.ttl_seconds.is_none() && state.refusal.is_none() {
        return act(Action::SetTtl(lifetime::default_ttl(state.policy())));
    }
    if let Some(fault) = seed_source_fault(planner) {
        // The source may be too new for the caches, or belong to another installation of the operator.
        planner.require_live()?;
        let is_starting = state.source.as_ref().is_some_and(|source| {
            source.status.as_ref().is_none_or(|status| status.conditions.is_empty())
                && state.source_ref().is_some_and(|pinned| pinned.uid == source.uid())
        });
        return stop(if is_starting { Pending } else { Blocked }, PreviewReason::SeedBlocked, fault);
    }
    let Some(child) = state.own_child() else {
        // A fleet that has run would have left a reservation behind.
        let was_never_created =
            preview.annotation(PREVIEW_FLEET_PENDING).is_some() && state.prefix_reservation().is_none();
        if state.has_begun_fleet_creation() && !was_never_created {
            return blocked(
                PreviewReason::FleetMissing,
                "The preview's fleet has been deleted, and is never made again; create another preview",
            );
        }
        block_on_faults(PreviewReason::QuotaExceeded, "", results.faults.iter().filter(is_quota))?;
        return create(planner, parent, pool, derived);
    };
    if preview.annotation(PREVIEW_FLEET_PENDING).is_some() {
        return act(Action::Annotate(vec![(PREVIEW_FLEET_PENDING, None)]));
    }
    add_missing_labels(planner, child)?;
    follow_pool(planner, child, &derived)?;
    readiness::report_fleet(planner, child, &derived)
}

/// Gives the preview's fleet the pool's current routing and egress rules. Neither restarts its member.
fn follow_pool(planner: Planner<'_>, child: &CelldFleet, derived: &CelldFleet) -> Flow {
    let must_update = if child::is_edited(child) {
        // An edit has been undone on a fleet whose spec an earlier operator did not record.
        child.spec == derived.spec
    } else {
        child.spec.routing != derived.spec.routing || child.spec.egress != derived.spec.egress
    };
    if !must_update || child.metadata.deletion_timestamp.is_some() {
        return Ok(());
    }
    let mut updated = child.clone();
    updated.spec.routing.clone_from(&derived.spec.routing);
    updated.spec.egress.clone_from(&derived.spec.egress);
    child::record_spec(&mut updated);
    planner.attempt(
        Action::UpdateChildNetwork(updated.into()),
        Blocked,
        PreviewReason::FleetUpdateRejected,
        "The preview's fleet runs, but cannot take the pool's new routing or egress",
    )
}

/// Gives a fleet that validation refuses the inherited labels that it lacks, since a rule may require them. A valid fleet
/// keeps its labels, because a new label could bind it to other plugins and restart it.
fn add_missing_labels(planner: Planner<'_>, child: &CelldFleet) -> Flow {
    let blocked = child.status.as_ref().and_then(|status| status.condition(ConditionType::Blocked));
    if !blocked.is_some_and(|blocked| blocked.has_reason(FleetReason::InvalidConfiguration)) {
        return Ok(());
    }
    let mut missing = child::inherited_labels(planner.state);
    missing.retain(|key, _| !child.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(key)));
    if missing.is_empty() { Ok(()) } else { act(Action::LabelChild(missing)) }
}

fn block_on_faults<'a>(reason: PreviewReason, lead: &str, faults: impl IntoIterator<Item = &'a Finding>) -> Flow {
    match summarize_findings(faults) {
        Some(faults) => blocked(reason, format!("{lead}{faults}")),
        None => Ok(()),
    }
}

fn pool(planner: Planner<'_>) -> Flow<(&CelldFleet, &Previews)> {
    let name = &planner.preview.spec.fleet_ref.name;
    let Some(parent) = &planner.state.related.parent else {
        return blocked(
            PreviewReason::PoolMissing,
            format!("There is no fleet {name} in this namespace; create it, or create a preview of another"),
        );
    };
    if parent.metadata.deletion_timestamp.is_some() {
        return blocked(
            PreviewReason::PoolUnavailable,
            format!("The fleet {name} is being deleted; create a preview of another"),
        );
    }
    if planner.preview.annotation(PREVIEW_PARENT_UID).is_some_and(|uid| uid != parent.uid()) {
        return blocked(
            PreviewReason::PoolIdentityChanged,
            format!("The fleet {name} is not the one that this preview came from; create another preview"),
        );
    }
    let Some(pool) = &parent.spec.previews else {
        return blocked(
            PreviewReason::PreviewsDisabled,
            format!("The fleet {name} has no pool; give it spec.previews"),
        );
    };
    if pool.storage.store().location(parent.namespace()).overlaps(&parent.location()) {
        return blocked(
            PreviewReason::StoragePoolConflict,
            format!("The pool of {name} names that fleet's own bucket; use a pool with a bucket or a prefix to itself"),
        );
    }
    Ok((parent, pool))
}

/// Reserves the pool's bucket. A pool's storage cannot change, so comparing its owner's UID is as good as comparing its hash.
fn reserve(planner: Planner<'_>, parent: &CelldFleet, pool: &Previews, derived: &CelldFleet) -> Flow {
    let bucket = &pool.storage.bucket;
    let known = &planner.state.bucket_reservations;
    let put = |write: CelldStorageReservation| {
        let action = Action::PutReservation(write.into());
        planner.attempt(action, Blocked, PreviewReason::StoragePoolConflict, "The pool's bucket cannot be reserved")
    };
    match planner.state.pool_reservation() {
        Some(stored) if celld_planner::reservation::is_pool_of(derived, stored) => {
            sharing::clear_pending(stored, known).map_or(Ok(()), put)
        }
        Some(stored) => {
            let name = stored.metadata.name.as_deref().unwrap_or_default();
            let owner = format!(
                "{}/{} with UID {}",
                stored.spec.fleet_namespace, stored.spec.fleet_name, stored.spec.fleet_uid
            );
            let is_earlier_pool = stored.spec.owner_kind.is_some()
                && stored.spec.fleet_namespace == parent.namespace()
                && stored.spec.fleet_name == parent.name();
            let remedy = if is_earlier_pool {
                format!("run `celld-operator rebind {} -n {}`", parent.name(), parent.namespace())
            } else {
                "use a pool with another bucket".to_owned()
            };
            blocked(
                PreviewReason::StoragePoolConflict,
                format!(
                    "The reservation {name} holds the bucket {bucket} for {owner}, and not for this pool; {remedy}"
                ),
            )
        }
        None => {
            planner.require_live()?;
            if let Some(owner) = &planner.state.bucket_user {
                let owner = format!("{}/{}", owner.namespace(), owner.name());
                return blocked(
                    PreviewReason::StoragePoolConflict,
                    format!("The fleet {owner} runs on the bucket {bucket}; use a pool with another bucket"),
                );
            }
            // A preview that already runs on the pool's storage shows that the reservation was made, and then deleted.
            let is_in_use = planner.state.own_child().is_some_and(|child| {
                celld_planner::reservation::has_been_held(child) && child.location() == derived.location()
            });
            let sharing =
                if is_in_use { Sharing::AlreadyInUse } else { Sharing::NeedsConsent(&planner.results.consent) };
            match sharing::next_write(celld_planner::reservation::for_pool(parent, pool), known, sharing) {
                Ok(write) => put(write),
                Err(error) => blocked(
                    PreviewReason::StoragePoolConflict,
                    format!("{} cannot be reserved for the pool: {error}", pool.storage.store().url()),
                ),
            }
        }
    }
}

/// Returns the reason why the preview may not be seeded from its source, if there is one.
fn seed_source_fault(planner: Planner<'_>) -> Option<String> {
    let state = planner.state;
    let alias = &planner.preview.spec.seed.as_ref()?.source;
    let Some(pinned) = state.source_ref() else {
        return Some(format!("The pool has no source {alias} under seeding.sources; create a preview that names one"));
    };
    if state.own_child().is_some()
        || state.has_begun_fleet_creation() && planner.preview.annotation(PREVIEW_FLEET_PENDING).is_none()
    {
        return None;
    }
    let source_fault = |fault: &str| Some(format!("The source {}/{} {fault}", pinned.namespace, pinned.name));
    let source = state
        .source
        .as_ref()
        .filter(|source| source.uid() == pinned.uid && source.metadata.deletion_timestamp.is_none());
    let Some(source) = source else {
        return source_fault(&format!(
            "with UID {} has been deleted or is being deleted; use another source",
            pinned.uid
        ));
    };
    if let Some(faults) = summarize_findings(&planner.results.source_faults) {
        return source_fault(&format!("is not valid: {faults}"));
    }
    let own_name = reservation::name_for(source);
    let has_own_reservation = state
        .reservations
        .get(&own_name)
        .is_some_and(|stored| celld_planner::reservation::verify(source, stored).is_ok());
    let is_in_its_pool = reservation::pool_name_for(source).is_none_or(|name| {
        state.reservations.get(&name).is_some_and(|stored| celld_planner::reservation::is_pool_of(source, stored))
    });
    let is_reserved = has_own_reservation && is_in_its_pool;
    if is_reserved { None } else { source_fault("does not hold its storage; see that fleet's status") }
}

fn create(planner: Planner<'_>, parent: &CelldFleet, pool: &Previews, mut derived: CelldFleet) -> Flow<PhaseReport> {
    child::record_spec(&mut derived);
    let state = planner.state;
    let attempt = |action| {
        planner.attempt(action, Blocked, PreviewReason::FleetCreationRejected, "The preview's fleet cannot be created")
    };
    planner.require_live()?;
    if state.has_begun_fleet_creation() && state.refusal.as_ref().is_some_and(|refusal| refusal.is_definite) {
        return act(Action::Annotate(
            [PREVIEW_FLEET_CREATED, PREVIEW_FLEET_PENDING, PREVIEW_SEED_RESERVATION].map(|key| (key, None)).into(),
        ));
    }
    if state.has_begun_fleet_creation() {
        return attempt(Action::Create(derived.into()));
    }
    // A dry run comes first, because setting the annotations and removing them after a refusal would trigger one
    // reconcile after another.
    if !state.passed_dry_run || state.refusal.is_some() {
        return attempt(Action::DryRunCreate(derived.into()));
    }
    act(Action::Annotate(vec![
        (PREVIEW_FLEET_CREATED, Some("true".to_owned())),
        (PREVIEW_FLEET_PENDING, Some("true".to_owned())),
        (PREVIEW_PARENT_UID, Some(parent.uid().to_owned())),
        (PREVIEW_URL, Some(child::url(planner.preview, pool))),
        (PREVIEW_SEED_RESERVATION, planner.preview.spec.seed.as_ref().map(|_| reservation::name_for(&derived))),
    ]))
}
