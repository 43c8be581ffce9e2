//! Questions about the members that several rules ask.

use celld_sdk::{
    Timestamp,
    healing::{Input, Member, Pod},
    k8s::jiff,
};

pub const MINUTE: Timestamp = 60_000;

/// The members that the workload should have.
pub fn current(input: &Input) -> impl Iterator<Item = &Member> {
    input.members.iter().filter(|member| member.ordinal < input.applied)
}

pub fn others<'a>(input: &'a Input, member: &'a Member) -> impl Iterator<Item = &'a Member> {
    current(input).filter(|other| other.ordinal != member.ordinal)
}

/// The member's Pod, unless it is missing or terminating.
pub fn standing(member: &Member) -> Option<&Pod> {
    member.pod.as_ref().filter(|pod| pod.deletion_due.is_none())
}

pub fn is_down(member: &Member) -> bool {
    !standing(member).is_some_and(|pod| pod.ready)
}

/// A new disk is made where its Pod lands. Until the others are placed, it could take a zone that one of theirs needs.
pub fn allows_fresh_disk(input: &Input, member: &Member) -> bool {
    let is_decided =
        |other: &Member| standing(other).is_some_and(|pod| pod.node.is_some() || pod.unschedulable.is_some());
    input.rollout.settled && others(input, member).all(is_decided)
}

pub fn rfc3339(time: Timestamp) -> String {
    jiff::Timestamp::from_millisecond(time).map_or_else(|_| "a distant time".to_owned(), |time| format!("{time:.0}"))
}
