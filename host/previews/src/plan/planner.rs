//! Defines the input of every step of a preview's plan, and the ways in which a step ends the plan early.

use celld_api::{
    CelldPreview,
    preview::{PreviewPhase, PreviewReason, PreviewStatus},
};
use celld_model::{Options, Stop, act};

use super::{
    action::{Action, PreviewEvent},
    lifetime::Lifetime,
    state::{PreviewState, Refusal},
    validation::ValidationResults,
};

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub state: &'a PreviewState,
    pub results: &'a ValidationResults,
    pub options: &'a Options,
    pub preview: &'a CelldPreview,
    pub lifetime: &'a Lifetime,
}

impl<'a> Planner<'a> {
    pub fn status(self) -> Option<&'a PreviewStatus> {
        self.preview.status.as_ref()
    }

    pub fn is_deleted(self) -> bool {
        self.preview.metadata.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(self) -> bool {
        self.preview.metadata.finalizers.iter().flatten().any(|name| name == celld_api::names::PREVIEW_FINALIZER)
    }

    pub fn require_live(self) -> Flow {
        if self.state.is_live { Ok(()) } else { act(Action::ReadLive) }
    }

    /// Ends the plan with an action or, if a write has failed in this reconcile, with this phase and reason. A failure
    /// that may be temporary is reported as `Pending` instead of `Blocked`.
    pub fn attempt<T>(self, action: Action, phase: PreviewPhase, reason: PreviewReason, what: &str) -> Flow<T> {
        let Some(Refusal { is_definite, message }) = &self.state.refusal else { return act(action) };
        let message = format!("{what}: {message}");
        if !is_definite && phase == PreviewPhase::Blocked {
            return stop(PreviewPhase::Pending, PreviewReason::AwaitingFleet, message);
        }
        stop(phase, reason, message)
    }

    pub fn publish_event(self, event: PreviewEvent) -> Result<(), Box<Action>> {
        if self.state.published_events.contains(&event.name) { Ok(()) } else { Err(Action::PublishEvent(event).into()) }
    }
}

/// A phase, with the reason and the message for it. Programs match on the reasons.
#[derive(Clone, Debug)]
pub struct PhaseReport {
    pub phase: PreviewPhase,
    /// A `PreviewReason`, or the reason of a condition of the preview's fleet.
    pub reason: String,
    pub message: String,
}

pub type Flow<T = ()> = Result<T, Stop<Action, PhaseReport>>;

pub fn stop<T>(phase: PreviewPhase, reason: PreviewReason, message: impl Into<String>) -> Flow<T> {
    Err(Stop::Wait(PhaseReport { phase, reason: reason.to_string(), message: message.into() }))
}

pub fn blocked<T>(reason: PreviewReason, message: impl Into<String>) -> Flow<T> {
    stop(PreviewPhase::Blocked, reason, message)
}
