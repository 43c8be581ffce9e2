//! The rules for replacing a disk that still exists. Every rule here must hold.
//!
//! `replaceDisksWithoutEvidence` removes the need for evidence, unless the member waits on its image or configuration,
//! or its disk was made for its current Pod. The setting also allows a replacement while an edit by the fleet's owner
//! is unfinished, although the built-in healing plugin asks for one only with `keepDiskAfterOwnerChange: false`. No
//! setting turns off the other rules.

use celld_api::healing::{Author, Symptoms, image_or_configuration_wait};
use celld_model::{
    Violation,
    wit::healing::{Cause, Claim},
};

use crate::{
    at_risk::is_sound,
    repair_check::{MINUTE, RepairCheck, active_pod},
};

/// At most one disk of a fleet is replaced in this time. If a second disk seems to fail so soon, the cause is probably
/// not the disks.
const BETWEEN_REPLACEMENTS: i64 = 24 * 60 * MINUTE;

/// Checks the rules that must hold from before the Pod is marked until the claim is deleted. They cover the member's
/// claim, the other members, the last replacement and unfinished changes.
pub fn check_at_every_step(check: &RepairCheck<'_>) -> Result<(), Violation> {
    check.require(check.member.claim.as_ref().is_some_and(is_sound), "its claim is not bound")?;
    check.require(check.facts.applied >= 2, "it is the fleet's only member")?;
    check.require(check.are_others_stable(), "not every other member has been Ready for five minutes")?;
    check.require(
        check.others().all(|other| other.claim.as_ref().is_some_and(is_sound)),
        "another member's claim is not usable",
    )?;
    check.require(
        check.extra.last_replacement_at.is_none_or(|at| check.facts.now - at >= BETWEEN_REPLACEMENTS),
        "another disk of the fleet was replaced in the last 24 hours",
    )?;
    check_changes(check)
}

/// Checks that the member has been down for long enough, and that the evidence points at its disk. These rules can be
/// checked only while its Pod is not terminating.
pub fn check_before_marking(check: &RepairCheck<'_>, claim: &Claim) -> Result<(), Violation> {
    check.require(!check.pod.ready, "it is Ready")?;
    check_evidence(check, claim)?;
    check.require(
        check.has_waited_since(check.pod.ready_changed_at),
        "it has not been down for the replacement delay",
    )?;
    check.require(
        check.others().filter_map(active_pod).all(|other| check.has_waited_since(other.ready_changed_at)),
        "it has not been the only member down for the replacement delay",
    )?;
    check.require(
        check.has_waited_since(check.extra.observed_since),
        "this operator has not itself seen it down for the replacement delay, under this healing plugin",
    )
}

fn check_evidence(check: &RepairCheck<'_>, claim: &Claim) -> Result<(), Violation> {
    let pod = check.pod;
    let symptoms = Symptoms {
        waiting: &pod.waiting,
        scheduler_message: pod.unschedulable.as_ref().map(|why| why.message.as_str()),
        extra: &check.extra.member(&check.member.name),
    };
    let Err(why) = symptoms.evidence(&check.fleet.spec.placement, check.facts.applied) else { return Ok(()) };
    check.require(check.extra.replace_without_evidence, &format!("nothing points at its disk: {why}"))?;
    check.require(image_or_configuration_wait(&pod.waiting).is_none(), "it waits on its image or configuration")?;
    check.require(claim.created_at + MINUTE < pod.created_at, "its disk was made for its current Pod")
}

/// Refuses a replacement while an unfinished change could be why the member is down. Any change can make celld crash,
/// but only a change to placement or volumes can keep a Pod from its node or its volume.
pub fn check_changes(check: &RepairCheck<'_>) -> Result<(), Violation> {
    let extra = &check.extra;
    let waits_for_node_or_volume = check.pod.node.is_none() || extra.member(&check.member.name).volume_event.is_some();
    if waits_for_node_or_volume && extra.changes_keep_placement {
        return Ok(());
    }
    let unfinished = check.facts.rollout.change.map(|change| change.cause);
    check.require(
        unfinished != Some(Cause::Platform),
        "a plugin or the operator changed its template, and that rollout is unfinished",
    )?;
    check.require(
        extra.pending_change != Some(Author::Platform),
        "a change by a plugin or the operator waits to be applied",
    )?;
    check.require(
        extra.replace_without_evidence || unfinished.is_none() && extra.pending_change.is_none(),
        "an edit to the fleet is unfinished, or waits to be applied",
    )
}
