//! How far a change of policy has reached a fleet, and what candidates make of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Time, field::is_zero};

/// Where the fleet stands in the rollout of the operator's configuration.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// Current (it has no change to take), Waiting, Skipped (it cannot take one now), Rolling, Soaking, Stalled (it
    /// missed the deadline, and halts the rest) or Recovering (from that).
    pub state: RolloutState,
    /// Why it waits, is skipped or has stalled, as one word for programs.
    pub reason: Option<String>,
    /// The same, for people.
    pub message: Option<String>,
    /// The wave that the fleet is in, if there are waves.
    pub wave: Option<String>,
    /// When its change or its soak began, in RFC 3339.
    pub since: Option<Time>,
    /// The configuration that the fleet was last rendered under, whether or not it has taken the result.
    pub configuration: Option<String>,
    /// The operator's own notes, by which a rollout outlasts its restart.
    #[serde(default)]
    pub record: RolloutRecord,
}

/// A fleet's part in a rollout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RolloutState {
    /// It has no change to take.
    #[default]
    Current,
    /// Its turn has not come.
    Waiting,
    /// It cannot take its change now, and holds up no other fleet.
    Skipped,
    /// It has a slot.
    Rolling,
    /// It has taken its change, and later waves wait to see that it stays well.
    Soaking,
    /// It has missed the deadline.
    Stalled,
    /// It had stalled, and is taking another change.
    Recovering,
}

/// Short digests, which tell a change of policy from an edit or from drift.
#[allow(clippy::struct_excessive_bools)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutRecord {
    /// Of the operator's version and flags, when the fleet was last rendered.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub operator: String,
    /// Of the spec at that time, less its counts and its pause.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub spec: String,
    /// The generation of that spec.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub generation: i64,
    /// Of the render pipeline that it had before its last change.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub previous: String,
    /// Of the render pipeline that the fleet has taken.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub renderer: String,
    /// Of the objects that it has taken.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub objects: String,
    /// Of the Pod template among them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub template: String,
    /// Of the capacity and healing plugins that serve it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub deciders: String,
    /// Of the objects that it has yet to take.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pending: String,
    /// Whether those hold an edit by its owner.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub edited: bool,
    /// Whether every member has been Ready under its pipeline.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub proven: bool,
    /// Whether its change includes its objects.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub changed: bool,
    /// Whether its change includes a capacity or healing plugin.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub swapped: bool,
}

/// How a candidate that is never applied compares with the plugins in force.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShadowStatus {
    /// render, capacity, healing or validation.
    pub role: String,
    /// The candidate's name in the operator's configuration; several are joined by commas.
    pub name: String,
    /// Agrees, Disagrees, Failed (it is not loaded, gave no answer or was refused) or Idle (there is nothing to
    /// compare).
    pub state: ShadowState,
    /// How it differs, or why there is no comparison.
    pub message: Option<String>,
}

/// The result of a candidate's latest trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ShadowState {
    /// It would do the same.
    Agrees,
    /// It would do something else.
    Disagrees,
    /// It gave no answer that could be used.
    Failed,
    /// There is nothing to compare.
    Idle,
}

impl RolloutState {
    /// Whether a fleet in this state counts against `rollout.maxConcurrent`.
    pub fn holds_a_slot(self) -> bool {
        self == Self::Rolling || self.halts()
    }

    /// Whether no other fleet may begin a change meanwhile.
    pub fn halts(self) -> bool {
        matches!(self, Self::Stalled | Self::Recovering)
    }

    /// Whether later waves need not wait for it.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Current | Self::Skipped)
    }
}
