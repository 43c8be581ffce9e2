//! The last action and the manual target, in the reservation's `current-operation` annotation.
//!
//! The format is the Go operator's, which ignores the keys added here. The Go operator's other keys are kept until this
//! operator first changes the count, which makes them out of date.

use celld_api::names::CURRENT_OPERATION;
use celld_compat::current_operation;
use celld_model::{Observed, reservation};
use celld_sandbox::capacity::Action;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The stored history of a fleet's changes of replica count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CapacityHistory {
    /// When the count last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_action: Option<Timestamp>,
    /// The last `spec.replicas` that was seen.
    last_manual: i32,
    /// The count that a person set and the workload does not have yet, or zero if there is none.
    manual_target: i32,
    /// The latest steps, oldest first. A step is recorded before it is written, so the last may not have happened.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<Step>,
    /// The number of times that something other than the capacity plugin has taken control of the count.
    pub epoch: u64,
    /// True if the fleet has no `spec.capacity`, or its mode is External.
    suspended: bool,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Step {
    at: Timestamp,
    before: i32,
    after: i32,
    manual: bool,
}

/// The result of reading the annotation.
#[derive(Default)]
pub struct StoredHistory {
    /// The history, or `None` if the annotation is missing or cannot be used.
    pub history: Option<CapacityHistory>,
    /// True if the annotation is unreadable, belongs to another fleet, or has keys that no longer mean anything.
    pub needs_rewrite: bool,
    /// The kind of an operation that a Go release before 0.0.6 left unfinished.
    pub abandoned: Option<String>,
}

impl StoredHistory {
    /// Reads the annotation from the fleet's own reservation.
    pub fn of(observed: &Observed) -> Self {
        let Some(text) =
            observed.own_reservation().and_then(|stored| reservation::annotation(stored, CURRENT_OPERATION))
        else {
            return Self::default();
        };
        let Some(stored) = current_operation::decode(text, observed.fleet.uid()) else {
            return Self { needs_rewrite: true, ..Self::default() };
        };
        let history = CapacityHistory::deserialize(&stored.capacity).ok();
        let abandoned = stored.abandoned_kind;
        Self { needs_rewrite: history.is_none() || abandoned.is_some(), history, abandoned }
    }
}

impl CapacityHistory {
    /// Returns the value of the annotation.
    pub fn encode(&self, fleet_uid: &str) -> String {
        current_operation::encode(self, fleet_uid)
    }

    /// Returns a history to replace one that was lost. The last change of count may have been a moment ago, so
    /// cooldowns start again.
    pub fn resumed(replicas: i32, now: Timestamp) -> Self {
        Self { last_manual: replicas, last_action: Some(now), ..Self::default() }
    }

    /// Marks the history as suspended. That counts as an interruption, unless the history was already suspended.
    #[must_use]
    pub fn suspended(self) -> Self {
        Self { epoch: self.epoch + u64::from(!self.suspended), suspended: true, ..self }
    }

    /// Updates the history from `spec.replicas`. A new value becomes the manual target, until the workload has that
    /// count.
    #[must_use]
    pub fn following(mut self, replicas: i32, applied: i32) -> Self {
        // A workload with zero replicas was stopped by hand, so it is started again as a manual change.
        if self.last_manual != replicas || applied == 0 && self.manual_target != replicas {
            self.last_manual = replicas;
            self.manual_target = replicas;
            self.epoch += 1;
        }
        if self.manual_target == applied {
            self.manual_target = 0;
        }
        Self { suspended: false, ..self }
    }

    /// Returns the `extra` of a capacity plugin's input.
    pub fn extra(&self) -> String {
        current_operation::capacity_extra(&self.others)
    }

    /// Returns the count that a person set, if the workload does not have that count yet.
    pub fn manual_target(&self) -> Option<i32> {
        Some(self.manual_target).filter(|target| (1..=100).contains(target))
    }

    /// Returns the latest change of count that really happened. `applied` is the workload's replica count.
    pub fn last_action(&self, applied: i32) -> Option<Action> {
        self.last_step(applied).map(|Step { at, before, after, manual }| Action {
            at: at.as_millisecond(),
            before: before.unsigned_abs(),
            after: after.unsigned_abs(),
            manual,
        })
    }

    /// Records a step that is about to be written, so that no crash can lose its cooldown.
    #[must_use]
    pub fn with_step(mut self, at: Timestamp, before: i32, after: i32, manual: bool) -> Self {
        self.steps = self.last_step(before).into_iter().chain([Step { at, before, after, manual }]).collect();
        Self { last_action: Some(at), others: Map::new(), ..self }
    }

    fn last_step(&self, applied: i32) -> Option<Step> {
        match self.steps[..] {
            // The workload still has the count from before, so that write never happened.
            [ref earlier @ .., last] if last.before == applied => earlier.last().copied(),
            [.., last] => Some(last),
            [] => self.last_action.filter(|at| current_operation::is_set(*at)).map(|at| Step {
                at,
                before: applied,
                after: applied,
                manual: false,
            }),
        }
    }
}
