//! From the scene around one preview to what should be done about it, in the same two halves as for a fleet.

mod child;
mod ending;
mod lifetime;
mod readiness;
mod sleep;
mod start;
mod state;
mod status;
mod validation;

use std::sync::Arc;

use celld_api::{
    CelldFleet, CelldPreview, CelldStorageReservation,
    preview::{PreviewPhase, PreviewStatus},
    reservation::ReservationStatus,
};
use jiff::Timestamp;

use self::lifetime::Lifetime;
pub use self::{
    state::{PreviewState, Refusal},
    status::PreviewEvent,
    validation::{RelatedObjects, ValidationResults, completions, evaluate, is_over_quota},
};
use crate::Options;

/// One request to the API server. Every write but a creation is bound to the version that was seen.
#[derive(Clone, Debug)]
pub enum Action {
    /// Read the whole scene from the API server, and consult again.
    ReadLive,
    /// Ask whether the router runs, and whether the child's route leads to it.
    CheckRouter,
    /// Replace the preview's finalizers.
    SetFinalizers(Vec<String>),
    /// Set or remove annotations of the preview.
    Annotate(Vec<(&'static str, Option<String>)>),
    /// Fill in the preview's `ttlSeconds`.
    SetTtl(i64),
    /// Create the pool's reservation.
    CreateReservation(Box<CelldStorageReservation>),
    /// Ask, by a dry run, whether the child would be created.
    DryRunCreate(Box<CelldFleet>),
    /// Create the child.
    Create(Box<CelldFleet>),
    /// Set or remove the annotation by which the child sleeps.
    SetSleepAnnotation(Option<String>),
    /// Replace the status of a reservation, to stop its seed.
    CancelSeed(Arc<CelldStorageReservation>, Box<ReservationStatus>),
    /// Delete the child.
    DeleteChild,
    /// Delete the preview itself.
    Delete,
    /// Record an Event, unless it has been.
    PublishEvent(PreviewEvent),
}

/// What comes next in a pass.
#[derive(Debug)]
pub enum Step {
    /// Do this, note the result in the scene, and ask again.
    Act(Action),
    /// Nothing more can be done now.
    Report {
        /// The status to write, if it has changed.
        status: Option<Box<PreviewStatus>>,
        /// When to look again even if nothing changes.
        wake_at: Option<Timestamp>,
    },
    /// The preview is deleted, and the operator has let go of it.
    Gone,
}

/// The next step for a preview.
pub fn next(state: &PreviewState, results: &ValidationResults, options: &Options) -> Step {
    let planner = Planner { state, results, options, preview: &state.preview, lifetime: &Lifetime::of(state) };
    if planner.is_deleted() && !planner.has_finalizer() {
        return Step::Gone;
    }
    conclude(planner).unwrap_or_else(|action| Step::Act(*action))
}

fn conclude(planner: Planner<'_>) -> Result<Step, Box<Action>> {
    let phase = match run(planner) {
        Ok(phase) | Err(Stop::Report(phase)) => phase,
        Err(Stop::Act(action)) => return Err(action),
    };
    // A client gives up on these phases, and a cache may only be lagging.
    let old = planner.status().and_then(|status| status.condition("Ready"));
    let is_final = matches!(phase.phase, PreviewPhase::Blocked | PreviewPhase::Deleting | PreviewPhase::Expired);
    if is_final && !planner.state.is_live && old.is_none_or(|old| old.reason != phase.reason) {
        return Err(Action::ReadLive.into());
    }
    let sleep = sleep::decide(planner, &phase)?;
    status::report(planner, phase, &sleep)
}

fn run(planner: Planner<'_>) -> Flow<PhaseReport> {
    if planner.state.child.is_some() && planner.state.own_child().is_none() && !planner.is_deleted() {
        let name = planner.preview.fleet_name();
        return blocked("OwnershipConflict", format!("The fleet {name} is not this preview's; create another preview"));
    }
    if planner.is_deleted() || planner.lifetime.is_over {
        return ending::run(planner);
    }
    start::run(planner)
}

#[derive(Clone, Copy)]
struct Planner<'a> {
    state: &'a PreviewState,
    results: &'a ValidationResults,
    options: &'a Options,
    preview: &'a CelldPreview,
    lifetime: &'a Lifetime,
}

impl<'a> Planner<'a> {
    fn status(self) -> Option<&'a PreviewStatus> {
        self.preview.status.as_ref()
    }

    fn is_deleted(self) -> bool {
        self.preview.metadata.deletion_timestamp.is_some()
    }

    fn has_finalizer(self) -> bool {
        self.preview.metadata.finalizers.iter().flatten().any(|name| name == celld_api::names::PREVIEW_FINALIZER)
    }

    fn require_live(self) -> Flow {
        if self.state.is_live { Ok(()) } else { act(Action::ReadLive) }
    }

    /// Takes an action, unless it has failed: then it gives this standing, or one that says that it will pass.
    fn attempt<T>(self, action: Action, phase: PreviewPhase, reason: &str, what: &str) -> Flow<T> {
        let Some(Refusal { is_definite, message }) = &self.state.refusal else { return act(action) };
        let is_passing = !is_definite && phase == PreviewPhase::Blocked;
        let (phase, reason) = if is_passing { (PreviewPhase::Pending, "AwaitingFleet") } else { (phase, reason) };
        stop(phase, reason, format!("{what}: {message}"))
    }

    fn publish_event(self, event: PreviewEvent) -> Result<(), Box<Action>> {
        if self.state.published_events.contains(&event.name) { Ok(()) } else { Err(Action::PublishEvent(event).into()) }
    }
}

/// A phase, with the reason and the message for it. Programs match on the reasons.
#[derive(Clone, Debug)]
struct PhaseReport {
    phase: PreviewPhase,
    reason: String,
    message: String,
}

enum Stop {
    Act(Box<Action>),
    Report(PhaseReport),
}

impl From<Box<Action>> for Stop {
    fn from(action: Box<Action>) -> Self {
        Self::Act(action)
    }
}

type Flow<T = ()> = Result<T, Stop>;

fn act<T>(action: Action) -> Flow<T> {
    Err(Stop::Act(action.into()))
}

fn stop<T>(phase: PreviewPhase, reason: &str, message: impl Into<String>) -> Flow<T> {
    Err(Stop::Report(PhaseReport { phase, reason: reason.to_owned(), message: message.into() }))
}

fn blocked<T>(reason: &str, message: impl Into<String>) -> Flow<T> {
    stop(PreviewPhase::Blocked, reason, message)
}

fn time(text: Option<&String>) -> Option<Timestamp> {
    text?.parse().ok()
}
