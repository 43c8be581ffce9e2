//! The order of a pass.
//!
//! Each step looks at the snapshot and either is content, names the next action, or gives the reason why the
//! steps after it must wait. `?` carries the last two upward.

mod children;
mod count;
mod deletion;
mod gates;
mod mesh;
mod network_policy;
mod preflight;
mod repair;
mod replacement;
mod roll;
mod routing;
mod scale;
mod seed;
mod storage;

use celld_api::{
    CelldFleet,
    fleet::{FleetStatus, Part},
    names::{LIFECYCLE_FINALIZER, SLEEPING},
};

pub(crate) use self::repair::CLAIMS_SETTLE;
use crate::{
    Action, Advice, Options, Report, Snapshot, Subject, healing,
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
    match (outcome, routing::run(pass)) {
        (Err(Stop::Act(action)), _) | (_, Err(Stop::Act(action))) => Step::Act(*action),
        (Ok(outcome) | Err(Stop::Report(outcome)), route) => {
            let route = route.ok().flatten();
            Step::Report(Box::new(status::report(snapshot, advice, &outcome, route.as_ref(), options)))
        }
    }
}

fn run(pass: Pass<'_>) -> Flow<Outcome> {
    let invalid = preflight::invalid(pass);
    if invalid.is_none() && !pass.has_finalizer() {
        let finalizers = pass.fleet.metadata.finalizers.iter().flatten().cloned();
        return act(Action::SetFinalizers(finalizers.chain([LIFECYCLE_FINALIZER.to_owned()]).collect()));
    }
    // Nothing that pauses or blocks the fleet may keep port 8081 open, the bucket unreserved or a Pod gated.
    let unprotected = aside(network_policy::restore(pass))?;
    aside(storage::restore(pass))?;
    let gated = aside(gates::release(pass))?;
    let unusable = invalid.clone().or_else(|| preflight::policy_failure(pass));
    if pass.fleet.is_paused() {
        aside(replacement::advance(pass))?;
        // A roll that has begun finishes.
        aside(roll::run(pass))?;
        let paused =
            Reason::MaintenancePaused.because("Changes to the workload wait until maintenance.paused is cleared");
        return Ok(invalid.unwrap_or(paused).followed_by(unprotected).followed_by(disks_at_risk(pass)));
    }
    if let Some(unusable) = unusable.clone()
        && pass.snapshot.workload().is_none()
    {
        aside(replacement::advance(pass))?;
        return Ok(unusable.followed_by(unprotected));
    }
    let (blocked, waiting) = match aside(converge(pass))? {
        Some(outcome) if outcome.reason.is_blocked() => (Some(outcome), None),
        waiting => (None, waiting),
    };
    // The roll and healing go on whatever blocks the rest.
    let unrolled = aside(roll::run(pass))?;
    let unhealed = aside(replacement::advance(pass))?.or(aside(repair::run(pass))?);
    let blocked = both(unusable, blocked.or(unrolled).or(unhealed));
    if let Some(at_risk) = disks_at_risk(pass) {
        return Ok(at_risk.followed_by(blocked));
    }
    // Always report when a disk will be replaced, even if something else blocks the fleet.
    let diagnosis = diagnosis(pass);
    if let Some(blocked) = blocked {
        return Ok(blocked.followed_by(diagnosis));
    }
    if let Some(message) = &pass.snapshot.repaired {
        return Ok(Reason::LifecycleProgress.because(message));
    }
    Ok(match diagnosis {
        Some(unschedulable) if unschedulable.reason.is_blocked() => unschedulable,
        down => both(gated.or(waiting), down).unwrap_or_else(|| progress(pass)),
    })
}

