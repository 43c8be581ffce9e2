//! Stops every member at once, for `maintenance.stopped` or for a `StopAll` upgrade, and starts them again.
//!
//! One write scales the workload to zero and gives it an annotation with its count. Another restores the count and
//! removes the annotation. Nothing else is stored, so the operator can crash at any step. The first row that applies
//! decides:
//!
//! | The workload | Next step |
//! |---|---|
//! | It has members, and must stop | Scale it to zero, on its old template |
//! | It has members and the annotation, and need not stop | Remove the annotation, because someone else has ended the stop |
//! | A Pod may still be running | Wait |
//! | This process has not seen it without Pods for a whole lease | Wait |
//! | Its template is out of date | Write the template, in `children.rs` |
//! | `maintenance.stopped` is set | None |
//! | Anything else | Scale it to the count that it had |

use std::time::Duration;

use celld_api::{
    fleet::{FleetReason, Lifecycle, UpgradeStrategy},
    names::STOPPED_REPLICAS,
};
use celld_guard::FORCE_DELETE_AFTER;
use celld_model::{
    Action, FleetState, Observed, Outcome, Stop, Target, act,
    facts::{Child, celld_container, image_digest},
};
use jiff::Timestamp;

use super::{at_risk::disks_at_risk, children, scale};
use crate::planner::{Flow, Planner, stop};

const STOP_ALL: &str = "the image changes, and maintenance.upgradeStrategy is StopAll";

/// Scales the workload to zero if the fleet has `maintenance.stopped`. No plugin can prevent this.
pub fn stop_if_asked(planner: Planner<'_>) -> Flow {
    let Some(workload) = planner.observed.workload() else { return Ok(()) };
    let has_stopped_replicas = workload.stopped_replicas().is_some();
    let has_members = workload.replicas() > 0;
    if planner.fleet.is_stopped() && (has_members || !has_stopped_replicas) {
        return stop_members(planner, workload, "maintenance.stopped is set");
    }
    // A person or an earlier version of the operator has started the members, so the stop is over.
    if has_stopped_replicas && has_members && !planner.state.scratch.refusals.contains_key(&Target::WorkloadAnnotation)
    {
        let desired = children::in_sync(planner, workload);
        return act(Action::AnnotateWorkload { workload: without_stopped_replicas(workload).into(), desired });
    }
    Ok(())
}

/// Holds an update of the workload back until the members have stopped, if they are stopping or if the update is a
/// `StopAll` upgrade.
pub fn before_update(planner: Planner<'_>, live: &Child, update: &Child) -> Flow {
    if planner.observed.is_in_full_stop() {
        return wait_for_members_and_leases(planner);
    }
    let changes_image = live.spec.image().and_then(image_digest) != update.spec.image().and_then(image_digest);
    let has_members = live.replicas() > 0 || !planner.observed.pods.is_empty();
    if changes_image && has_members && planner.fleet.upgrade_strategy() == UpgradeStrategy::StopAll {
        return stop_members(planner, live, STOP_ALL);
    }
    Ok(())
}

/// Stops the members if `StopAll` was set while they were already moving to another image one by one.
pub fn interrupt_rolling_upgrade(planner: Planner<'_>) -> Flow {
    let Planner { observed, fleet, .. } = planner;
    let Some(workload) = observed.workload() else { return Ok(()) };
    // Admission may give every Pod another image than its template has, so that alone does not show an upgrade.
    let has_outdated_pod = workload.is_observed() && workload.status.updated_replicas < workload.status.replicas;
    let is_upgrading = has_outdated_pod && workload.has_image_of(fleet) && has_pod_with_other_image(observed);
    if is_upgrading && fleet.upgrade_strategy() == UpgradeStrategy::StopAll && !observed.is_in_full_stop() {
        return stop_members(planner, workload, STOP_ALL);
    }
    Ok(())
}

/// Returns true if a missing workload must be created with no members. Under `StopAll`, a member of the earlier workload
/// may still run another image, or hold a lease.
pub fn must_create_stopped(observed: &Observed) -> bool {
    let fleet = &observed.fleet;
    let wanted = fleet.spec.runtime_image.as_deref().and_then(image_digest);
    let had_other_image = observed.workload_image().is_some_and(|image| image_digest(image) != wanted);
    let is_upgrade = had_other_image || has_pod_with_other_image(observed);
    fleet.is_stopped() || is_upgrade && fleet.upgrade_strategy() == UpgradeStrategy::StopAll
}

fn has_pod_with_other_image(observed: &Observed) -> bool {
    let wanted = observed.fleet.spec.runtime_image.as_deref().and_then(image_digest);
    observed.pods.iter().any(|pod| !pod.finished && pod.image_digest.is_some() && pod.image_digest.as_deref() != wanted)
}

