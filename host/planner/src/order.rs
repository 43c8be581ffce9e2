//! The order of a pass.
//!
//! Each step looks at the snapshot and either is content, names the next action, or gives the reason why the
//! steps after it must wait. `?` carries the last two upward.

use celld_api::{fleet::Part, names::LIFECYCLE_FINALIZER};
use celld_model::{Action, FleetState, Options, Outcome, Reason, facts::Child};
use celld_policy::PolicyResults;

use crate::{
    planner::{Flow, Planner, Stop, act, stop, without_stopping},
    status::{self, Report},
    steps::{
        at_risk::disks_at_risk, children, count, deletion, gates, mesh, network_policy, preflight, repair, replacement,
        roll, routing, scale, seed, storage,
    },
};

/// What comes next in a pass.
#[derive(Debug)]
pub enum Step {
    /// Do this, note the result in the snapshot, and ask again.
    Act(Action),
    /// Nothing more can be done now. Report this.
    Report(Box<Report>),
    /// The fleet is deleted, and the operator has let go of it.
    Gone,
}

/// The next step for a fleet.
pub fn next(state: &FleetState, results: &PolicyResults, options: &Options) -> Step {
    let planner = Planner { state, observed: &state.observed, results, options, fleet: &state.observed.fleet };
    let outcome = match (planner.fleet.metadata.deletion_timestamp.is_some(), planner.has_finalizer()) {
        (true, false) => return Step::Gone,
        (true, true) => deletion::run(planner),
        (false, _) => run(planner),
    };
    match (outcome, routing::run(planner)) {
        (Err(Stop::Act(action)), _) | (_, Err(Stop::Act(action))) => Step::Act(*action),
        (Ok(outcome) | Err(Stop::Report(outcome)), route) => {
            let route = route.ok().flatten();
            Step::Report(Box::new(status::report(state, results, &outcome, route.as_ref(), options)))
        }
    }
}

fn run(planner: Planner<'_>) -> Flow<Outcome> {
    let invalid = preflight::invalid(planner);
    if invalid.is_none() && !planner.has_finalizer() {
        let finalizers = planner.fleet.metadata.finalizers.iter().flatten().cloned();
        return act(Action::SetFinalizers(finalizers.chain([LIFECYCLE_FINALIZER.to_owned()]).collect()));
    }
    // Nothing that pauses or blocks the fleet may keep port 8081 open, the bucket unreserved or a Pod gated.
    let unprotected = without_stopping(network_policy::restore(planner))?;
    without_stopping(storage::restore(planner))?;
    let gated = without_stopping(gates::release(planner))?;
    let unusable = invalid.clone().or_else(|| preflight::policy_failure(planner));
    if planner.fleet.is_paused() {
        without_stopping(replacement::advance(planner))?;
        // A roll that has begun finishes.
        without_stopping(roll::run(planner))?;
        let paused =
            Reason::MaintenancePaused.because("Changes to the workload wait until maintenance.paused is cleared");
        return Ok(invalid.unwrap_or(paused).followed_by(unprotected).followed_by(disks_at_risk(planner)));
    }
    if let Some(unusable) = unusable.clone()
        && planner.observed.workload().is_none()
    {
        without_stopping(replacement::advance(planner))?;
        return Ok(unusable.followed_by(unprotected));
    }
    let (blocked, waiting) = match without_stopping(converge(planner))? {
        Some(outcome) if outcome.reason.is_blocked() => (Some(outcome), None),
        waiting => (None, waiting),
    };
    // The roll and healing go on whatever blocks the rest.
    let unrolled = without_stopping(roll::run(planner))?;
    let unhealed = without_stopping(replacement::advance(planner))?.or(without_stopping(repair::run(planner))?);
    let blocked = both(unusable, blocked.or(unrolled).or(unhealed));
    if let Some(at_risk) = disks_at_risk(planner) {
        return Ok(at_risk.followed_by(blocked));
    }
    // Always report when a disk will be replaced, even if something else blocks the fleet.
    let diagnosis = diagnosis(planner);
    if let Some(blocked) = blocked {
        return Ok(blocked.followed_by(diagnosis));
    }
    if let Some(message) = &planner.state.scratch.repaired {
        return Ok(Reason::LifecycleProgress.because(message));
    }
    Ok(match diagnosis {
        Some(unschedulable) if unschedulable.reason.is_blocked() => unschedulable,
        down => both(gated.or(waiting), down).unwrap_or_else(|| progress(planner)),
    })
}