/// Says why no member's Pod is removed, and what a person can do.
fn disks_at_risk(pass: Pass<'_>) -> Option<Outcome> {
    let risk = healing::risk(pass.snapshot)?;
    let namespace = pass.fleet.namespace();
    let member = risk.members.first()?;
    Some(Reason::DisksAtRisk.because(format!(
        "The operator removes no member's Pod, as {risk}. To rescue the disks, keep the Pods running. Restore any \
        missing PersistentVolume, set persistentVolumeReclaimPolicy to Retain on the others, and follow \"Rescuing \
        deleted claims\" in docs/healing.md. To give the disks up, run `kubectl delete pvc/data-{member} pod/{member} -n \
        {namespace} --wait=false`, and wait until that member is Ready. Do the same for each of these members: {}",
        risk.members.join(", ")
    )))
}

/// The first reason, with both messages.
fn both(first: Option<Outcome>, second: Option<Outcome>) -> Option<Outcome> {
    match first {
        Some(first) => Some(first.followed_by(second)),
        None => second,
    }
}

/// What the healing plugin has to tell while it waits. A fleet that is well stays `Provisioned` whatever it says.
fn diagnosis(pass: Pass<'_>) -> Option<Outcome> {
    let is_well = pass.snapshot.workload()?.is_rolled_out() && !pass.snapshot.has_lost_or_deleted_claim();
    let is_waiting = pass.advice.patient.is_none() && !is_well;
    let decision = pass.advice.repair.as_ref().filter(|decision| is_waiting && !decision.message.is_empty())?;
    Some(
        if decision.reason == "MemberUnschedulable" { Reason::MemberUnschedulable } else { Reason::Provisioning }
            .because(&decision.message),
    )
}

fn converge(pass: Pass<'_>) -> Flow {
    preflight::check(pass)?;
    storage::reserve(pass)?;
    if let Some(refused) = aside(children::converge_supporting(pass))? {
        // What is wrong with a change that the fleet has not taken must not keep it from scaling.
        if let Some(workload) = pass.snapshot.workload().filter(|_| children::is_held(pass)) {
            aside(count::step(pass, workload))?;
        }
        return Err(Stop::Report(refused));
    }
    if pass.fleet.spec.runtime_image.is_none() {
        return stop(
            Reason::UnsupportedTransition,
            "spec.runtimeImage is not set; set it to a celld image pinned by digest",
        );
    }
    if !pass.snapshot.children.contains_key(&Part::Workload) {
        scale::check_claims(pass, pass.snapshot.count_to_create())?;
        storage::record_before_start(pass)?;
    }
    // A template that the API server refuses must not keep a person from scaling.
    let refused = aside(children::converge(pass, Part::Workload))?;
    // The roll comes before a scale-in, which waits for it.
    aside(roll::run(pass))?;
    let scaled = pass.snapshot.workload().map_or(Ok(()), |workload| count::step(pass, workload));
    refused.or(aside(scaled)?).map_or(Ok(()), |outcome| Err(Stop::Report(outcome)))
}

fn progress(pass: Pass<'_>) -> Outcome {
    if pass.is_asleep() {
        Reason::Sleeping.because("The preview is idle, and has no member until its next request")
    } else if !pass.snapshot.workload().is_some_and(crate::facts::Child::is_rolled_out) {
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

    /// The one way to zero members. Only a request that passes through the router can end it.
    fn is_asleep(self) -> bool {
        self.fleet.annotation(SLEEPING).is_some()
            && self.options.is_behind_router(self.fleet)
            && self.snapshot.children.iter().any(|(part, live)| part.is_routing() && crate::leads_to_router(live))
    }

    /// Stores a change to the status before the write that relies on it. False if the API server has refused it.
    fn save_status(self, change: impl FnOnce(&mut FleetStatus)) -> Flow<bool> {
        let stored = self.fleet.status.clone().unwrap_or_default();
        let mut status = stored.clone();
        change(&mut status);
        if status == stored {
            return Ok(true);
        }
        if self.snapshot.refusals.contains_key(&Subject::Status) {
            return Ok(false);
        }
        act(Action::SaveStatus(Box::new(status)))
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
    Act(Box<Action>),
    Report(Outcome),
}

type Flow<T = ()> = Result<T, Stop>;

fn act<T>(action: Action) -> Flow<T> {
    Err(Stop::Act(action.into()))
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
