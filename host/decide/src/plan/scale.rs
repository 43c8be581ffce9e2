//! How far the workload's count may move toward a target now.

use std::cmp::Ordering;

use celld_api::fleet::Layout;

use super::{Flow, Planner, roll, stop};
use crate::{
    Snapshot, Target, disks,
    facts::{Child, PodFacts},
    healing,
    outcome::Reason,
};

/// The count to write next, unless the workload is at the target.
pub fn next_count(planner: Planner<'_>, workload: &Child, target: i32) -> Flow<Option<i32>> {
    let applied = workload.replicas();
    if let Some(refusal) = planner.snapshot.refusals.get(&Target::Count) {
        return stop(
            Reason::InfrastructureBlocked,
            format!("The API server refused to scale from {applied}: {refusal}"),
        );
    }
    match target.cmp(&applied) {
        Ordering::Equal => Ok(None),
        Ordering::Greater => grow(planner, workload, target).map(Some),
        Ordering::Less => shrink(planner, workload, target).map(Some),
    }
}

fn grow(planner: Planner<'_>, workload: &Child, target: i32) -> Flow<i32> {
    if planner.fleet.layout() != Layout::Persistent {
        return Ok(target);
    }
    let (snapshot, applied) = (planner.snapshot, workload.replicas());
    if !workload.is_observed()
        || !(0..applied).all(|ordinal| snapshot.member(ordinal).is_some_and(PodFacts::is_decided))
    {
        return stop(
            Reason::Provisioning,
            format!("Growing to {target} members once the scheduler has decided on the current ones"),
        );
    }
    check_claims(planner, target)?;
    // Kept disks and fresh ones come back in separate runs, or a fresh disk could take the zone that a kept one needs.
    let is_kept = |ordinal| snapshot.claim(ordinal).is_some_and(|claim| !claim.terminating);
    Ok((applied..target).find(|ordinal| is_kept(*ordinal) != is_kept(applied)).unwrap_or(target))
}

fn shrink(planner: Planner<'_>, workload: &Child, target: i32) -> Flow<i32> {
    let snapshot = planner.snapshot;
    // A Deployment stops counting a Pod as soon as it is told to stop, while it is still handing over its cells.
    let is_draining =
        snapshot.pods.iter().any(|pod| pod.is_terminating() && !pod.finished && pod.deletion_due > Some(snapshot.now));
    let can_spare_one = if planner.fleet.layout() == Layout::Deployment {
        // A Deployment removes a Pod that has no node before any other.
        workload.is_rolled_out() || snapshot.pods.iter().any(|pod| pod.unschedulable.is_some())
    } else {
        can_remove_highest(snapshot, workload, target)
    };
    if !workload.is_observed() || is_draining || !can_spare_one {
        return stop(
            Reason::Provisioning,
            format!("Shrinking to {target} members one at a time, each once all the others are Ready"),
        );
    }
    // The workload's status and the Pods arrive on separate watches.
    planner.require_live(0)?;
    Ok(workload.replicas() - 1)
}

/// Whether a StatefulSet's highest member can leave without a second member being down. Members that were added and
/// have never been Ready do not count, or a scale-out that finds no nodes could never be undone.
fn can_remove_highest(snapshot: &Snapshot, workload: &Child, target: i32) -> bool {
    if healing::risk(snapshot).is_some() {
        return false;
    }
    let is_up = |ordinal| snapshot.member(ordinal).is_some_and(PodFacts::is_up);
    let joining = disks::joining_members(snapshot, workload);
    let is_joining = |ordinal| match snapshot.fleet.layout() {
        Layout::Persistent => joining.contains(&ordinal),
        _ => snapshot.member(ordinal).is_some_and(|pod| pod.unschedulable.is_some()),
    };
    let leaving = workload.replicas() - 1;
    if is_up(leaving) && roll::is_replacing_a_pod(snapshot, workload) {
        return false;
    }
    // Two members that are down may hold the only copies of a write, so neither of them may leave.
    (0..leaving).all(|other| is_up(other) || is_joining(other) && (other >= target || is_joining(leaving)))
}

/// A StatefulSet would mount any claim that has a member's name, whoever's data it holds.
pub fn check_claims(planner: Planner<'_>, count: i32) -> Flow {
    if planner.fleet.layout() != Layout::Persistent {
        return Ok(());
    }
    planner.require_live(count)?;
    let snapshot = planner.snapshot;
    let foreign = (0..count).filter_map(|ordinal| snapshot.claim(ordinal)).find(|claim| !snapshot.owns(claim));
    foreign.map_or(Ok(()), |claim| {
        let name = &claim.version.name;
        stop(
            Reason::StorageIdentityConflict,
            format!("The claim {name} has a member's name but not this fleet's UID label, so it may hold other data; remove it, or give the fleet another name"),
        )
    })
}
