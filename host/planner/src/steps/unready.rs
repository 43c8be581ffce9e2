//! Says why members are not Ready, in the words of the part of Kubernetes that knows. No decision reads the result.

use std::time::Duration;

use celld_api::healing::{Symptoms, image_or_configuration_wait};
use celld_model::{Action, FleetState, Observed, Target, act, facts::PodFacts};
use celld_sandbox::healing::ClaimPhase;

use crate::planner::{Flow, Planner};

/// Events are read only once a member has been unready for this long, so that an ordinary start costs no request.
const FIRST_READ_AFTER: Duration = Duration::from_secs(5);
/// Events are not watched, and a list of them is costly for the API server.
const READ_INTERVAL: Duration = Duration::from_secs(30);
/// celld usually finds its application within this time.
const USUAL_START: Duration = Duration::from_secs(20);
const CANNOT_CREATE: &str = "Kubernetes cannot create a member's Pod";

/// Reads the Events of the object that a member waits for, if only they can say why.
pub fn read_warning(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, .. } = planner;
    let Some(subject) = event_subject(observed) else { return Ok(()) };
    let is_fresh =
        state.memory.warning.as_ref().is_some_and(|read| {
            read.uid == subject.uid && observed.monotonic.saturating_sub(read.read_at) < READ_INTERVAL
        });
    if is_fresh || unready_for(state) < FIRST_READ_AFTER || state.scratch.refusals.contains_key(&Target::Warning) {
        return Ok(());
    }
    act(Action::ReadWarning(subject.uid.to_owned()))
}

/// Returns a sentence that names a member that is not Ready and the cause, or `None` if no cause is known.
pub fn cause(state: &FleetState) -> Option<String> {
    let observed = &state.observed;
    let cause = cause_from_events(state)
        .or_else(|| unready_pods(observed).find_map(|pod| pod_cause(pod, observed.fleet.namespace())));
    match (cause, nothing_deployed(state)) {
        (Some(cause), Some(hint)) => Some(format!("{cause}. {hint}")),
        (cause, hint) => cause.or(hint),
    }
}

/// Returns true if the cause may become known with time alone, and without a change to any watched object.
pub fn needs_polling(state: &FleetState) -> bool {
    state.memory.timers.unready_since.is_some()
        && (event_subject(&state.observed).is_some() || unready_for(state) < USUAL_START)
}

/// An object whose Events may say why a member does not start.
struct EventSubject<'a> {
    uid: &'a str,
    /// What is wrong, as the start of a sentence that the Event's message completes.
    problem: String,
}

fn event_subject(observed: &Observed) -> Option<EventSubject<'_>> {
    let workload = observed.workload()?;
    if observed.pods.len() < workload.replicas().unsigned_abs() as usize {
        // A quota or admission refuses the Pod. A Deployment copies that from its ReplicaSet into a condition.
        if workload.status.replica_failure().is_some() {
            return None;
        }
        return Some(EventSubject { uid: workload.metadata.uid.as_deref()?, problem: CANNOT_CREATE.to_owned() });
    }
    unready_pods(observed).filter(|pod| pod.unschedulable.is_none() && !pod.gated).find_map(|pod| {
        let name = &pod.version.name;
        let claim = pod.ordinal(&observed.fleet, workload).and_then(|ordinal| observed.claim(ordinal));
        if let Some(claim) = claim.filter(|claim| claim.phase == ClaimPhase::Pending) {
            return Some(EventSubject {
                uid: &claim.version.uid,
                problem: format!("The volume of {name} cannot be created"),
            });
        }
        let is_being_set_up = pod.node.is_some() && !pod.has_started() && Symptoms::may_wait_for_volume(&pod.waiting);
        is_being_set_up
            .then(|| EventSubject { uid: &pod.version.uid, problem: format!("The node cannot set up {name}") })
    })
}

fn cause_from_events(state: &FleetState) -> Option<String> {
    if let Some(failure) = state.observed.workload()?.status.replica_failure() {
        return Some(format!("{CANNOT_CREATE}: {failure}"));
    }
    let subject = event_subject(&state.observed)?;
    let read = state.memory.warning.as_ref().filter(|read| read.uid == subject.uid)?;
    Some(format!("{}: {}", subject.problem, read.message.as_ref()?))
}

/// Returns the cause that a Pod's own status gives.
fn pod_cause(pod: &PodFacts, namespace: &str) -> Option<String> {
    let name = &pod.version.name;
    if let Some((_, message)) = &pod.unschedulable {
        return Some(format!("The scheduler finds no node for {name}: {message}"));
    }
    if let Some(reason) = image_or_configuration_wait(&pod.waiting) {
        let detail = pod.waiting_message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
        return Some(format!("Member {name} cannot start ({reason}){detail}"));
    }
    let exit = pod.last_exit.as_ref()?;
    Some(format!(
        "Member {name} exited with code {} ({}); `kubectl logs {name} -n {namespace} --previous` shows what it printed",
        exit.code, exit.reason
    ))
}

/// celld does not turn Ready on an empty bucket. Older versions exit with code 1, and newer ones wait.
fn nothing_deployed(state: &FleetState) -> Option<String> {
    let observed = &state.observed;
    let fleet = &observed.fleet;
    let has_been_ready = fleet
        .status
        .as_ref()
        .and_then(|status| status.rollout.as_ref())
        .is_some_and(|rollout| rollout.record.proven || !rollout.record.previous.is_empty());
    let may_lack_application = |pod: &PodFacts| match &pod.last_exit {
        _ if pod.ready => false,
        Some(exit) => exit.code == 1,
        None => pod.has_started() && unready_for(state) >= USUAL_START,
    };
    if has_been_ready || observed.pods.is_empty() || !observed.pods.iter().all(|pod| may_lack_application(pod)) {
        return None;
    }
    let target = format!("{} -n {}", fleet.name(), fleet.namespace());
    Some(format!(
        "The fleet has never been Ready, so probably no application is deployed. Run `celld-operator deploy {target} PATH`. If one is deployed, test the store with `celld-operator check {target}`"
    ))
}

fn unready_pods(observed: &Observed) -> impl Iterator<Item = &PodFacts> {
    observed.pods.iter().map(|pod| &**pod).filter(|pod| !pod.ready && !pod.is_terminating() && !pod.finished)
}

fn unready_for(state: &FleetState) -> Duration {
    state.memory.timers.unready_since.map_or(Duration::ZERO, |since| state.observed.monotonic.saturating_sub(since))
}
