//! Takes a disk replacement from its hold to its end, or gives it up and keeps the disk.
//!
//! The Pod goes first, with a finalizer that holds its name. So a member that recovers at the last moment keeps its
//! disk, and no successor can mount the old claim. Only a hold that is marked committed is resumed after a crash.

use celld_api::fleet::DiskReplacement;
use celld_sandbox::healing::ClaimPhase;

use super::{Flow, Pass, act, stop};
use crate::{
    Action, Event, Subject,
    facts::{ClaimFacts, Hold, PodFacts},
    guard, healing,
    outcome::Reason,
};

pub fn advance(pass: Pass<'_>) -> Flow {
    let snapshot = pass.snapshot;
    if let Some((pod, hold)) = snapshot.pods.iter().find_map(|pod| Some((pod, pod.hold.as_ref()?))) {
        pass.require_live(0)?;
        let Some(claim) = doomed_claim(pass, pod, hold) else { return release(pass, pod) };
        let is_last_step = pod.is_terminating() && hold.committed;
        if is_last_step && claim.phase != ClaimPhase::Lost && !record_replacement(pass, pod, claim)? {
            return release(pass, pod);
        }
        return next_step(pass, pod, hold, claim).map_or_else(|| release(pass, pod), act);
    }
    snapshot.disowned_pods.iter().find(|pod| pod.hold.is_some()).map_or(Ok(()), |pod| release(pass, pod))
}

/// Stores the replacement before it happens, so that no crash lets a second one follow within 24 hours.
fn record_replacement(pass: Pass<'_>, pod: &PodFacts, claim: &ClaimFacts) -> Flow<bool> {
    pass.save_status(|status| {
        status.disks.get_or_insert_default().last_replacement = Some(DiskReplacement {
            member: pod.version.name.clone(),
            claim_uid: claim.version.uid.clone(),
            time: format!("{:.0}", pass.snapshot.now),
        });
    })
}

fn next_step(pass: Pass<'_>, pod: &PodFacts, hold: &Hold, claim: &ClaimFacts) -> Option<Action> {
    let (snapshot, version) = (pass.snapshot, pod.version.clone());
    let refused = [Subject::Pod(version.name.clone()), Subject::Claim(claim.version.name.clone())];
    if refused.iter().any(|subject| snapshot.refusals.contains_key(subject)) {
        return None;
    }
    let own = snapshot.replacement.as_ref().filter(|replacement| replacement.pod.uid == version.uid);
    match (pod.is_terminating(), hold.committed) {
        // Any change to the Pod since the hold, such as turning Ready, ends the replacement.
        (false, false) if own?.pod == version => Some(Action::DeletePod { pod: version, force: false }),
        (true, false) if own?.is_deleted => {
            Some(Action::Commit { pod: version, hold: Hold { committed: true, ..hold.clone() } })
        }
        (true, true) => {
            let resumed = || format!("Replacing member {}: finishing a replacement that was interrupted", version.name);
            let message = own.map_or_else(resumed, |replacement| replacement.message.clone());
            let event = Event::warning(
                if claim.phase == ClaimPhase::Lost { "MemberDiskLost" } else { "MemberReplaced" },
                &message,
            );
            Some(Action::Noted {
                action: Box::new(Action::DeleteClaim(claim.version.clone())),
                event: Some(event),
                repair: Some(message),
            })
        }
        _ => None,
    }
}

/// The claim that the hold names, if it is unchanged and the guard would still let it go.
fn doomed_claim<'a>(pass: Pass<'a>, pod: &PodFacts, hold: &Hold) -> Option<&'a ClaimFacts> {
    let (snapshot, workload) = (pass.snapshot, pass.snapshot.workload()?);
    let ordinal = pod.ordinal(pass.fleet, workload).filter(|_| hold.fleet_uid == pass.fleet.uid())?;
    guard::check_disk_removal(
        pass.fleet,
        &healing::facts(snapshot, pass.advice, workload, pass.options),
        ordinal.unsigned_abs(),
    )
    .ok()?;
    snapshot
        .claim(ordinal)
        .filter(|claim| claim.version.uid == hold.claim_uid && claim.version.resource_version == hold.claim_version)
}

fn release(pass: Pass<'_>, pod: &PodFacts) -> Flow {
    let name = &pod.version.name;
    match pass.snapshot.refusals.get(&Subject::Release(name.clone())) {
        Some(refusal) => {
            stop(Reason::InfrastructureBlocked, format!("The API server refused to release the Pod {name}: {refusal}"))
        }
        None => act(Action::Release(pod.version.clone())),
    }
}
