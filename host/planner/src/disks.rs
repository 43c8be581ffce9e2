//! Computes `status.disks`, which records what a PersistentFleet's disks may hold and which members have been Ready.
//!
//! | From | To | When |
//! |---|---|---|
//! | None | `Unused` | The workload is about to be created, and the fleet has no claim |
//! | `Unused` | `InUse` | A member has been Ready, or may have been while this process was not watching |
//! | `InUse` | `Stopping` | The fleet is being deleted, and every member is Ready |
//! | `Stopping` | `Uploaded` | This process has seen every member stop cleanly |

use celld_api::fleet::{DiskState, DiskStatus, Layout, Lifecycle};
use celld_model::{
    FleetState, Observed,
    facts::{Child, ClaimFacts, PodFacts},
};
use celld_sandbox::healing::ClaimPhase;
use jiff::SignedDuration;

/// A StatefulSet creates a claim and then its first Pod within this time.
const CLAIM_TO_POD_DELAY: SignedDuration = SignedDuration::from_secs(5);
/// A kubelet first reports a Pod as not Ready within this time. If the condition changed later, the Pod had been Ready.
const FIRST_REPORT_DELAY: SignedDuration = SignedDuration::from_mins(1);
/// Times in a Pod's status can be off by this much, because they are whole seconds and come from two clocks.
const CLOCK_ERROR: SignedDuration = SignedDuration::from_secs(2);

/// Returns `status.disks` as it should now be. Only a PersistentFleet has that field.
pub fn updated_status(state: &FleetState) -> Option<DiskStatus> {
    let workload = state.observed.workload();
    if state.observed.fleet.layout() != Layout::Persistent
        || state.observed.disk_status().is_none() && workload.is_none()
    {
        return None;
    }
    let mut record = state.observed.disk_status().cloned().unwrap_or_default();
    let is_deleted = state.observed.fleet.metadata.deletion_timestamp.is_some();
    let is_outdated = match record.state {
        DiskState::Unused => may_have_been_used(state),
        DiskState::InUse => false,
        // A status that was restored from a backup can have these states, although the fleet is not being deleted.
        DiskState::Stopping | DiskState::Uploaded => !is_deleted,
    };
    if is_outdated {
        record.state = DiskState::InUse;
        record.stopping_members = None;
    }
    // What is known of each member still holds when a stopped fleet starts again.
    if state.observed.stopped_replicas().is_some() {
        return Some(record);
    }
    if let Some(workload) = workload.filter(|workload| !workload.status.current_revision.is_empty()) {
        record_ready_members(&state.observed, workload, &mut record);
    }
    if let Some(workload) = workload {
        record.joining_members = joining_members(&state.observed, workload);
    }
    Some(record)
}

/// Returns the ordinals of the members that have not been Ready since they were added. A member whose disk was replaced
/// does not count as joining.
pub fn joining_members(observed: &Observed, workload: &Child) -> Vec<i32> {
    let was_added = |ordinal: i32| match observed.disk_status() {
        Some(record) => {
            record.state == DiskState::Unused
                || record.joining_members.contains(&ordinal)
                || observed.last_applied_replicas().is_some_and(|earlier_count| ordinal >= earlier_count)
        }
        // A fleet that has just been adopted has no record, but a member that never had a disk cannot have run.
        None => observed.claim(ordinal).is_some_and(|claim| claim.phase == ClaimPhase::Pending),
    };
    (0..workload.replicas())
        .filter(|ordinal| was_added(*ordinal) && !observed.member(*ordinal).is_some_and(may_have_been_ready))
        .collect()
}

fn may_have_been_ready(pod: &PodFacts) -> bool {
    pod.ready || pod.has_started() && pod.ready_changed_at.duration_since(pod.created_at) > FIRST_REPORT_DELAY
}

fn record_ready_members(observed: &Observed, workload: &Child, record: &mut DiskStatus) {
    let revision = &workload.status.current_revision;
    let has_been_ready = |ordinal: &i32| {
        observed.member(*ordinal).is_some_and(|pod| pod.is_up() && pod.revision == *revision)
            || observed.ready_revision(*ordinal) == Some(revision)
    };
    let claims = (0..workload.replicas()).filter(has_been_ready).filter_map(|ordinal| observed.claim(ordinal));
    record.ready_claims = claims.map(|claim| claim.version.uid.clone()).collect();
    record.ready_revision = Some(revision.clone());
}

fn may_have_been_used(state: &FleetState) -> bool {
    if state.observed.denied.is_some() || state.observed.pods.iter().any(|pod| may_have_been_ready(pod)) {
        return true;
    }
    // This process has watched the members since its last report. For earlier times, only the Pods can show that the
    // disks are unused.
    let is_deleted = state.observed.fleet.metadata.deletion_timestamp.is_some();
    if state.memory.has_reported && (state.observed.workload().is_some() || is_deleted) {
        return false;
    }
    let is_untouched = |claim: &ClaimFacts| {
        let pod = state.observed.pod_of(claim);
        claim.phase == ClaimPhase::Pending
            || pod.is_some_and(|pod| {
                !pod.has_started() && pod.created_at.duration_since(claim.created_at) <= CLAIM_TO_POD_DELAY
            })
    };
    !state.observed.claims.iter().filter(|claim| state.observed.owns(claim)).all(|claim| is_untouched(claim))
}

/// Returns true if every member of the workload is Ready, no claim is lost or deleted, and no other Pod is down.
pub fn are_all_ready(observed: &Observed, workload: &Child) -> bool {
    let applied = workload.replicas();
    applied > 0
        && observed.pods.iter().all(|pod| pod.is_up())
        && (0..applied).all(|ordinal| observed.member(ordinal).is_some())
        && !observed.has_lost_or_deleted_claim()
}

/// Returns the name of the first member with an ordinal below `members` that was not seen to stop cleanly.
pub fn first_unclean_stop(observed: &Observed, members: i32) -> Option<String> {
    let shutdown = observed.fleet.spec.lifecycle.as_ref().and_then(|lifecycle| lifecycle.shutdown_seconds);
    // celld also exits with 0 when it gives up on a handoff, which it does after 5/8 of its shutdown time at the
    // earliest.
    let gives_up_after = SignedDuration::from_secs(shutdown.unwrap_or(Lifecycle::SHUTDOWN_SECONDS).into()) * 5 / 8;
    let is_clean = |pod: &PodFacts| {
        let (Some(exit), Some(due)) = (&pod.last_exit, pod.deletion_due) else { return false };
        let stop_requested_at = due - SignedDuration::from_secs(pod.grace_seconds);
        let is_in_time =
            exit.at.is_none_or(|at| (-CLOCK_ERROR..gives_up_after).contains(&at.duration_since(stop_requested_at)));
        pod.celld_has_ended && exit.code == 0 && is_in_time
    };
    (0..members).map(|ordinal| observed.fleet.member_name(ordinal)).find(|name| {
        let pod = observed.stopped_pods.iter().chain(&observed.pods).find(|pod| pod.version.name == *name);
        !pod.is_some_and(|pod| is_clean(pod))
    })
}