/// Starts the members of a stopped workload, unless the fleet is to stay stopped. All of them come back, whatever
/// `spec.replicas` says by now, because any disk may hold the only copy of a write.
pub fn start_unless_stopped(planner: Planner<'_>, workload: &Child) -> Flow {
    let Some(count) = workload.stopped_replicas() else { return Ok(()) };
    if planner.fleet.is_stopped() {
        return Ok(());
    }
    wait_for_members_and_leases(planner)?;
    // If the members started on the old image, they would have to stop again.
    if children::in_sync(planner, workload).is_none() && !workload.has_image_of(planner.fleet) {
        return stop(
            FleetReason::LifecycleBlocked,
            "The members stay stopped, because the new image cannot be written yet. To start them now, restore the earlier image",
        );
    }
    scale::check_refusal(planner, workload)?;
    scale::check_claims(planner, count)?;
    scale::write(planner, without_stopped_replicas(workload), count, "the full stop is over")
}

fn without_stopped_replicas(workload: &Child) -> Child {
    let mut workload = workload.clone();
    workload.metadata.annotations.get_or_insert_default().remove(STOPPED_REPLICAS);
    workload
}

/// Records on a workload the count that it starts with later.
pub fn set_stopped_replicas(workload: &mut Child, count: i32) {
    workload.metadata.annotations.get_or_insert_default().insert(STOPPED_REPLICAS.to_owned(), count.to_string());
}

/// Returns the outcome for a fleet that has `maintenance.stopped`.
pub fn outcome(observed: &Observed) -> Outcome {
    wait_for_members(observed).unwrap_or_else(|| {
        let count = observed.stopped_replicas().unwrap_or_else(|| observed.count_to_create());
        Outcome::new(
            FleetReason::Stopped,
            format!("No member runs. Clear maintenance.stopped to start {count} members"),
        )
    })
}

/// Returns when to reconcile a stopped fleet again, although none of its objects may change by then.
pub fn wake_at(state: &FleetState) -> Option<Timestamp> {
    let observed = &state.observed;
    observed.stopped_replicas()?;
    let overdue_at = observed.pods.iter().filter_map(|pod| Some(pod.deletion_due? + confirmation_time()));
    let leases_end_at = lease_time_left(state).map(|left| observed.now + left);
    overdue_at.chain(leases_end_at).filter(|at| *at > observed.now).min()
}

fn stop_members(planner: Planner<'_>, workload: &Child, cause: &str) -> Flow {
    scale::check_refusal(planner, workload)?;
    planner.require_live()?;
    if let Some(at_risk) = disks_at_risk(planner) {
        return Err(Stop::Wait(at_risk));
    }
    let running = if workload.replicas() > 0 { workload.replicas() } else { planner.observed.count_to_create() };
    let mut stopped = workload.clone();
    set_stopped_replicas(&mut stopped, workload.stopped_replicas().unwrap_or(running));
    scale::write(planner, stopped, 0, cause)
}

fn wait_for_members_and_leases(planner: Planner<'_>) -> Flow {
    if let Some(waiting) = wait_for_members(planner.observed) {
        return Err(Stop::Wait(waiting));
    }
    if lease_time_left(planner.state) != Some(Duration::ZERO) {
        return stop(FleetReason::LifecycleProgress, "Every member has stopped; waiting for their leases to end");
    }
    // The cache may not show a Pod that was created just before the stop. After the live read, the plan comes here again.
    planner.require_live()
}

/// Returns the reason to wait if a Pod may still be running. Such a Pod is never force-deleted, because its celld could
/// go on running beside a newer version.
fn wait_for_members(observed: &Observed) -> Option<Outcome> {
    let mut running = observed.pods.iter().filter(|pod| !pod.finished);
    let overdue =
        running.clone().find(|pod| pod.deletion_due.is_some_and(|due| observed.now >= due + confirmation_time()));
    if let Some(pod) = overdue {
        let name = &pod.version.name;
        let namespace = observed.fleet.namespace();
        let message = format!(
            "The node of {name} has not confirmed that the member stopped. Once you know that the node is off, run `kubectl delete pod {name} -n {namespace} --force`"
        );
        return Some(Outcome::new(FleetReason::LifecycleBlocked, message));
    }
    let name = &running.next()?.version.name;
    Some(Outcome::new(FleetReason::LifecycleProgress, format!("Stopping every member; waiting for {name}")))
}

/// A node has this long after a Pod's grace period to confirm that the Pod has stopped.
fn confirmation_time() -> Duration {
    Duration::from_millis(FORCE_DELETE_AFTER.unsigned_abs())
}

/// Returns how much longer a stopped member's lease may last, or `None` if a member may still renew its lease.
fn lease_time_left(state: &FleetState) -> Option<Duration> {
    let observed = &state.observed;
    if !observed.has_fully_stopped() {
        return None;
    }
    // If the timer has not started yet, the wait begins now.
    let since = state.memory.timers.all_stopped_since.unwrap_or(observed.monotonic);
    // The members ran with the lease of the live template, which the same edit may have changed in the spec.
    let spec = observed.workload()?.spec.read();
    let variables = celld_container(&spec).and_then(|container| container["env"].as_array());
    let variable = variables.into_iter().flatten().find(|variable| variable["name"] == "CELLD_TTL_MS");
    let lease = match variable.and_then(|variable| variable["value"].as_str()?.parse::<u32>().ok()) {
        Some(milliseconds) => Duration::from_millis(milliseconds.into()),
        None => Duration::from_secs(Lifecycle::LEASE_SECONDS.unsigned_abs().into()),
    };
    Some(lease.saturating_sub(observed.monotonic.saturating_sub(since)))
}
