//! The order of a pass.
//!
//! Each step looks at the snapshot and either is content, names the next action, or gives the reason why the
//! steps after it must wait. `?` carries the last two upward.

mod children;
mod deletion;
mod gates;
mod preflight;
mod scale;
mod storage;

use celld_api::{CelldFleet, fleet::Part, names::LIFECYCLE_FINALIZER};

use crate::{
    Action, Advice, Options, Report, Snapshot,
    outcome::{Outcome, Reason},
    status,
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
pub fn next(snapshot: &Snapshot, advice: &Advice, options: &Options) -> Step {
    let pass = Pass { snapshot, advice, options, fleet: &snapshot.fleet };
    let outcome = match (pass.fleet.metadata.deletion_timestamp.is_some(), pass.has_finalizer()) {
        (true, false) => return Step::Gone,
        (true, true) => deletion::run(pass),
        (false, _) => run(pass),
    };
    match outcome {
        Ok(outcome) | Err(Stop::Report(outcome)) => Step::Report(Box::new(status::report(snapshot, advice, &outcome))),
        Err(Stop::Act(action)) => Step::Act(action),
    }
}

fn run(pass: Pass<'_>) -> Flow<Outcome> {
    let invalid = preflight::invalid(pass);
    if invalid.is_none() && !pass.has_finalizer() {
        let finalizers = pass.fleet.metadata.finalizers.iter().flatten().cloned();
        return act(Action::SetFinalizers(finalizers.chain([LIFECYCLE_FINALIZER.to_owned()]).collect()));
    }
    // A gated Pod is a member that is down, so nothing that blocks the fleet may keep it gated.
    let gated = aside(gates::release(pass))?;
    if pass.fleet.is_paused() {
        let paused =
            || Reason::MaintenancePaused.because("Changes to the workload wait until maintenance.paused is cleared");
        return Ok(invalid.unwrap_or_else(paused));
    }
    let unusable = invalid.or_else(|| preflight::policy_failure(pass));
    if let Some(outcome) = unusable.as_ref().filter(|_| pass.snapshot.workload().is_none()) {
        return Ok(outcome.clone());
    }
    let (blocked, waiting) = match aside(converge(pass))? {
        Some(outcome) if outcome.reason.is_blocked() => (Some(outcome), None),
        waiting => (None, waiting),
    };
    let blocked = match (unusable, blocked) {
        (Some(first), Some(second)) => Some(first.reason.because(format!("{}. {}", first.message, second.message))),
        (first, second) => first.or(second),
    };
    Ok(blocked.or(gated).or(waiting).unwrap_or_else(|| progress(pass)))
}

fn converge(pass: Pass<'_>) -> Flow {
    preflight::check(pass)?;
    storage::reserve(pass)?;
    children::converge_supporting(pass)?;
    if pass.fleet.spec.runtime_image.is_none() {
        return stop(
            Reason::UnsupportedTransition,
            "spec.runtimeImage is not set; set it to a celld image pinned by digest",
        );
    }
    if !pass.snapshot.children.contains_key(&Part::Workload) {
        scale::check_claims(pass, pass.fleet.spec.replicas)?;
    }
    // A template that the API server refuses must not keep a person from scaling.
    let refused = aside(children::converge(pass, Part::Workload))?;
    let scaled = pass.snapshot.workload().map_or(Ok(()), |workload| scale::step(pass, workload));
    refused.or(aside(scaled)?).map_or(Ok(()), |outcome| Err(Stop::Report(outcome)))
}

fn progress(pass: Pass<'_>) -> Outcome {
    if !pass.snapshot.workload().is_some_and(crate::facts::Child::is_rolled_out) {
        Reason::Provisioning.because("Waiting for ready replicas")
    } else if pass.snapshot.is_in_mesh_transition() {
        Reason::Provisioning.because("Waiting for every member's Istio sidecar to be as spec.mesh asks")
    } else {
        Reason::Provisioned.because("Every member is Ready on the current template")
    }
}

#[derive(Clone, Copy)]
struct Pass<'a> {
    snapshot: &'a Snapshot,
    advice: &'a Advice,
    options: &'a Options,
    fleet: &'a CelldFleet,
}

impl Pass<'_> {
    fn has_finalizer(self) -> bool {
        self.fleet.metadata.finalizers.iter().flatten().any(|name| name == LIFECYCLE_FINALIZER)
    }

    /// Caches lag, and hide objects without the fleet's label. What creates or deletes looks for itself first.
    fn require_live(self, claims_below: i32) -> Flow {
        if self.snapshot.live.is_some_and(|read| read >= claims_below) {
            Ok(())
        } else {
            act(Action::ReadLive { claims_below })
        }
    }
}

enum Stop {
    Act(Action),
    Report(Outcome),
}

type Flow<T = ()> = Result<T, Stop>;

fn act<T>(action: Action) -> Flow<T> {
    Err(Stop::Act(action))
}

fn stop<T>(reason: Reason, message: impl Into<String>) -> Flow<T> {
    Err(Stop::Report(reason.because(message)))
}

/// Lets a step's actions through, and sets its reason aside so that later steps still run.
fn aside(flow: Flow) -> Flow<Option<Outcome>> {
    match flow {
        Ok(()) => Ok(None),
        Err(Stop::Report(outcome)) => Ok(Some(outcome)),
        Err(action) => Err(action),
    }
}
