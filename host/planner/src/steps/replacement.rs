//! Finishes a disk replacement whose Pod has been marked, or abandons the replacement and keeps the disk.
//!
//! The Pod is deleted before the claim, and has a finalizer that keeps its name in use. So a member that recovers at
//! the last moment keeps its disk, and no successor can mount the old claim. A replacement makes six writes:
//!
//! | | Write | If the operator restarts after this write |
//! |---|---|---|
//! | 1 | Mark the Pod, in `repair.rs` | The marker is removed. The member keeps its Pod and its disk |
//! | 2 | Delete the Pod, only if it is unchanged | The marker is removed. The member returns on its old disk |
//! | 3 | Commit the marker | The replacement continues |
//! | 4 | Store `status.disks.lastReplacement`, unless the claim is `Lost` | The replacement continues |
//! | 5 | Delete the claim | The marker is removed, as it would have been |
//! | 6 | Remove the marker | Nothing is left to do. The member returns on a fresh disk |
//!
//! Before each of the writes 2 to 5, the claim must be unchanged and the guard must still allow its deletion. Otherwise
//! the marker is removed, and the disk stays.

use celld_api::fleet::{DiskReplacement, EventReason, FleetReason};
use celld_events::Event;
use celld_model::{
    Action, Target, act,
    facts::{ClaimFacts, PodFacts, ReplacementMarker},
};
use celld_policy::healing;
use celld_sandbox::healing::ClaimPhase;

use crate::planner::{Flow, Planner, stop};

pub fn advance(planner: Planner<'_>) -> Flow {
    let observed = planner.observed;
    if let Some((pod, replacement_marker)) =
        observed.pods.iter().find_map(|pod| Some((pod, pod.replacement_marker.as_ref()?)))
    {
        planner.require_live()?;
        let Some(claim) = claim_to_delete(planner, pod, replacement_marker) else { return remove_marker(planner, pod) };
        let is_last_step = pod.is_terminating() && replacement_marker.committed;
        if is_last_step && claim.phase != ClaimPhase::Lost && !record_replacement(planner, pod, claim)? {
            return remove_marker(planner, pod);
        }
        return match next_step(planner, pod, replacement_marker, claim) {
            Some(action) => act(action),
            None => remove_marker(planner, pod),
        };
    }
    match observed.disowned_pods.iter().find(|pod| pod.replacement_marker.is_some()) {
        Some(pod) => remove_marker(planner, pod),
        None => Ok(()),
    }
}

/// Stores the replacement before the claim is deleted, so that the limit of one in 24 hours survives a restart of the
/// operator. Returns false if the API server has refused the status.
fn record_replacement(planner: Planner<'_>, pod: &PodFacts, claim: &ClaimFacts) -> Flow<bool> {
    planner.save_status(|status| {
        status.disks.get_or_insert_default().last_replacement = Some(DiskReplacement {
            member: pod.version.name.clone(),
            claim_uid: claim.version.uid.clone(),
            time: planner.observed.now.into(),
        });
    })
}

/// Returns the next action of the replacement, or `None` if the replacement must be abandoned.
fn next_step(
    planner: Planner<'_>,
    pod: &PodFacts,
    replacement_marker: &ReplacementMarker,
    claim: &ClaimFacts,
) -> Option<Action> {
    let state = planner.state;
    let version = pod.version.clone();
    let refused = [Target::Pod(version.name.clone()), Target::Claim(claim.version.name.clone())];
    if refused.iter().any(|target| state.scratch.refusals.contains_key(target)) {
        return None;
    }
    let in_memory = state.memory.replacement.as_ref().filter(|replacement| replacement.pod.uid == version.uid);
    match (pod.is_terminating(), replacement_marker.committed) {
        // Any change to the Pod since it was marked, such as turning Ready, ends the replacement.
        (false, false) if in_memory?.pod == version => Some(Action::DeletePod { pod: version, force: false }),
        (true, false) if in_memory?.is_pod_deleted => Some(Action::CommitReplacement {
            pod: version,
            replacement_marker: ReplacementMarker { committed: true, ..replacement_marker.clone() },
        }),
        (true, true) => {
            let message = match in_memory {
                Some(replacement) => replacement.message.clone(),
                None => format!("Replacing member {}: finishing a replacement that was interrupted", version.name),
            };
            let event = Event::warning(
                if claim.phase == ClaimPhase::Lost { EventReason::MemberDiskLost } else { EventReason::MemberReplaced },
                &message,
            );
            Some(Action::WithMessages {
                action: Box::new(Action::DeleteClaim(claim.version.clone())),
                event: Some(event),
                repair: Some(message),
            })
        }
        _ => None,
    }
}

/// Returns the claim that the marker names, if the claim is unchanged and the guard still allows its deletion.
fn claim_to_delete<'a>(
    planner: Planner<'a>,
    pod: &PodFacts,
    replacement_marker: &ReplacementMarker,
) -> Option<&'a ClaimFacts> {
    let Planner { state, observed, .. } = planner;
    let workload = planner.observed.workload()?;
    if replacement_marker.fleet_uid != planner.fleet.uid() {
        return None;
    }
    let ordinal = pod.ordinal(planner.fleet, workload)?;
    celld_guard::check_disk_removal(
        planner.fleet,
        &healing::facts(state, planner.results, workload, planner.options),
        ordinal.unsigned_abs(),
    )
    .ok()?;
    observed.claim(ordinal).filter(|claim| {
        claim.version.uid == replacement_marker.claim_uid
            && claim.version.resource_version == replacement_marker.claim_version
    })
}

/// Removes the marker from the Pod. This completes a replacement whose claim has been deleted, and abandons any other.
fn remove_marker(planner: Planner<'_>, pod: &PodFacts) -> Flow {
    let name = &pod.version.name;
    match planner.state.scratch.refusals.get(&Target::ReplacementMarker(name.clone())) {
        Some(refusal) => stop(
            FleetReason::InfrastructureBlocked,
            format!("The API server refused to release the Pod {name}: {refusal}"),
        ),
        None => act(Action::RemoveReplacementMarker(pod.version.clone())),
    }
}
