//! Repairs that keep the member's disk.

use celld_sdk::{
    Timestamp,
    healing::{Decision, Input, Member, Verdict},
};

use crate::fleet::{self, MINUTE};

/// How long after its grace period a Pod's node is given up on.
const PATIENCE: Timestamp = 2 * MINUTE;

pub fn force_delete(input: &Input) -> Option<Decision> {
    let (member, _) = stuck(input).find(|(_, due)| input.now >= *due)?;
    let disk = match &member.claim {
        Some(claim) if claim.terminating => " on a fresh disk, as its claim is being deleted",
        Some(_) => " on its own disk",
        None => "",
    };
    let message =
        format!("Force-deleted Pod {}: its node has not confirmed termination; the member returns{disk}", member.name);
    Some(Decision::new(Verdict::ForceDelete(member.ordinal), "MemberForceDeleted", &message))
}

pub fn next_force_delete(input: &Input) -> Option<Timestamp> {
    stuck(input).map(|(_, due)| due).min()
}

/// A Pod that only a finalizer keeps is passed over: deleting it again would do nothing, and starve the other rules.
fn stuck(input: &Input) -> impl Iterator<Item = (&Member, Timestamp)> {
    input.members.iter().filter_map(|member| {
        let pod = member.pod.as_ref().filter(|pod| !pod.force_deleted)?;
        Some((member, pod.deletion_due? + PATIENCE + 1))
    })
}

/// A StatefulSet can wait for good on a broken Pod whose template has since been corrected.
pub fn leave_abandoned_revision(input: &Input) -> Option<Decision> {
    let rollout = &input.rollout;
    if !rollout.settled {
        return None;
    }
    let is_abandoned = |revision: &String| ![&rollout.current_revision, &rollout.update_revision].contains(&revision);
    let is_stuck = |member: &&Member| {
        !fleet::is_claim_deleted(member)
            && fleet::active_pod(member).is_some_and(|pod| !pod.ready && is_abandoned(&pod.revision))
    };
    let member = fleet::current(input).find(is_stuck)?;
    let message = format!("Restarting member {}: it is not Ready, and its template has been replaced", member.name);
    Some(Decision::new(Verdict::Restart(member.ordinal), "AbandonedRevision", &message))
}
