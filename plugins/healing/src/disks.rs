//! When a member gets a fresh disk, and each case in which it keeps its own.

use celld_sdk::{
    Timestamp,
    api::{fleet::Layout, names::HOLD_DISKS},
    healing::{Cause, ClaimPhase, Decision, Input, Member, Pod, Verdict},
};

use crate::{
    Builtin,
    fleet::{self, MINUTE, rfc3339},
    is_action,
};

/// After so long with the others Ready, no write depends on the one disk alone.
const STABLE: Timestamp = 5 * MINUTE;
/// A new disk would not help a container that waits for one of these.
const NOT_THE_DISK: [&str; 5] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"];

/// Members whose disk is gone already, or has been given up by a person. There is nothing to wait for.
pub fn recover_claims(input: &Input) -> Option<Decision> {
    let decisions: Vec<_> = fleet::current(input).filter_map(|member| recover_claim(input, member)).collect();
    decisions.iter().find(|decision| is_action(decision)).or(decisions.first()).cloned()
}

fn recover_claim(input: &Input, member: &Member) -> Option<Decision> {
    let (claim, name) = (member.claim.as_ref()?, &member.name);
    let pod = fleet::standing(member).filter(|_| fleet::allows_fresh_disk(input, member));
    if claim.terminating {
        let message = format!("Restarting member {name}: its claim is being deleted, so it returns on a fresh disk");
        return pod?.node.as_ref().map(|_| Decision::new(Verdict::Restart(member.ordinal), "ClaimDeleted", &message));
    }
    (claim.phase == ClaimPhase::Lost).then(|| {
        if pod.is_some() {
            let message = format!("Replacing member {name}: its volume no longer exists; it returns on a fresh disk");
            Decision::new(Verdict::ReplaceDisk(member.ordinal), "MemberDiskLost", &message)
        } else {
            let detail = "its volume is lost, and it is replaced once the scheduler has decided on every member's Pod";
            wait(member, None, &format!("{detail}{}", held_pod(input).unwrap_or_default()))
        }
    })
}

/// No Pod can follow one that a finalizer keeps, and only a person can end that.
fn held_pod(input: &Input) -> Option<String> {
    fleet::current(input).find_map(|member| {
        let is_foreign = |name: &String| !name.starts_with(celld_sdk::api::GROUP);
        let pod = member.pod.as_ref().filter(|pod| pod.force_deleted && pod.finalizers.iter().any(is_foreign))?;
        Some(format!("; remove the finalizer {} from {}", pod.finalizers.join(", "), member.name))
    })
}

/// The one member that stays down while the rest of the fleet is well.
pub fn replace_stranded(policy: &Builtin, input: &Input) -> Option<Decision> {
    if input.fleet.layout() != Layout::Persistent {
        return None;
    }
    let down: Vec<_> = fleet::current(input).filter(|member| fleet::is_down(member)).collect();
    let delay = Timestamp::try_from(input.replacement_delay_ms).ok()?;
    let [member] = down[..] else {
        let told = || {
            let names: Vec<_> = down.iter().map(|member| member.name.as_str()).collect();
            let message = format!(
                "Waiting for ready replicas; members {} are down, and no disk is replaced while more than one is",
                names.join(", ")
            );
            Decision::new(Verdict::Nothing, "SeveralMembersDown", &message)
        };
        // Members that have only just been made are not down, but starting.
        let has_run = |member: &&Member| {
            fleet::standing(member).is_some_and(|pod| pod.ready_changed_at > pod.created_at + MINUTE)
        };
        return unschedulable(input, &down, delay).or_else(|| down.iter().any(has_run).then(told));
    };
    let pod = fleet::standing(member)?;
    if let Some(why) = spared(policy, input, member, pod) {
        return unschedulable(input, &down, delay)
            .or_else(|| Some(wait(member, None, &format!("it keeps its disk, as {why}"))));
    }
    let stable_at =
        fleet::others(input, member).filter_map(fleet::standing).map(|pod| pod.ready_changed_at + STABLE).max()?;
    let due = stable_at.max(pod.ready_changed_at + delay);
    let scheduler =
        pod.unschedulable.as_ref().map(|why| format!("; the scheduler says: {}", why.message)).unwrap_or_default();
    Some(if input.now < due {
        wait(
            member,
            Some(due),
            &format!("it is replaced on a fresh disk at {} unless it returns{scheduler}", rfc3339(due)),
        )
    } else if fleet::allows_fresh_disk(input, member) {
        let message = format!(
            "Replacing member {}: it has been down since {}; it returns on a fresh disk",
            member.name,
            rfc3339(pod.ready_changed_at)
        );
        Decision::new(Verdict::ReplaceDisk(member.ordinal), "MemberReplaced", &message)
    } else {
        wait(member, None, &format!("its replacement is due, and waits for the StatefulSet to settle{scheduler}"))
    })
}

/// Why this member's disk is not to be replaced, however long it is down.
fn spared(policy: &Builtin, input: &Input, member: &Member, pod: &Pod) -> Option<String> {
    let cause = input.rollout.change.map(|change| change.cause);
    let is_old = member.claim.as_ref().is_some_and(|claim| {
        claim.phase == ClaimPhase::Bound && !claim.terminating && claim.created_at + MINUTE < pod.created_at
    });
    Some(if let Some(reason) = pod.waiting.iter().find(|reason| NOT_THE_DISK.contains(&reason.as_str())) {
        format!("it waits on its image or configuration ({reason})")
    } else if input.applied < 2 {
        "it is the fleet's only member".to_owned()
    } else if input.fleet.annotation(HOLD_DISKS).is_some() {
        format!("the fleet has the annotation {HOLD_DISKS}")
    } else if cause == Some(Cause::Platform) {
        "a plugin or the operator changed its template, and that rollout is unfinished".to_owned()
    } else if cause == Some(Cause::Owner) && policy.keep_disk_after_owner_change {
        "the rollout of an edit to the fleet is unfinished".to_owned()
    } else if !is_old {
        "that disk is new".to_owned()
    } else {
        return None;
    })
}

fn unschedulable(input: &Input, down: &[&Member], delay: Timestamp) -> Option<Decision> {
    let (member, why) =
        down.iter().find_map(|member| Some((member, fleet::standing(member)?.unschedulable.as_ref()?)))?;
    if input.now < why.since + delay {
        return Some(wait(member, Some(why.since + delay), &format!("it cannot be scheduled: {}", why.message)));
    }
    let other = down
        .iter()
        .find(|other| other.ordinal != member.ordinal)
        .map(|other| format!(", and {} is down too", other.name));
    let message = format!(
        "Member {} has been unschedulable since {}{}: {}",
        member.name,
        rfc3339(why.since),
        other.unwrap_or_default(),
        why.message
    );
    Some(Decision::new(Verdict::Nothing, "MemberUnschedulable", &message))
}

fn wait(member: &Member, until: Option<Timestamp>, detail: &str) -> Decision {
    let message = format!("Waiting for ready replicas; member {} is down; {detail}", member.name);
    Decision::new(until.map_or(Verdict::Nothing, Verdict::WaitUntil), "MemberDown", &message)
}
