//! What is known of a fleet's capacity plugin between reconciles.

use celld_api::fleet::CapacityStatus;
use celld_sandbox::capacity::{State, Verdict};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::policy_error::PolicyError;

/// What is known of the policy between passes. Losing it only delays an action.
#[derive(Clone, Debug, Default)]
pub struct CapacityMemory {
    /// The plugin's latest answer, or why it gave none.
    pub latest: Option<Result<CapacityResult, PolicyError>>,
    /// Whether that answer is this pass's, and so may be acted on.
    pub is_fresh: bool,
    /// The time of the last observation that was taken in.
    pub seen: Option<Timestamp>,
    /// When load is next wanted; none while the policy is not in charge.
    pub due: Option<Timestamp>,
    /// The plugin's state, which may be newer than the stored one.
    pub state: Option<SavedState>,
    /// Whether the plugin has asked for it to be stored, and when it last was.
    pub wants_save: bool,
    pub saved_at: Option<Timestamp>,
}

/// The value of the annotation `celld.eric.dev/capacity-state`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedState {
    /// The configured name, so that state survives a rebuild and never reaches another policy.
    pub plugin: String,
    /// The record's count of interruptions when the state was made.
    pub epoch: u64,
    pub format: Option<String>,
    pub data: Option<Box<RawValue>>,
}

impl CapacityMemory {
    /// Notes that the state has been stored.
    pub fn saved(&mut self, at: Timestamp) {
        (self.wants_save, self.saved_at) = (false, Some(at));
    }

    /// The state as it would be stored; none if it is not known yet.
    pub fn annotation(&self) -> Option<String> {
        self.state.as_ref().and_then(|state| serde_json::to_string(state).ok())
    }

    /// The latest answer, if it was about this count.
    pub fn answer(&self, applied: i32) -> Option<&CapacityResult> {
        self.latest.as_ref()?.as_ref().ok().filter(|answer| answer.applied == applied)
    }
}

/// A decision that has passed the guard.
#[derive(Clone, Debug)]
pub struct CapacityResult {
    /// The count that it is about.
    pub applied: i32,
    /// What the plugin asked for.
    pub verdict: Verdict,
    /// What may be done.
    pub decision: CountDecision,
    /// What to report.
    pub status: CapacityStatus,
    /// The state for the next call.
    pub state: Option<State>,
    /// Whether the plugin asks for it to be stored.
    pub save: bool,
    /// When to observe again.
    pub ask_again_at: Timestamp,
}

/// What the guard makes of a verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountDecision {
    /// The plugin's count, within the bounds.
    pub recommended: i32,
    /// The count that the fleet is moving toward: that one, if the mode lets it.
    pub goal: i32,
    /// The count to write now.
    pub next: Option<i32>,
    /// Whether a removal would go ahead, but for the plugin's doubt.
    pub is_uncertain: bool,
    /// How the guard departed from the verdict.
    pub notes: Vec<String>,
}