/// The first reason, with both messages.
fn both(first: Option<Outcome>, second: Option<Outcome>) -> Option<Outcome> {
    match first {
        Some(first) => Some(first.followed_by(second)),
        None => second,
    }
}

/// What the healing plugin has to tell while it waits. A fleet that is well stays `Provisioned` whatever it says.
fn diagnosis(planner: Planner<'_>) -> Option<Outcome> {
    let is_well = planner.observed.workload()?.is_rolled_out() && !planner.observed.has_lost_or_deleted_claim();
    let is_waiting = planner.results.target_pod_uid.is_none() && !is_well;
    let decision = planner.results.healing.as_ref().filter(|decision| is_waiting && !decision.message.is_empty())?;
    Some(
        if decision.reason == "MemberUnschedulable" { Reason::MemberUnschedulable } else { Reason::Provisioning }
            .because(&decision.message),
    )
}

fn converge(planner: Planner<'_>) -> Flow {
    preflight::check(planner)?;
    storage::check_pool(planner)?;
    if planner.fleet.spec.storage.initialization.is_some() {
        seed::open_gate(planner)?;
    } else {
        storage::reserve(planner)?;
    }
    if let Some(refused) = without_stopping(converge_supporting(planner))? {
        // What is wrong with a change that the fleet has not taken must not keep it from scaling.
        if let Some(workload) = planner.observed.workload().filter(|_| children::is_held(planner)) {
            without_stopping(count::step(planner, workload))?;
        }
        return Err(Stop::Report(refused));
    }
    if planner.fleet.spec.runtime_image.is_none() {
        return stop(
            Reason::UnsupportedTransition,
            "spec.runtimeImage is not set; set it to a celld image pinned by digest",
        );
    }
    if !planner.observed.children.contains_key(&Part::Workload) {
        scale::check_claims(planner, planner.observed.count_to_create())?;
        storage::record_before_start(planner)?;
    }
    // A template that the API server refuses must not keep a person from scaling.
    let refused = without_stopping(children::converge(planner, Part::Workload))?;
    // The roll comes before a scale-in, which waits for it.
    without_stopping(roll::run(planner))?;
    let scaled = planner.observed.workload().map_or(Ok(()), |workload| count::step(planner, workload));
    refused.or(without_stopping(scaled)?).map_or(Ok(()), |outcome| Err(Stop::Report(outcome)))
}

fn progress(planner: Planner<'_>) -> Outcome {
    if planner.is_asleep() {
        Reason::Sleeping.because("The preview is idle, and has no member until its next request")
    } else if !planner.observed.workload().is_some_and(Child::is_rolled_out) {
        Reason::Provisioning.because("Waiting for ready replicas")
    } else if planner.observed.is_in_mesh_transition() {
        Reason::Provisioning.because("Waiting for every member's Istio sidecar to be as spec.mesh asks")
    } else {
        Reason::Provisioned.because("Every member is Ready on the current template")
    }
}

fn converge_supporting(planner: Planner<'_>) -> Flow {
    mesh::mark(planner)?;
    // One foreign object must not keep the others from being repaired.
    let mut blocked = None;
    for part in Part::CORE.into_iter().filter(|part| *part != Part::Workload) {
        blocked = blocked.or(without_stopping(children::converge(planner, part))?);
    }
    blocked.or(without_stopping(mesh::converge(planner))?).map_or(Ok(()), |outcome| Err(Stop::Report(outcome)))
}
