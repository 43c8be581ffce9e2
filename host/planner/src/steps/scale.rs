//! Decides how far the workload's count may move toward a target now.

use std::cmp::Ordering;

use celld_api::fleet::{EventReason, FleetReason, Layout};
use celld_events::Event;
use celld_model::{
    Action, FleetState, Target, act,
    facts::{Child, PodFacts},
};
use celld_policy::healing;

use super::{children, roll};
use crate::{
    disks,
    planner::{Flow, Planner, stop},
};

/// Returns the count to write next, or `None` if the workload is at the target.
pub fn next_count(planner: Planner<'_>, workload: &Child, target: i32) -> Flow<Option<i32>> {
    let applied = workload.replicas();
    check_refusal(planner, workload)?;
    match target.cmp(&applied) {
        Ordering::Equal => Ok(None),
        Ordering::Greater => grow(planner, workload, target).map(Some),
        Ordering::Less => shrink(planner, workload, target).map(Some),
    }
}

/// Stops if the API server has refused to change the count.
pub fn check_refusal(planner: Planner<'_>, workload: &Child) -> Flow {
    let Some(refusal) = planner.state.scratch.refusals.get(&Target::Count) else { return Ok(()) };
    let applied = workload.replicas();
    stop(FleetReason::InfrastructureBlocked, format!("The API server refused to scale from {applied}: {refusal}"))
}

/// Writes the workload with another count. Every change of count goes through here, so that each has an Event and a line
/// in the log. `cause` completes the sentence "Scaled ..., because".
pub fn write(planner: Planner<'_>, mut workload: Child, count: i32, cause: &str) -> Flow {
    let note = format!("Scaled from {} to {count} members, because {cause}", workload.replicas());
    let desired = planner.observed.workload().and_then(|live| children::in_sync(planner, live));
    workload.spec.edit(|spec| spec["replicas"] = count.into());
    act(Action::WithMessages {
        action: Box::new(Action::Scale { workload: Box::new(workload), desired }),
        event: Some(Event::normal(EventReason::Scaled, &note)),
        repair: None,
    })
}

fn grow(planner: Planner<'_>, workload: &Child, target: i32) -> Flow<i32> {
    if planner.fleet.layout() != Layout::Persistent {
        return Ok(target);
    }
    let observed = planner.observed;
    let applied = workload.replicas();
    if !workload.is_observed()
        || !(0..applied).all(|ordinal| observed.member(ordinal).is_some_and(PodFacts::is_scheduling_decided))
    {
        return stop(
            FleetReason::Provisioning,
            format!("Growing to {target} members once the scheduler has decided on the current ones"),
        );
    }
    check_claims(planner, target)?;
    // Members with kept disks and members with new disks are added in separate steps, or a new disk could take the zone
    // that a kept one needs.
    let is_kept = |ordinal| observed.claim(ordinal).is_some_and(|claim| !claim.terminating);
    Ok((applied..target).find(|ordinal| is_kept(*ordinal) != is_kept(applied)).unwrap_or(target))
}

fn shrink(planner: Planner<'_>, workload: &Child, target: i32) -> Flow<i32> {
    let Planner { state, observed, .. } = planner;
    // A Deployment stops counting a Pod as soon as it is told to stop, while it is still handing over its cells.
    let is_draining =
        observed.pods.iter().any(|pod| pod.is_terminating() && !pod.finished && pod.deletion_due > Some(observed.now));
    let can_spare_one = if planner.fleet.layout() == Layout::Deployment {
        // A Deployment removes a Pod that has no node before any other.
        workload.is_rolled_out() || observed.pods.iter().any(|pod| pod.unschedulable.is_some())
    } else {
        can_remove_highest(state, workload, target)
    };
    if !workload.is_observed() || is_draining || !can_spare_one {
        return stop(
            FleetReason::Provisioning,
            format!("Shrinking to {target} members one at a time, each once all the others are Ready"),
        );
    }
    // The workload's status and the Pods arrive on separate watches.
    planner.require_live()?;
    Ok(workload.replicas() - 1)
}

/// Returns true if a StatefulSet's highest member can leave without a second member being down. Members that were added
/// and have never been Ready do not count, or a scale-out that finds no nodes could never be undone.
fn can_remove_highest(state: &FleetState, workload: &Child, target: i32) -> bool {
    if healing::risk(state).is_some() {
        return false;
    }
    let is_up = |ordinal| state.observed.member(ordinal).is_some_and(PodFacts::is_up);
    let joining = disks::joining_members(&state.observed, workload);
    let is_joining = |ordinal| match state.observed.fleet.layout() {
        Layout::Persistent => joining.contains(&ordinal),
        _ => state.observed.member(ordinal).is_some_and(|pod| pod.unschedulable.is_some()),
    };
    let leaving = workload.replicas() - 1;
    if is_up(leaving) && roll::is_replacing_a_pod(&state.observed, workload) {
        return false;
    }
    // Two members that are down may hold the only copies of a write, so neither of them may leave.
    (0..leaving).all(|other| is_up(other) || is_joining(other) && (other >= target || is_joining(leaving)))
}

/// Stops if a claim that is not the fleet's has the name of one of the first `count` members' claims. A StatefulSet
/// would mount that claim, whoever's data it holds.
pub fn check_claims(planner: Planner<'_>, count: i32) -> Flow {
    if planner.fleet.layout() != Layout::Persistent {
        return Ok(());
    }
    planner.require_live_with_claims(count)?;
    let observed = planner.observed;
    let foreign = (0..count).filter_map(|ordinal| observed.claim(ordinal)).find(|claim| !observed.owns(claim));
    let Some(claim) = foreign else { return Ok(()) };
    let name = &claim.version.name;
    stop(
        FleetReason::StorageIdentityConflict,
        format!(
            "The claim {name} has a member's name but not this fleet's UID label, so it may hold other data; remove it, or give the fleet another name"
        ),
    )
}
