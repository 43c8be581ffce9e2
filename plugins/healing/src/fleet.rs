//! Facts about the members that several rules use.

use celld_sdk::{
    Timestamp,
    api::names::HOLD_DISKS,
    healing::{ClaimPhase, Input, Member, Pod},
    k8s::jiff,
};

pub const MINUTE: Timestamp = 60_000;
/// Once the other members have been Ready for this long, no write depends on one disk alone.
pub const STABLE_PERIOD: Timestamp = 5 * MINUTE;

/// Returns the members that the workload should have.
pub fn expected_members(input: &Input) -> impl Iterator<Item = &Member> {
    input.members.iter().filter(|member| member.ordinal < input.applied)
}

pub fn others<'a>(input: &'a Input, member: &'a Member) -> impl Iterator<Item = &'a Member> {
    expected_members(input).filter(|other| other.ordinal != member.ordinal)
}

/// Returns the member's Pod, unless the Pod is missing or terminating.
pub fn active_pod(member: &Member) -> Option<&Pod> {
    member.pod.as_ref().filter(|pod| pod.deletion_due.is_none())
}

pub fn is_down(member: &Member) -> bool {
    !active_pod(member).is_some_and(|pod| pod.ready)
}

/// Returns the time at which the last of the other members became Ready. Returns `None` if one of them is down, or if a
/// member that was scaled away is still stopping.
pub fn others_ready_since(input: &Input, member: &Member) -> Option<Timestamp> {
    let is_stopping =
        |other: &Member| other.ordinal >= input.applied && other.pod.as_ref().is_some_and(|pod| !pod.force_deleted);
    if input.members.iter().any(is_stopping) || others(input, member).any(is_down) {
        return None;
    }
    others(input, member).filter_map(active_pod).map(|pod| pod.ready_changed_at).max()
}

/// Returns true if the member's claim is Bound and is not being deleted.
pub fn has_bound_claim(member: &Member) -> bool {
    member.claim.as_ref().is_some_and(|claim| claim.phase == ClaimPhase::Bound && !claim.terminating)
}

pub fn is_claim_terminating(member: &Member) -> bool {
    member.claim.as_ref().is_some_and(|claim| claim.terminating)
}

pub fn is_claim_lost(member: &Member) -> bool {
    member.claim.as_ref().is_some_and(|claim| claim.phase == ClaimPhase::Lost && !claim.terminating)
}

pub fn holds_disks(input: &Input) -> bool {
    input.fleet.annotation(HOLD_DISKS).is_some()
}

pub fn replacement_delay(input: &Input) -> Timestamp {
    input.replacement_delay_ms.try_into().unwrap_or(Timestamp::MAX)
}

/// Returns a sentence with the command that gives a member a fresh disk, whatever the operator would decide.
pub fn manual_replacement_hint(input: &Input, member: &str) -> String {
    let namespace = input.fleet.namespace();
    format!(
        "Only if the disk is at fault, discard it with `kubectl delete pvc/data-{member} pod/{member} -n {namespace} --wait=false`"
    )
}

/// Returns true if the StatefulSet controller has seen the latest spec, and the scheduler has placed every other
/// member's Pod or found it unschedulable. A new disk is created in the zone where its Pod is scheduled, so an earlier
/// replacement could take a zone that another member's disk needs.
pub fn are_other_pods_decided(input: &Input, member: &Member) -> bool {
    let is_scheduling_decided =
        |other: &Member| active_pod(other).is_some_and(|pod| pod.node.is_some() || pod.unschedulable.is_some());
    input.rollout.settled && others(input, member).all(is_scheduling_decided)
}

pub fn rfc3339(time: Timestamp) -> String {
    jiff::Timestamp::from_millisecond(time).map_or_else(|_| "a distant time".to_owned(), |time| format!("{time:.0}"))
}
