//! Carries out the healing plugin's verdict: one repair in a pass, checked again on a live read.

use std::time::Duration;

use celld_api::{fleet::Layout, healing::Symptoms};
use celld_events::Event;
use celld_guard::RepairApproval;
use celld_model::{
    Action, HealingAnnotation, Observed, Reason, Target,
    facts::{Child, ReplacementMarker},
};
use celld_policy::healing;
use celld_sandbox::healing::{Decision, Verdict};
use jiff::{SignedDuration, Timestamp};

use super::children;
use crate::planner::{Flow, Planner, act, stop};

/// Events are not watched, so those of a Pod that may be waiting for its volume are read this often.
const EVENT_READS: Duration = Duration::from_secs(9);
/// `kubectl delete pvc --all` deletes one claim after another. Acting on the first would hide that there are several.
pub const CLAIMS_SETTLE: SignedDuration = SignedDuration::from_secs(3);

pub fn run(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, .. } = planner;
    let Some(workload) = observed.workload() else { return Ok(()) };
    let annotation = HealingAnnotation::of(workload);
    if is_change_over(observed, workload, &annotation) {
        write_annotation(planner, workload, &HealingAnnotation { change: None, ..annotation.clone() })?;
    }
    read_pod_events(planner, workload)?;
    let Some(decision) = &planner.results.healing else { return Ok(()) };
    let (Verdict::ForceDelete(ordinal) | Verdict::Restart(ordinal) | Verdict::ReplaceDisk(ordinal)) = decision.verdict
    else {
        return Ok(());
    };
    let ordinal = ordinal.cast_signed();
    // The verdict is about the Pod that the plugin saw, and no successor of it.
    let pod = observed.member(ordinal).filter(|pod| Some(&pod.version.uid) == planner.results.target_pod_uid.as_ref());
    let is_busy = state.scratch.repaired.is_some() || observed.pods.iter().any(|pod| pod.replacement_marker.is_some());
    let Some(pod) = pod.filter(|pod| !is_busy && !pod.force_deleted) else { return Ok(()) };
    if let Some(refusal) = state.scratch.refusals.get(&Target::Pod(pod.version.name.clone())) {
        return stop(
            Reason::InfrastructureBlocked,
            format!("The API server refused the repair of {}: {refusal}", pod.version.name),
        );
    }

    let must_wait = match decision.verdict {
        Verdict::ForceDelete(_) => !healing::has_outlasted_grace(state, pod),
        _ => observed.has_lost_or_deleted_claim() && observed.now < healing::observed_since(state) + CLAIMS_SETTLE,
    };
    if must_wait {
        return Ok(());
    }

    // A restart that this very pass has recorded is the one being made.
    let restarted_at = annotation.restarted_at.filter(|at| *at != observed.now).map(Timestamp::as_millisecond);
    let facts = healing::facts(state, planner.results, workload, planner.options);
    let Ok(approval) = celld_guard::check_repair(planner.fleet, &facts, decision.verdict, restarted_at) else {
        return Ok(());
    };
    planner.require_live(0)?;
    if approval == RepairApproval::RateLimited && annotation.restarted_at != Some(observed.now) {
        return write_annotation(
            planner,
            workload,
            &HealingAnnotation { restarted_at: Some(observed.now), ..annotation },
        );
    }
    let (version, message) = (pod.version.clone(), repair_message(decision, &pod.version.name));
    let (force, event) = match (decision.verdict, observed.claim(ordinal)) {
        (Verdict::ReplaceDisk(_), Some(claim)) => {
            let (claim_uid, claim_version) = (claim.version.uid.clone(), claim.version.resource_version.clone());
            let replacement_marker = ReplacementMarker {
                fleet_uid: planner.fleet.uid().to_owned(),
                claim_uid,
                claim_version,
                committed: false,
            };
            return act(Action::BeginReplacement { pod: version, replacement_marker, message });
        }
        (Verdict::ForceDelete(_), _) => (true, Some(Event::warning("MemberForceDeleted", &message))),
        _ => (false, None),
    };
    act(Action::WithEvent { action: Box::new(Action::DeletePod { pod: version, force }), event, repair: Some(message) })
}

/// A change is over once every member is Ready on it and its soak has ended, or once it has been reverted.
fn is_change_over(observed: &Observed, workload: &Child, annotation: &HealingAnnotation) -> bool {
    let Some(change) = &annotation.change else { return false };
    let status = &workload.status;
    // A StatefulSet that was created again has no earlier template to go back to.
    let is_reverted = change.placement_before.is_some()
        && workload.is_observed()
        && status.current_revision == status.update_revision
        && [status.replicas, status.updated_replicas] == [workload.replicas(); 2];
    (workload.is_rolled_out() || is_reverted) && observed.unfinished_change_since().is_none()
}

/// Reads the Events of the one member that is down, if it may be waiting for its volume.
fn read_pod_events(planner: Planner<'_>, workload: &Child) -> Flow {
    let Planner { state, observed, .. } = planner;
    let mut unready = observed.pods.iter().filter(|pod| !pod.ready && !pod.is_terminating());
    let (Some(pod), None, Layout::Persistent) = (unready.next(), unready.next(), planner.fleet.layout()) else {
        return Ok(());
    };
    let volume = pod.ordinal(planner.fleet, workload).and_then(|ordinal| observed.claim(ordinal)?.volume.clone());
    let (Some(volume), true) = (volume, Symptoms::may_wait_for_volume(&pod.waiting)) else { return Ok(()) };
    if let Some(refusal) = state.scratch.refusals.get(&Target::PodEvents) {
        return stop(
            Reason::InfrastructureBlocked,
            format!(
                "The operator cannot tell why {} does not start; let its Role list Events: {refusal}",
                pod.version.name
            ),
        );
    }
    // A repair goes by what this very pass has read.
    let max_age = if planner.results.target_pod_uid.is_some() { Duration::ZERO } else { EVENT_READS };
    let last = state.memory.pod_events.as_ref().filter(|read| read.pod_uid == pod.version.uid);
    if last.is_some_and(|read| observed.monotonic.saturating_sub(read.read_at) <= max_age) {
        return Ok(());
    }
    act(Action::ReadPodEvents { pod_uid: pod.version.uid.clone(), volume })
}

/// Whatever a plugin says or leaves unsaid, the record of a delete names the member.
fn repair_message(decision: &Decision, member: &str) -> String {
    if decision.message.contains(member) {
        decision.message.clone()
    } else {
        format!("Repairing member {member} ({}): {}", decision.reason, decision.message)
    }
}

fn write_annotation(planner: Planner<'_>, workload: &Child, annotation: &HealingAnnotation) -> Flow {
    if planner.state.scratch.refusals.contains_key(&Target::HealingAnnotation) {
        return Ok(());
    }
    let mut object = Box::new(workload.clone());
    annotation.write_to(&mut object);
    act(Action::AnnotateWorkload { workload: object, desired: children::in_sync(planner, workload) })
}
