//! Takes a disk replacement from its hold to its end, or gives it up and keeps the disk.
//!
//! The Pod goes first, with a finalizer that holds its name. So a member that recovers at the last moment keeps its
//! disk, and no successor can mount the old claim. Only a hold that is marked committed is resumed after a crash.

use celld_api::fleet::DiskReplacement;
use celld_sandbox::healing::ClaimPhase;

use super::{Flow, Planner, act, stop};
use crate::{
    Action, Event, Target,
    facts::{ClaimFacts, PodFacts, ReplacementMarker},
    guard, healing,
    outcome::Reason,
};

pub fn advance(planner: Planner<'_>) -> Flow {
    let snapshot = planner.snapshot;
    if let Some((pod, replacement_marker)) =
        snapshot.pods.iter().find_map(|pod| Some((pod, pod.replacement_marker.as_ref()?)))
    {
        planner.require_live(0)?;
        let Some(claim) = claim_to_delete(planner, pod, replacement_marker) else { return release(planner, pod) };
        let is_last_step = pod.is_terminating() && replacement_marker.committed;
        if is_last_step && claim.phase != ClaimPhase::Lost && !record_replacement(planner, pod, claim)? {
            return release(planner, pod);
        }
        return next_step(planner, pod, replacement_marker, claim).map_or_else(|| release(planner, pod), act);
    }
    snapshot
        .disowned_pods
        .iter()
        .find(|pod| pod.replacement_marker.is_some())
        .map_or(Ok(()), |pod| release(planner, pod))
}

/// Stores the replacement before it happens, so that no crash lets a second one follow within 24 hours.
fn record_replacement(planner: Planner<'_>, pod: &PodFacts, claim: &ClaimFacts) -> Flow<bool> {
    planner.save_status(|status| {
        status.disks.get_or_insert_default().last_replacement = Some(DiskReplacement {
            member: pod.version.name.clone(),
            claim_uid: claim.version.uid.clone(),
            time: format!("{:.0}", planner.snapshot.now),
        });
    })
}

fn next_step(
    planner: Planner<'_>,
    pod: &PodFacts,
    replacement_marker: &ReplacementMarker,
    claim: &ClaimFacts,
) -> Option<Action> {
    let (snapshot, version) = (planner.snapshot, pod.version.clone());
    let refused = [Target::Pod(version.name.clone()), Target::Claim(claim.version.name.clone())];
    if refused.iter().any(|target| snapshot.refusals.contains_key(target)) {
        return None;
    }
    let own = snapshot.replacement.as_ref().filter(|replacement| replacement.pod.uid == version.uid);
    match (pod.is_terminating(), replacement_marker.committed) {
        // Any change to the Pod since the hold, such as turning Ready, ends the replacement.
        (false, false) if own?.pod == version => Some(Action::DeletePod { pod: version, force: false }),
        (true, false) if own?.is_deleted => Some(Action::CommitReplacement {
            pod: version,
            replacement_marker: ReplacementMarker { committed: true, ..replacement_marker.clone() },
        }),
        (true, true) => {
            let resumed = || format!("Replacing member {}: finishing a replacement that was interrupted", version.name);
            let message = own.map_or_else(resumed, |replacement| replacement.message.clone());
            let event = Event::warning(
                if claim.phase == ClaimPhase::Lost { "MemberDiskLost" } else { "MemberReplaced" },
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

/// The claim that the hold names, if it is unchanged and the guard would still let it go.
fn claim_to_delete<'a>(
    planner: Planner<'a>,
    pod: &PodFacts,
    replacement_marker: &ReplacementMarker,
) -> Option<&'a ClaimFacts> {
    let (snapshot, workload) = (planner.snapshot, planner.snapshot.workload()?);
    let ordinal =
        pod.ordinal(planner.fleet, workload).filter(|_| replacement_marker.fleet_uid == planner.fleet.uid())?;
    guard::check_disk_removal(
        planner.fleet,
        &healing::facts(snapshot, planner.results, workload, planner.options),
        ordinal.unsigned_abs(),
    )
    .ok()?;
    snapshot.claim(ordinal).filter(|claim| {
        claim.version.uid == replacement_marker.claim_uid
            && claim.version.resource_version == replacement_marker.claim_version
    })
}

fn release(planner: Planner<'_>, pod: &PodFacts) -> Flow {
    let name = &pod.version.name;
    match planner.snapshot.refusals.get(&Target::ReplacementMarker(name.clone())) {
        Some(refusal) => {
            stop(Reason::InfrastructureBlocked, format!("The API server refused to release the Pod {name}: {refusal}"))
        }
        None => act(Action::RemoveReplacementMarker(pod.version.clone())),
    }
}
