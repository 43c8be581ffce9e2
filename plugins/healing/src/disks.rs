//! Decides whether a member that is down gets a fresh disk in place of one that still exists, and says why not.

use celld_sdk::{
    Timestamp,
    api::{fleet::Layout, healing::image_or_configuration_wait},
    healing::{Author, Cause, Decision, Evidence, Input, Member, NoEvidence, Pod, Verdict},
};

use crate::{
    Builtin,
    fleet::{self, MINUTE, STABLE_PERIOD, rfc3339},
};

/// At most one disk of a fleet is replaced in this time. If a second disk seems to fail so soon, the cause is probably
/// not the disks.
const BETWEEN_REPLACEMENTS: Timestamp = 24 * 60 * MINUTE;

pub fn replace_or_keep(policy: &Builtin, input: &Input) -> Option<Decision> {
    if input.fleet.layout() != Layout::Persistent {
        return None;
    }
    let down: Vec<_> = fleet::expected_members(input).filter(|member| fleet::is_down(member)).collect();
    let [member] = down[..] else { return several_down(input, &down) };
    let pod = fleet::active_pod(member)?;
    let keep = |why: &str| {
        let kept = format!("it keeps its disk, because {why}. {}", fleet::manual_replacement_hint(input, &member.name));
        Some(unschedulable(input, member, &kept).unwrap_or_else(|| wait(member, Verdict::Nothing, &kept)))
    };
    let evidence = match reason_to_replace(policy, input, member, pod) {
        Ok(evidence) => evidence,
        Err(why) => return keep(&why),
    };
    let Some(others_ready_since) = fleet::others_ready_since(input, member) else {
        return keep("another member is still stopping");
    };

    let delay_start = pod.ready_changed_at.max(others_ready_since).max(input.extra.observed_since);
    let mut due = delay_start.saturating_add(fleet::replacement_delay(input)).max(others_ready_since + STABLE_PERIOD);
    let mut cause = evidence.map_or_else(|| "replaceDisksWithoutEvidence is set".to_owned(), |it| it.to_string());
    if let Some(next_allowed) =
        input.extra.last_replacement_at.map(|at| at + BETWEEN_REPLACEMENTS).filter(|at| *at > due)
    {
        due = next_allowed;
        cause += ". The wait is this long because another disk was replaced in the last 24 hours. ";
        cause += &fleet::manual_replacement_hint(input, &member.name);
    }
    let scheduler = pod.unschedulable.as_ref().map(|why| format!(". The scheduler says: {}", why.message));
    let scheduler = scheduler.unwrap_or_default();
    if input.now < due {
        let detail =
            format!("it is replaced on a fresh disk at {} unless it returns, because {cause}{scheduler}", rfc3339(due));
        return Some(wait(member, Verdict::WaitUntil(due), &detail));
    }
    // In this message, "settle" means that the StatefulSet controller has seen the latest spec, and that the scheduler
    // has decided on the other Pods.
    if !fleet::are_other_pods_decided(input, member) {
        let detail = format!("its replacement is due, and waits for the StatefulSet to settle{scheduler}");
        return Some(wait(member, Verdict::Nothing, &detail));
    }
    let message = format!(
        "Replacing member {}: it has been down since {}{}; it returns on a fresh disk",
        member.name,
        rfc3339(pod.ready_changed_at),
        evidence.map(|evidence| format!(", and {evidence}")).unwrap_or_default(),
    );
    Some(Decision::new(Verdict::ReplaceDisk(member.ordinal), "MemberReplaced", &message))
}

