//! What is known of a fleet's capacity plugin between reconciles.

use celld_api::fleet::CapacityStatus;
use celld_sandbox::capacity::{State, Verdict};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::policy_error::PolicyError;

/// The capacity data that is kept in memory between reconciles. Losing it only delays an action.
#[derive(Clone, Debug, Default)]
pub struct CapacityMemory {
    /// The plugin's latest answer, or the reason why there is none.
    pub latest: Option<Result<CapacityResult, PolicyError>>,
    /// The identity of the plugin that `latest` belongs to.
    pub plugin: String,
    /// True if the latest answer is from the current reconcile, and so may be acted on.
    pub is_fresh: bool,
    /// The time of the last samples that were processed.
    pub seen: Option<Timestamp>,
    /// When the members' load should next be sampled. It is `None` while the plugin does not control the count.
    pub due: Option<Timestamp>,
    /// The plugin's state, which may be newer than the stored one.
    pub state: Option<SavedState>,
    /// True if the plugin has asked for its state to be stored, and that has not been done yet.
    pub wants_save: bool,
    /// When the plugin's state was last stored.
    pub saved_at: Option<Timestamp>,
}

/// The value of the annotation `celld.eric.dev/capacity-state`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedState {
    /// The plugin's name in the configuration. The state is tied to the name, so that it survives a rebuild of the
    /// plugin and never reaches another plugin.
    pub plugin: String,
    /// The capacity history's count of interruptions at the time when the state was made.
    pub epoch: u64,
    /// The plugin's own name for the format of `data`.
    pub format: Option<String>,
    /// The plugin's state as JSON, if it returned any.
    pub data: Option<Box<RawValue>>,
}

impl CapacityMemory {
    /// Records that the plugin's state has been stored.
    pub fn saved(&mut self, at: Timestamp) {
        self.wants_save = false;
        self.saved_at = Some(at);
    }

    /// Returns true if the plugin controls the count, and this process has not called it yet.
    pub fn awaits_first_call(&self) -> bool {
        self.due.is_some() && self.latest.is_none()
    }

    /// Returns the plugin's state as the value of its annotation, or `None` if the state is not known yet.
    pub fn annotation(&self) -> Option<String> {
        self.state.as_ref().and_then(|state| serde_json::to_string(state).ok())
    }

    /// Returns the plugin's latest answer, if that answer was made for this replica count.
    pub fn answer(&self, applied: i32) -> Option<&CapacityResult> {
        self.latest.as_ref()?.as_ref().ok().filter(|answer| answer.applied == applied)
    }
}

/// A capacity plugin's decision, after the guard has checked it.
#[derive(Clone, Debug)]
pub struct CapacityResult {
    /// The workload's replica count when the plugin was called.
    pub applied: i32,
    /// What the plugin asked for.
    pub verdict: Verdict,
    /// The change of count that the guard allows.
    pub decision: CountDecision,
    /// The value for the fleet's `status.capacity`.
    pub status: CapacityStatus,
    /// The state to give to the plugin in its next call.
    pub state: Option<State>,
    /// True if the plugin asks for its state to be stored.
    pub save: bool,
    /// When to sample the members and call the plugin again.
    pub ask_again_at: Timestamp,
}

/// The change of count that the guard derives from a capacity verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountDecision {
    /// The plugin's count, clamped to `minReplicas` and `maxReplicas`.
    pub recommended: i32,
    /// The count that the fleet is moving toward. It is the recommended count if the capacity mode allows that, and
    /// otherwise the current count.
    pub goal: i32,
    /// The count to write now, if there is a step to take.
    pub next: Option<i32>,
    /// True if a member would be removed, except that the plugin's verdict is `Uncertain`.
    pub is_uncertain: bool,
    /// The ways in which the guard changed or delayed the verdict.
    pub notes: Vec<String>,
}
