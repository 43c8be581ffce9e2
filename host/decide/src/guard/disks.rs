//! When a disk that still exists may be replaced. Every rule here must hold.
//!
//! `replaceDisksWithoutEvidence` lifts the need for evidence, and the rule on changes for the owner's own edits.
//! Nothing lifts the others.

use celld_api::healing::{Author, Symptoms, image_or_configuration_wait};
use celld_sandbox::healing::{Cause, Claim};

use super::{
    Violation, claims,
    healing::{Case, MINUTE, active_pod},
};

/// A second replacement within this time means that the diagnosis is wrong.
const BETWEEN_REPLACEMENTS: i64 = 24 * 60 * MINUTE;

/// The rules about the rest of the fleet. They are checked again right before the claim is deleted.
pub(super) fn check_fleet(case: &Case<'_>) -> Result<(), Violation> {
    case.require(case.member.claim.as_ref().is_some_and(claims::is_sound), "its claim is not bound")?;
    case.require(case.facts.applied >= 2, "it is the fleet's only member")?;
    case.require(case.are_others_stable(), "not every other member has been Ready for five minutes")?;
    case.require(
        case.others().all(|other| other.claim.as_ref().is_some_and(claims::is_sound)),
        "another member's claim is not sound",
    )?;
    case.require(
        case.extra.last_replacement_at.is_none_or(|at| case.facts.now - at >= BETWEEN_REPLACEMENTS),
        "another disk of the fleet was replaced in the last 24 hours",
    )?;
    check_changes(case)
}

/// The rules about the member itself, which can be checked only while its Pod is not terminating.
pub(super) fn check_member(case: &Case<'_>, claim: &Claim) -> Result<(), Violation> {
    case.require(!case.pod.ready, "it is Ready")?;
    check_evidence(case, claim)?;
    case.require(case.has_waited_since(case.pod.ready_changed_at), "it has not been down for the replacement delay")?;
    case.require(
        case.others().filter_map(active_pod).all(|other| case.has_waited_since(other.ready_changed_at)),
        "it has not been the only member down for the replacement delay",
    )?;
    case.require(
        case.has_waited_since(case.extra.observed_since),
        "this operator has not itself seen it down for the replacement delay, under this healing plugin",
    )
}

fn check_evidence(case: &Case<'_>, claim: &Claim) -> Result<(), Violation> {
    let pod = case.pod;
    let symptoms = Symptoms {
        waiting: &pod.waiting,
        scheduler_message: pod.unschedulable.as_ref().map(|why| why.message.as_str()),
        extra: &case.extra.member(&case.member.name),
    };
    let Err(why) = symptoms.evidence(&case.fleet.spec.placement, case.facts.applied) else { return Ok(()) };
    case.require(case.extra.replace_without_evidence, &format!("nothing points at its disk: {why}"))?;
    case.require(image_or_configuration_wait(&pod.waiting).is_none(), "it waits on its image or configuration")?;
    case.require(claim.created_at + MINUTE < pod.created_at, "its disk was made for its current Pod")
}

/// Any change can make celld crash. Only one to placement or volumes can keep a Pod from its node or its volume.
pub(super) fn check_changes(case: &Case<'_>) -> Result<(), Violation> {
    let extra = &case.extra;
    let has_not_started = case.pod.node.is_none() || extra.member(&case.member.name).volume_event.is_some();
    if has_not_started && extra.changes_keep_placement {
        return Ok(());
    }
    let unfinished = case.facts.rollout.change.map(|change| change.cause);
    case.require(
        unfinished != Some(Cause::Platform),
        "a plugin or the operator changed its template, and that rollout is unfinished",
    )?;
    case.require(
        extra.pending_change != Some(Author::Platform),
        "a change by a plugin or the operator waits to be applied",
    )?;
    case.require(
        extra.replace_without_evidence || unfinished.is_none() && extra.pending_change.is_none(),
        "an edit to the fleet is unfinished, or waits to be applied",
    )
}
