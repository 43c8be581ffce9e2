//! What every step of a plan is given, and how a step ends the plan early.

use celld_api::{
    CelldFleet,
    fleet::{FleetReason, FleetStatus},
    names::{LIFECYCLE_FINALIZER, SLEEPING},
};
use celld_model::{Action, FleetState, Observed, Options, Outcome, Stop, Target, act};
use celld_policy::PolicyResults;

use crate::route::leads_to_router;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub state: &'a FleetState,
    pub observed: &'a Observed,
    pub results: &'a PolicyResults,
    pub options: &'a Options,
    pub fleet: &'a CelldFleet,
}

impl Planner<'_> {
    pub fn has_finalizer(self) -> bool {
        self.fleet.metadata.finalizers.iter().flatten().any(|name| name == LIFECYCLE_FINALIZER)
    }

    /// The one way to zero members. Only a request that passes through the router can end it.
    pub fn is_asleep(self) -> bool {
        self.fleet.annotation(SLEEPING).is_some()
            && self.options.is_behind_router(self.fleet)
            && self.observed.children.iter().any(|(part, live)| part.is_routing() && leads_to_router(live))
    }

    /// Stores a change to the status before the write that relies on it. False if the API server has refused it.
    pub fn save_status(self, change: impl FnOnce(&mut FleetStatus)) -> Flow<bool> {
        let stored = self.fleet.status.clone().unwrap_or_default();
        let mut status = stored.clone();
        change(&mut status);
        if status == stored {
            return Ok(true);
        }
        if self.state.scratch.refusals.contains_key(&Target::Status) {
            return Ok(false);
        }
        act(Action::SaveStatus(Box::new(status)))
    }

    /// Caches lag, and hide objects without the fleet's label. What creates or deletes looks for itself first.
    pub fn require_live(self, claims_below: i32) -> Flow {
        if self.state.scratch.live.is_some_and(|read| read >= claims_below) {
            Ok(())
        } else {
            act(Action::ReadLive { claims_below })
        }
    }
}

pub type Flow<T = ()> = Result<T, Stop<Action, Outcome>>;

pub fn stop<T>(reason: FleetReason, message: impl Into<String>) -> Flow<T> {
    Err(Stop::Report(Outcome::new(reason, message)))
}

/// The result of several steps that can end the plan with an action, but not with a reason to wait.
pub type OrAction<T> = Result<T, Box<Action>>;

/// Ends the plan if the step names an action. If the step gives a reason to wait, hands that back instead.
pub fn without_stopping(step: Flow) -> OrAction<Option<Outcome>> {
    match step {
        Ok(()) => Ok(None),
        Err(Stop::Report(outcome)) => Ok(Some(outcome)),
        Err(Stop::Act(action)) => Err(action),
    }
}