/// Returns the evidence against the disk, which can be `None` under `replaceDisksWithoutEvidence`. An error is the
/// reason why the disk is kept for now. No replacement is scheduled for as long as that reason holds.
fn reason_to_replace(policy: &Builtin, input: &Input, member: &Member, pod: &Pod) -> Result<Option<Evidence>, String> {
    if input.applied < 2 {
        return Err("it is the fleet's only member".to_owned());
    }
    if fleet::holds_disks(input) {
        return Err("the fleet has the annotation celld.eric.dev/hold-disks".to_owned());
    }
    if let Some(missing) = &input.extra.missing_prerequisite {
        return Err(missing.clone());
    }
    if !fleet::has_bound_claim(member) {
        return Err("its claim is not bound yet".to_owned());
    }
    if !fleet::others(input, member).all(fleet::has_bound_claim) {
        return Err("another member's claim is not usable".to_owned());
    }
    let evidence = input.evidence(member);
    let is_disk_new = member.claim.as_ref().is_some_and(|claim| claim.created_at + MINUTE >= pod.created_at);
    let needs_evidence =
        !input.extra.replace_without_evidence || is_disk_new || image_or_configuration_wait(&pod.waiting).is_some();
    let change = change_that_may_be_the_cause(policy, input, member, pod);
    match (evidence, change) {
        // An unfinished change is a likely reason why the member has never been Ready on this template, so the message
        // names the change.
        (Ok(_) | Err(NoEvidence::NeverReady), Some(change)) => Err(change),
        (Err(why), _) if needs_evidence => Err(why.to_string()),
        (_, Some(change)) => Err(change),
        (evidence, None) => Ok(evidence.ok()),
    }
}

/// Describes an unfinished or pending change that may be the reason why the member is down.
fn change_that_may_be_the_cause(policy: &Builtin, input: &Input, member: &Member, pod: &Pod) -> Option<String> {
    let extra = &input.extra;
    let waits_for_node_or_volume = pod.node.is_none() || extra.member(&member.name).volume_event.is_some();
    if waits_for_node_or_volume && extra.changes_keep_placement {
        return None;
    }
    let unfinished = input.rollout.change.map(|change| change.cause);
    if unfinished == Some(Cause::Platform) {
        return Some("a plugin or the operator changed its template, and that rollout is unfinished".to_owned());
    }
    if extra.pending_change == Some(Author::Platform) {
        return Some("a change by a plugin or the operator waits to be applied".to_owned());
    }
    let edit = match (unfinished, extra.pending_change) {
        (Some(_), _) => "the rollout of an edit to the fleet is unfinished",
        (None, Some(_)) => "an edit to the fleet waits to be applied",
        (None, None) => return None,
    };
    match (policy.keep_disk_after_owner_change, extra.replace_without_evidence) {
        (true, _) => Some(edit.to_owned()),
        (false, true) => None,
        (false, false) => Some(format!("{edit} (keepDiskAfterOwnerChange: false needs replaceDisksWithoutEvidence)")),
    }
}

fn several_down(input: &Input, down: &[&Member]) -> Option<Decision> {
    let names: Vec<_> = down.iter().map(|member| member.name.as_str()).collect();
    let kept = format!(
        "members {} are down, and no disk is replaced while more than one is. Their disks may hold the only copies of \
        writes. {}",
        names.join(", "),
        fleet::manual_replacement_hint(input, "MEMBER")
    );
    if let Some(decision) = down.iter().find_map(|member| unschedulable(input, member, &kept)) {
        return Some(decision);
    }
    // Members whose Pods have only just been created are starting, so they are not reported as down.
    let has_run =
        |member: &&Member| fleet::active_pod(member).is_some_and(|pod| pod.ready_changed_at > pod.created_at + MINUTE);
    let message = format!("Waiting for ready replicas; {kept}");
    down.iter().any(has_run).then(|| Decision::new(Verdict::Nothing, "SeveralMembersDown", &message))
}

/// Reports a member that cannot be scheduled and keeps its disk. Such a member blocks the fleet after the replacement
/// delay. The scheduler's message comes last, because a long message is cut at its end.
fn unschedulable(input: &Input, member: &Member, kept: &str) -> Option<Decision> {
    let why = fleet::active_pod(member)?.unschedulable.as_ref()?;
    let blocked_at = why.since.saturating_add(fleet::replacement_delay(input));
    let detail = format!("{kept}. The scheduler says: {}", why.message);
    if input.now < blocked_at {
        return Some(wait(member, Verdict::WaitUntil(blocked_at), &format!("it cannot be scheduled; {detail}")));
    }
    let message = format!("Member {} has been unschedulable since {}; {detail}", member.name, rfc3339(why.since));
    Some(Decision::new(Verdict::Nothing, "MemberUnschedulable", &message))
}

fn wait(member: &Member, verdict: Verdict, detail: &str) -> Decision {
    let message = format!("Waiting for ready replicas; member {} is down; {detail}", member.name);
    Decision::new(verdict, "MemberDown", &message)
}
