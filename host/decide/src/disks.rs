//! `status.disks`: the stored record of what a PersistentFleet's disks may hold, and which members have been Ready.
//!
//! | From | To | When |
//! |---|---|---|
//! | None | `Unused` | The workload is about to be created, and the fleet has no claim |
//! | `Unused` | `InUse` | A member has been Ready, or may have been while this process was not watching |
//! | `InUse` | `Stopping` | The fleet is being deleted, and every member is Ready |
//! | `Stopping` | `Uploaded` | This process has seen every member stop cleanly |

use celld_api::fleet::{DiskState, DiskStatus, Layout, Lifecycle};
use celld_sandbox::healing::ClaimPhase;
use jiff::SignedDuration;

use crate::{
    Snapshot,
    facts::{Child, ClaimFacts, PodFacts},
};

/// A StatefulSet creates a claim and then its first Pod within this time.
const SAME_CREATION: SignedDuration = SignedDuration::from_secs(5);
/// A kubelet first reports a Pod as not Ready within this time. A later change of that condition was from Ready.
const FIRST_REPORT: SignedDuration = SignedDuration::from_mins(1);
/// Times in a Pod's status are whole seconds, from two clocks.
const CLOCK_ERROR: SignedDuration = SignedDuration::from_secs(2);

pub fn stored(snapshot: &Snapshot) -> Option<&DiskStatus> {
    snapshot.fleet.status.as_ref()?.disks.as_ref()
}

/// The revision on which a member has been Ready with its present disk, since it last joined the fleet.
pub fn ready_revision(snapshot: &Snapshot, ordinal: i32) -> Option<&String> {
    let record = stored(snapshot)?;
    if record.ready_claims.contains(&snapshot.claim(ordinal)?.version.uid) {
        record.ready_revision.as_ref()
    } else {
        None
    }
}

/// The record as it should now be. Only a PersistentFleet has one.
pub fn current(snapshot: &Snapshot) -> Option<DiskStatus> {
    let workload = snapshot.workload();
    if snapshot.fleet.layout() != Layout::Persistent || stored(snapshot).is_none() && workload.is_none() {
        return None;
    }
    let mut record = stored(snapshot).cloned().unwrap_or_default();
    let is_deleted = snapshot.fleet.metadata.deletion_timestamp.is_some();
    let is_outdated = match record.state {
        DiskState::Unused => may_have_been_used(snapshot),
        DiskState::InUse => false,
        // A status that was restored from a backup can have these states, although the fleet is not being deleted.
        DiskState::Stopping | DiskState::Uploaded => !is_deleted,
    };
    if is_outdated {
        record.state = DiskState::InUse;
        record.stopping_members = None;
    }
    if let Some(workload) = workload.filter(|workload| !workload.status.current_revision.is_empty()) {
        note_ready_members(snapshot, workload, &mut record);
    }
    if let Some(workload) = workload {
        record.joining_members = joining_members(snapshot, workload);
    }
    Some(record)
}

/// The members that have not been Ready since they were added. A member whose disk was replaced is not one of them.
pub fn joining_members(snapshot: &Snapshot, workload: &Child) -> Vec<i32> {
    let was_added = |ordinal: i32| match stored(snapshot) {
        Some(record) => {
            record.state == DiskState::Unused
                || record.joining_members.contains(&ordinal)
                || snapshot.last_applied_replicas().is_some_and(|earlier_count| ordinal >= earlier_count)
        }
        // A fleet that has just been adopted has no record, but a member that never had a disk cannot have run.
        None => snapshot.claim(ordinal).is_some_and(|claim| claim.phase == ClaimPhase::Pending),
    };
    (0..workload.replicas())
        .filter(|ordinal| was_added(*ordinal) && !snapshot.member(*ordinal).is_some_and(may_have_been_ready))
        .collect()
}

fn may_have_been_ready(pod: &PodFacts) -> bool {
    pod.ready || pod.has_started() && pod.ready_changed_at.duration_since(pod.created_at) > FIRST_REPORT
}

fn note_ready_members(snapshot: &Snapshot, workload: &Child, record: &mut DiskStatus) {
    let revision = &workload.status.current_revision;
    let has_been_ready = |ordinal: &i32| {
        snapshot.member(*ordinal).is_some_and(|pod| pod.is_up() && pod.revision == *revision)
            || ready_revision(snapshot, *ordinal) == Some(revision)
    };
    let claims = (0..workload.replicas()).filter(has_been_ready).filter_map(|ordinal| snapshot.claim(ordinal));
    record.ready_claims = claims.map(|claim| claim.version.uid.clone()).collect();
    record.ready_revision = Some(revision.clone());
}

fn may_have_been_used(snapshot: &Snapshot) -> bool {
    if snapshot.denied.is_some() || snapshot.pods.iter().any(|pod| may_have_been_ready(pod)) {
        return true;
    }
    // This process has watched the members since its last report. Before that, only the Pods can vouch for the disks.
    let is_deleted = snapshot.fleet.metadata.deletion_timestamp.is_some();
    if snapshot.has_reported && (snapshot.workload().is_some() || is_deleted) {
        return false;
    }
    let is_untouched = |claim: &ClaimFacts| {
        let pod = snapshot.pod_of(claim);
        claim.phase == ClaimPhase::Pending
            || pod.is_some_and(|pod| {
                !pod.has_started() && pod.created_at.duration_since(claim.created_at) <= SAME_CREATION
            })
    };
    !snapshot.claims.iter().filter(|claim| snapshot.owns(claim)).all(|claim| is_untouched(claim))
}

/// Whether every member of the workload is Ready on a sound claim, and no other Pod is left.
pub fn are_all_ready(snapshot: &Snapshot, workload: &Child) -> bool {
    let applied = workload.replicas();
    applied > 0
        && snapshot.pods.iter().all(|pod| pod.is_up())
        && (0..applied).all(|ordinal| snapshot.member(ordinal).is_some())
        && !snapshot.has_lost_or_deleted_claim()
}

/// The first of this many members that was not seen to stop cleanly.
pub fn first_unclean_stop(snapshot: &Snapshot, members: i32) -> Option<String> {
    let shutdown = snapshot.fleet.spec.lifecycle.as_ref().and_then(|lifecycle| lifecycle.shutdown_seconds);
    // celld also exits with 0 when it gives up on a handoff, which it does after 5/8 of its shutdown time at the earliest.
    let gives_up_after = SignedDuration::from_secs(shutdown.unwrap_or(Lifecycle::SHUTDOWN_SECONDS).into()) * 5 / 8;
    let is_clean = |pod: &PodFacts| {
        let (Some(exit), Some(due)) = (&pod.last_exit, pod.deletion_due) else { return false };
        let told_at = due - SignedDuration::from_secs(pod.grace_seconds);
        let is_in_time = exit.at.is_none_or(|at| (-CLOCK_ERROR..gives_up_after).contains(&at.duration_since(told_at)));
        pod.celld_has_ended && exit.code == 0 && is_in_time
    };
    (0..members).map(|ordinal| snapshot.fleet.member_name(ordinal)).find(|name| {
        let pod = snapshot.stopped_pods.iter().chain(&snapshot.pods).find(|pod| pod.version.name == *name);
        !pod.is_some_and(|pod| is_clean(pod))
    })
}
