//! Expands a PersistentFleet's claims to `storage.sizeGiB`, and reports the progress.
//!
//! A StatefulSet's claim template cannot change. So a claim that is created later starts at the fleet's first size, and
//! is expanded like any other once it is bound.

use celld_api::fleet::{ConditionType, ExpansionReason, Layout};
use celld_model::{Action, FleetState, Observed, Target, act, facts::ClaimFacts};
use celld_sandbox::healing::ClaimPhase;

use crate::planner::{Flow, Planner};

/// The reason and the message of the condition `DisksExpanded`.
pub struct Expansion {
    pub reason: ExpansionReason,
    pub message: String,
}

pub fn run(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, .. } = planner;
    // A disk replacement is abandoned if its claim changes.
    let is_replacing_a_disk = observed.pods.iter().any(|pod| pod.replacement_marker.is_some());
    if is_replacing_a_disk {
        return Ok(());
    }
    let Some(claim) = bound_claims(observed).find(|claim| {
        needs_larger_request(observed, claim) && may_expand(observed, claim) && refusal(state, claim).is_none()
    }) else {
        return Ok(());
    };
    act(Action::ExpandClaim { claim: claim.version.clone(), size_gib: planner.fleet.spec.storage.size_gib })
}

/// Returns the progress, or `None` if no claim of this fleet has ever been too small.
pub fn progress(state: &FleetState) -> Option<Expansion> {
    let observed = &state.observed;
    let size = observed.fleet.spec.storage.size_gib;
    let is_too_small = |claim: &&ClaimFacts| claim.size.capacity.is_some_and(|bytes| bytes < wanted_bytes(observed));
    let small: Vec<_> = bound_claims(observed).filter(is_too_small).collect();
    let Some(first) = small.first() else {
        observed.fleet.status.as_ref()?.condition(ConditionType::DisksExpanded)?;
        return Some(Expansion {
            reason: ExpansionReason::Expanded,
            message: format!("Every disk has {size} GiB or more"),
        });
    };

    let total = bound_claims(observed).count();
    let report = |reason, detail: String| {
        let message = format!("{} of {total} disks have {size} GiB. {detail}", total - small.len());
        Some(Expansion { reason, message })
    };
    if let Some(claim) =
        small.iter().find(|claim| needs_larger_request(observed, claim) && !may_expand(observed, claim))
    {
        let class = claim.class.as_deref().unwrap_or_default();
        return report(
            ExpansionReason::ExpansionUnsupported,
            format!(
                "The StorageClass {class} does not allow expansion. Set its allowVolumeExpansion if its driver can expand volumes. Otherwise delete the fleet, create it again with the size or class that you need, and run `celld-operator rebind`"
            ),
        );
    }
    for claim in &small {
        let name = &claim.version.name;
        if let Some(refusal) = refusal(state, claim) {
            return report(
                ExpansionReason::ExpansionFailed,
                format!("The API server refused to expand {name}: {refusal}"),
            );
        }
        if let Some(error) = &claim.size.expansion_error {
            return report(
                ExpansionReason::ExpansionFailed,
                format!("The storage driver cannot expand {name}: {error}"),
            );
        }
    }
    let claim = small.iter().find(|claim| !claim.size.awaits_mount).unwrap_or(first);
    let name = &claim.version.name;
    let detail = if needs_larger_request(observed, claim) {
        format!("The claim {name} is expanded once the fleet is valid and not paused, and no disk is being replaced")
    } else if !claim.size.awaits_mount {
        format!("Waiting for the storage driver to expand {name}")
    } else if observed.pod_of(claim).is_some() {
        format!(
            "Waiting for the node to expand the file system of {name}. If the driver cannot do that while it is mounted, set maintenance.restartToken"
        )
    } else {
        format!("The file system of {name} is expanded when its member next starts")
    };
    report(ExpansionReason::Expanding, detail)
}

/// Returns the fleet's claims that Kubernetes can expand, including those that are kept after a scale-in.
fn bound_claims(observed: &Observed) -> impl Iterator<Item = &ClaimFacts> {
    let has_claims = observed.fleet.layout() == Layout::Persistent;
    let claims = observed.claims.iter().map(|claim| &**claim);
    claims.filter(move |claim| {
        has_claims && observed.owns(claim) && claim.phase == ClaimPhase::Bound && !claim.terminating
    })
}

fn refusal<'a>(state: &'a FleetState, claim: &ClaimFacts) -> Option<&'a String> {
    state.scratch.refusals.get(&Target::ClaimSize(claim.version.name.clone()))
}

fn wanted_bytes(observed: &Observed) -> i128 {
    i128::from(observed.fleet.spec.storage.size_gib) << 30
}

/// Returns true if neither the claim's request nor its volume has the size. A volume can be larger than its request.
fn needs_larger_request(observed: &Observed, claim: &ClaimFacts) -> bool {
    claim.size.requested.max(claim.size.capacity).is_some_and(|bytes| bytes < wanted_bytes(observed))
}

/// Returns false if the claim's class is known to forbid expansion. A claim that was kept from an earlier fleet can have
/// another class than this fleet, and the API server then decides.
fn may_expand(observed: &Observed, claim: &ClaimFacts) -> bool {
    claim.class != observed.fleet.spec.storage.storage_class_name
        || observed.storage_class.as_ref().is_none_or(|class| class.allows_expansion)
}
