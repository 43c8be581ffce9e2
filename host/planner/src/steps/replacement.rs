//! Finishes a disk replacement whose Pod has been marked, or abandons the replacement and keeps the disk.
//!
//! The Pod is deleted before the claim, and has a finalizer that keeps its name in use. So a member that recovers at
//! the last moment keeps its disk, and no successor can mount the old claim. After a crash, a replacement is resumed
//! only if its marker says that it is committed.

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
        planner.require_live(0)?;
        let Some(claim) = claim_to_delete(planner, pod, replacement_marker) else { return release(planner, pod) };
        let is_last_step = pod.is_terminating() && replacement_marker.committed;
        if is_last_step && claim.phase != ClaimPhase::Lost && !record_replacement(planner, pod, claim)? {
            return release(planner, pod);
        }
        return match next_step(planner, pod, replacement_marker, claim) {
            Some(action) => act(action),
            None => release(planner, pod),
        };
    }
    match observed.disowned_pods.iter().find(|pod| pod.replacement_marker.is_some()) {
        Some(pod) => release(planner, pod),
        None => Ok(()),
    }
}

/// Stores the replacement before it happens, so that no crash lets a second one follow within 24 hours.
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
        (true, false) if in_memory?.is_deleted => Some(Action::CommitReplacement {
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
            Some(Action::WithEvent {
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

fn release(planner: Planner<'_>, pod: &PodFacts) -> Flow {
    let name = &pod.version.name;
    match planner.state.scratch.refusals.get(&Target::ReplacementMarker(name.clone())) {
        Some(refusal) => stop(
            FleetReason::InfrastructureBlocked,
            format!("The API server refused to release the Pod {name}: {refusal}"),
        ),
        None => act(Action::RemoveReplacementMarker(pod.version.clone())),
    }
}
