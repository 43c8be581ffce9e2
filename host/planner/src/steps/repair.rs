//! Carries out the healing plugin's verdict. A reconcile makes at most one repair, and checks it again on a live read.

use std::time::Duration;

use celld_api::{
    fleet::{EventReason, FleetReason, Layout},
    healing::Symptoms,
};
use celld_events::Event;
use celld_guard::RepairApproval;
use celld_model::{
    Action, FleetState, HealingAnnotation, Observed, Target, Violation, act,
    facts::{Child, PodFacts, ReplacementMarker},
};
use celld_policy::healing;
use celld_sandbox::healing::{Decision, Verdict};
use jiff::{SignedDuration, Timestamp};

use super::children;
use crate::planner::{Flow, Planner, stop};

/// Events are not watched, so those of a Pod that may be waiting for its volume are read this often.
const EVENT_READ_INTERVAL: Duration = Duration::from_secs(9);
/// A repair waits this long after a claim is lost or deleted. `kubectl delete pvc --all` deletes one claim after
/// another, and acting on the first would hide that there are several.
pub const WAIT_FOR_MORE_CLAIM_DELETIONS: SignedDuration = SignedDuration::from_secs(3);

/// Carries out the healing plugin's verdict. `Ok(Some(violation))` means that the guard rejected the verdict on a live
/// read, and that no repair is made.
pub fn run(planner: Planner<'_>) -> Flow<Option<Violation>> {
    let Planner { state, observed, results, .. } = planner;
    let Some(workload) = observed.workload() else { return Ok(None) };
    if observed.is_in_full_stop() {
        return Ok(None);
    }
    let annotation = HealingAnnotation::of(workload);
    if is_change_over(observed, workload, &annotation) {
        write_annotation(planner, workload, &HealingAnnotation { change: None, ..annotation.clone() })?;
    }
    read_pod_events(planner, workload)?;
    let Some(decision) = &results.healing else { return Ok(None) };
    let (Verdict::ForceDelete(ordinal) | Verdict::Restart(ordinal) | Verdict::ReplaceDisk(ordinal)) = decision.verdict
    else {
        return Ok(None);
    };
    let ordinal = ordinal.cast_signed();
    if let Some(pod) = observed.member(ordinal)
        && let Some(refusal) = state.scratch.refusals.get(&Target::Pod(pod.version.name.clone()))
        && can_repair(planner, pod)
    {
        return stop(
            FleetReason::InfrastructureBlocked,
            format!("The API server refused the repair of {}: {refusal}", pod.version.name),
        );
    }

    // The guard has accepted the verdict on the cached state. It checks the present state again before each action.
    let facts = healing::facts(state, results, workload, planner.options);
    // A rate-limited restart is stored before the Pod is deleted. If this reconcile has stored it, it must not count as
    // an earlier restart.
    let restarted_at = annotation.restarted_at.filter(|at| *at != observed.now).map(Timestamp::as_millisecond);
    let approval = match celld_guard::check_repair(planner.fleet, &facts, decision.verdict, restarted_at) {
        Ok(approval) => approval,
        Err(violation) => return Ok(state.scratch.live_read_claims_below.is_some().then_some(violation)),
    };
    let Some(pod) = observed.member(ordinal) else { return Ok(None) };
    if !can_repair(planner, pod) || must_wait(state, decision.verdict, pod) {
        return Ok(None);
    }

    planner.require_live()?;
    if approval == RepairApproval::RateLimited && annotation.restarted_at != Some(observed.now) {
        // The restart is stored first. If that is refused, there is no restart.
        write_annotation(planner, workload, &HealingAnnotation { restarted_at: Some(observed.now), ..annotation })?;
        return Ok(None);
    }
    act(repair_action(planner, decision, pod, ordinal))
}

/// Returns true if this is the Pod that the plugin saw, and not a successor, and if no other repair is under way.
fn can_repair(planner: Planner<'_>, pod: &PodFacts) -> bool {
    let is_same_pod = Some(&pod.version.uid) == planner.results.target_pod_uid.as_ref();
    let is_replacing_a_disk = planner.observed.pods.iter().any(|pod| pod.replacement_marker.is_some());
    is_same_pod && !pod.force_deleted && !is_replacing_a_disk && planner.state.scratch.repaired.is_none()
}

