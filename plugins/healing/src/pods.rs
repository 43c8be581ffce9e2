//! Repairs that keep the member's disk.

use celld_sdk::{
    Timestamp,
    healing::{Decision, Input, Member, Verdict},
};

use crate::fleet::{self, MINUTE};

/// A terminating Pod is force-deleted this long after its grace period has ended.
const FORCE_DELETE_DELAY: Timestamp = 2 * MINUTE;

pub fn force_delete(input: &Input) -> Option<Decision> {
    let (member, _) = terminating_pods(input).find(|(_, due)| input.now >= *due)?;
    let disk = match &member.claim {
        Some(claim) if claim.terminating => " on a fresh disk, because its claim is being deleted",
        Some(_) => " on its own disk",
        None => "",
    };
    let message =
        format!("Force-deleted Pod {}: its node has not confirmed termination; the member returns{disk}", member.name);
    Some(Decision::new(Verdict::ForceDelete(member.ordinal), "MemberForceDeleted", &message))
}

/// Returns the earliest time at which a terminating Pod is due to be force-deleted.
pub fn next_force_delete(input: &Input) -> Option<Timestamp> {
    terminating_pods(input).map(|(_, due)| due).min()
}

/// Returns each member whose Pod is terminating, with the time at which to force-delete the Pod. A Pod that only a
/// finalizer keeps is skipped: deleting it again would do nothing, and would keep the other rules from running.
fn terminating_pods(input: &Input) -> impl Iterator<Item = (&Member, Timestamp)> {
    input.members.iter().filter_map(|member| {
        let pod = member.pod.as_ref().filter(|pod| !pod.force_deleted)?;
        Some((member, pod.deletion_due? + FORCE_DELETE_DELAY + 1))
    })
}

/// Restarts a member that is not Ready and whose revision is neither the current nor the update revision. A StatefulSet
/// can wait forever for a broken Pod whose template has since been corrected.
pub fn restart_abandoned_revision(input: &Input) -> Option<Decision> {
    let rollout = &input.rollout;
    if !rollout.settled {
        return None;
    }
    let is_abandoned = |revision: &String| ![&rollout.current_revision, &rollout.update_revision].contains(&revision);
    let is_stuck = |member: &&Member| {
        !fleet::is_claim_terminating(member)
            && fleet::active_pod(member).is_some_and(|pod| !pod.ready && is_abandoned(&pod.revision))
    };
    let member = fleet::expected_members(input).find(is_stuck)?;
    let message = format!("Restarting member {}: it is not Ready, and its template has been replaced", member.name);
    Some(Decision::new(Verdict::Restart(member.ordinal), "AbandonedRevision", &message))
}
