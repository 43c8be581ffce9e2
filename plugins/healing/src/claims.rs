//! Repairs members whose claim is `Lost`, or has been deleted by a user.

use celld_sdk::healing::{Decision, Input, Member, Verdict};

use crate::{
    fleet::{self, STABLE_PERIOD, rfc3339},
    is_action,
};

/// Returns a decision to repair nothing while a repair could release the fleet's last volumes. Removing a Pod releases
/// its claim.
pub fn at_risk(input: &Input) -> Option<Decision> {
    let holds_deleted_claim = |member: &&Member| {
        fleet::is_claim_terminating(member)
            && member.pod.as_ref().is_some_and(|pod| pod.node.is_some() && !pod.force_deleted)
    };
    let deleted = input.members.iter().filter(holds_deleted_claim).count();
    let has_lost_claim = fleet::expected_members(input).any(fleet::is_claim_lost);
    let why = if deleted > 1 {
        "several members' claims are being deleted"
    } else if (deleted > 0 || has_lost_claim) && !fleet::expected_members(input).any(fleet::has_bound_claim) {
        "no member has a usable claim"
    } else if deleted > 0 && fleet::holds_disks(input) {
        "a claim is being deleted, and the fleet has the annotation celld.eric.dev/hold-disks"
    } else {
        return None;
    };
    Some(Decision::new(Verdict::Nothing, "DisksAtRisk", &format!("No member is repaired, because {why}")))
}

/// Gives a fresh disk to a member whose claim is lost or deleted, or says what the fresh disk waits for.
pub fn recover(input: &Input) -> Option<Decision> {
    let decisions: Vec<_> = fleet::expected_members(input).filter_map(|member| recover_member(input, member)).collect();
    decisions.iter().find(|decision| is_action(decision)).or(decisions.first()).cloned()
}

fn recover_member(input: &Input, member: &Member) -> Option<Decision> {
    let name = &member.name;
    let is_deleted = fleet::is_claim_terminating(member);
    let pod = fleet::active_pod(member);
    let state = if is_deleted {
        // Kubernetes itself removes a claim that no scheduled Pod uses.
        pod?.node.as_ref()?;
        "is being deleted"
    } else if fleet::is_claim_lost(member) {
        "is Lost"
    } else {
        return None;
    };
    let wait = |verdict, detail: &str| {
        let message = format!("The claim of member {name} {state}; {detail}");
        Some(Decision::new(verdict, "MemberDown", &message))
    };
    let keep = |why: &str| {
        wait(
            Verdict::Nothing,
            &format!("it stays, because {why}. {}", fleet::manual_replacement_hint(input, &member.name)),
        )
    };

    if fleet::holds_disks(input) {
        return keep("the fleet has the annotation celld.eric.dev/hold-disks");
    }
    if let Some(missing) = &input.extra.missing_prerequisite {
        return keep(missing);
    }
    let mut due = 0;
    if !is_deleted && fleet::expected_members(input).filter(|other| fleet::is_claim_lost(other)).count() > 1 {
        // Kubernetes binds a claim again if its volume returns, as during a restore.
        due = input.extra.observed_since.saturating_add(fleet::replacement_delay(input));
    }
    if pod.is_some_and(|pod| pod.ready) {
        let Some(ready_since) = fleet::others_ready_since(input, member) else {
            return keep("the member is Ready and another is not");
        };
        due = due.max(ready_since + STABLE_PERIOD);
    }
    if input.now < due {
        return wait(Verdict::WaitUntil(due), &format!("the member gets a fresh disk at {}", rfc3339(due)));
    }
    if pod.is_none() || !fleet::are_other_pods_decided(input, member) {
        let detail = "the member gets a fresh disk once the scheduler has decided on every member's Pod";
        return wait(Verdict::Nothing, &format!("{detail}{}", finalizer_hint(input).unwrap_or_default()));
    }
    Some(if is_deleted {
        let message = format!("Restarting member {name}: its claim is being deleted, so it returns on a fresh disk");
        Decision::new(Verdict::Restart(member.ordinal), "ClaimDeleted", &message)
    } else {
        let message = format!("Replacing member {name}: its volume no longer exists; it returns on a fresh disk");
        Decision::new(Verdict::ReplaceDisk(member.ordinal), "MemberDiskLost", &message)
    })
}

/// Returns a hint to remove another controller's finalizer from a force-deleted Pod. No new Pod can be created while
/// the finalizer keeps the old one, and only a user can remove the finalizer.
fn finalizer_hint(input: &Input) -> Option<String> {
    fleet::expected_members(input).find_map(|member| {
        let is_foreign = |name: &String| !name.starts_with(celld_sdk::api::GROUP);
        let pod = member.pod.as_ref().filter(|pod| pod.force_deleted && pod.finalizers.iter().any(is_foreign))?;
        Some(format!("; remove the finalizer {} from {}", pod.finalizers.join(", "), member.name))
    })
}