/// Returns true if this process has not yet seen the member's state for long enough, by its own clock.
fn must_wait(state: &FleetState, verdict: Verdict, pod: &PodFacts) -> bool {
    if let Verdict::ForceDelete(_) = verdict {
        return !healing::has_outlasted_grace(state, pod);
    }
    state.observed.has_lost_or_deleted_claim()
        && state.observed.now < healing::observed_since(state) + WAIT_FOR_MORE_CLAIM_DELETIONS
}

fn repair_action(planner: Planner<'_>, decision: &Decision, pod: &PodFacts, ordinal: i32) -> Action {
    let message = repair_message(decision, &pod.version.name);
    let pod = pod.version.clone();
    if let (Verdict::ReplaceDisk(_), Some(claim)) = (decision.verdict, planner.observed.claim(ordinal)) {
        let replacement_marker = ReplacementMarker {
            fleet_uid: planner.fleet.uid().to_owned(),
            claim_uid: claim.version.uid.clone(),
            claim_version: claim.version.resource_version.clone(),
            committed: false,
        };
        return Action::BeginReplacement { pod, replacement_marker, message };
    }
    let force = matches!(decision.verdict, Verdict::ForceDelete(_));
    let event = force.then(|| Event::warning(EventReason::MemberForceDeleted, &message));
    Action::WithMessages { action: Box::new(Action::DeletePod { pod, force }), event, repair: Some(message) }
}

/// A change is over once every member is Ready on it and its soak has ended, or once it has been reverted.
fn is_change_over(observed: &Observed, workload: &Child, annotation: &HealingAnnotation) -> bool {
    let Some(change) = &annotation.change else { return false };
    let status = &workload.status;
    // A StatefulSet that was created again has no earlier template to go back to.
    let is_reverted = change.placement_before.is_some()
        && workload.is_observed()
        && status.current_revision == status.update_revision
        && status.replicas == workload.replicas()
        && status.updated_replicas == workload.replicas();
    (workload.is_rolled_out() || is_reverted) && observed.unfinished_change_since().is_none()
}

/// Reads the Events of the one member that is down, if it may be waiting for its volume.
fn read_pod_events(planner: Planner<'_>, workload: &Child) -> Flow {
    let Planner { state, observed, .. } = planner;
    let mut unready = observed.pods.iter().filter(|pod| !pod.ready && !pod.is_terminating());
    let Some(pod) = unready.next() else { return Ok(()) };
    if unready.next().is_some() || planner.fleet.layout() != Layout::Persistent {
        return Ok(());
    }
    let volume = pod.ordinal(planner.fleet, workload).and_then(|ordinal| observed.claim(ordinal)?.volume.clone());
    let Some(volume) = volume else { return Ok(()) };
    if !Symptoms::may_wait_for_volume(&pod.waiting) {
        return Ok(());
    }
    if let Some(refusal) = state.scratch.refusals.get(&Target::PodEvents) {
        return stop(
            FleetReason::InfrastructureBlocked,
            format!(
                "The operator cannot tell why {} does not start; let its Role list Events: {refusal}",
                pod.version.name
            ),
        );
    }
    // A repair relies only on Events that this reconcile has read.
    let max_age = if planner.results.target_pod_uid.is_some() { Duration::ZERO } else { EVENT_READ_INTERVAL };
    let last = state.memory.pod_events.as_ref().filter(|read| read.pod_uid == pod.version.uid);
    if last.is_some_and(|read| observed.monotonic.saturating_sub(read.read_at) <= max_age) {
        return Ok(());
    }
    act(Action::ReadPodEvents { pod_uid: pod.version.uid.clone(), volume })
}

/// Returns the message for a repair. It names the member even if the plugin's message does not.
fn repair_message(decision: &Decision, member: &str) -> String {
    if decision.message.contains(member) {
        decision.message.clone()
    } else {
        format!("Repairing member {member} ({}): {}", decision.reason, decision.message)
    }
}

fn write_annotation(planner: Planner<'_>, workload: &Child, annotation: &HealingAnnotation) -> Flow {
    if planner.state.scratch.refusals.contains_key(&Target::WorkloadAnnotation) {
        return Ok(());
    }
    let mut object = Box::new(workload.clone());
    annotation.write_to(&mut object);
    act(Action::AnnotateWorkload { workload: object, desired: children::in_sync(planner, workload) })
}
