//! Defines the input of every step of a plan, and the ways in which a step ends the plan early.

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

    /// Returns true if the fleet is a sleeping preview, and so should have no member. The fleet's route
    /// must lead to the router, because only a request through the router can wake it.
    pub fn is_asleep(self) -> bool {
        self.fleet.annotation(SLEEPING).is_some()
            && self.options.is_behind_router(self.fleet)
            && self.observed.children.iter().any(|(part, live)| part.is_routing() && leads_to_router(live))
    }

    /// Stores a change to the status before the write that relies on it. Returns false if the API server has refused
    /// it.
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

    /// Asks for a read from the API server, unless this reconcile has one. Steps call this before they create or
    /// delete, because the caches lag and hide objects without the fleet's label.
    pub fn require_live(self) -> Flow {
        self.require_live_with_claims(0)
    }

    /// Like [`Self::require_live`], but the read must also get the claims of the ordinals below `claims_below` by name.
    pub fn require_live_with_claims(self, claims_below: i32) -> Flow {
        if self.state.scratch.live_read_claims_below.is_some_and(|read| read >= claims_below) {
            Ok(())
        } else {
            act(Action::ReadLive { claims_below })
        }
    }
}

/// The result of a step. `Ok` means that the step has nothing to do, and the plan continues. `Err` is not a failure: it
/// carries the next action or a reason to wait, so that `?` skips the later steps.
pub type Flow<T = ()> = Result<T, Stop<Action, Outcome>>;

/// Ends the plan with a reason to wait, which the fleet's status reports.
pub fn stop<T>(reason: FleetReason, message: impl Into<String>) -> Flow<T> {
    Err(Stop::Wait(Outcome::new(reason, message)))
}

/// Like [`Flow`], for a function that never waits. `Ok` is the function's value, and `Err` is the next action, not a
/// failure.
pub type OrAction<T> = Result<T, Box<Action>>;

/// Ends the plan if the step returned an action. If the step returned a reason to wait, returns that reason as a value.
pub fn act_or_continue(step: Flow) -> OrAction<Option<Outcome>> {
    match step {
        Ok(()) => Ok(None),
        Err(Stop::Wait(outcome)) => Ok(Some(outcome)),
        Err(Stop::Act(action)) => Err(action),
    }
}
