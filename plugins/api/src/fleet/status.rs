//! What the operator reports about a fleet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{ApplicationStatus, ConditionType, DiskStatus, FleetReason, RolloutStatus, ShadowStatus};
use crate::{Reason, Time, crd::patterns, field::is_zero};

/// What the operator last saw. It is output only.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FleetStatus {
    /// The generation of the spec that this status answers.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub observed_generation: i64,
    /// The count that the fleet is moving toward.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub desired_replicas: i32,
    /// The count on the workload.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub applied_replicas: i32,
    /// While the workload is missing, the count that it had. The workload is created again with this count.
    pub last_applied_replicas: Option<i32>,
    /// Ready members, once the workload's controller has seen its latest spec.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub ready_replicas: i32,
    /// Pods that have not finished, terminating ones included.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub observed_replicas: i32,
    /// Pods that are neither Ready nor terminating.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub joining_replicas: i32,
    /// Pods that are being deleted.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub terminating_replicas: i32,
    /// Whether all Pods were seen. When false, a count of zero proves nothing.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub replica_observation_valid: bool,
    /// The count that /scale shows: Pods that have not finished, terminating ones included.
    pub replicas: Option<i32>,
    /// Selects the fleet's Pods, for /scale.
    pub label_selector: Option<String>,
    /// The CelldStorageReservation that ties the bucket to this fleet.
    pub reservation: Option<String>,
    /// When the Blocked condition turned True, in RFC 3339.
    pub blocked_since: Option<Time>,
    /// The fleet's state, with the reason for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The plugins in force for this fleet, in the order in which they run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicyStatus>,
    /// How far a change of policy has reached this fleet.
    pub rollout: Option<RolloutStatus>,
    /// The candidates that are tried on this fleet and never applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shadows: Vec<ShadowStatus>,
    /// For a PersistentFleet, the record by which the operator decides whether it may delete a disk.
    pub disks: Option<DiskStatus>,
    /// The capacity policy's latest decision.
    pub capacity: Option<CapacityStatus>,
    /// The application versions that the members report.
    pub application: Option<ApplicationStatus>,
    /// Always empty. It remains for clients of earlier releases.
    pub lifecycle: Option<LifecycleStatus>,
}

/// One aspect of the state.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect.
    #[serde(rename = "type")]
    #[schemars(length(max = 316), pattern(patterns::CONDITION_TYPE))]
    pub type_: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// The generation of the spec from which it was worked out.
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
    /// When status last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Time,
    /// Why, as one word for programs.
    #[schemars(length(min = 1, max = 1024), pattern(patterns::CONDITION_REASON))]
    pub reason: String,
    /// Why, for people.
    #[schemars(length(max = 32_768))]
    pub message: String,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    /// It holds.
    True,
    /// It does not.
    False,
    /// The operator cannot tell.
    Unknown,
}

/// One plugin in one role.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    /// render, capacity, healing or validation.
    pub role: String,
    /// The plugin's name in the operator's configuration, or builtin.
    pub name: String,
    /// The SHA-256 digest of the component, once it is loaded.
    pub digest: Option<String>,
    /// Active, or why the plugin's answer is not used: Waiting (for the fleet's turn in a rollout), Idle (the fleet's
    /// spec gives it no effect), Unavailable (not loaded), Failed (it gave no answer) or Refused (by the guard).
    pub state: PolicyState,
    /// Why the plugin has no effect on this fleet, or only some.
    pub message: Option<String>,
}

/// Whether a plugin's answers are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PolicyState {
    /// They are.
    Active,
    /// The fleet's turn in a rollout has not come.
    Waiting,
    /// The fleet's spec gives it no effect.
    Idle,
    /// It is not loaded.
    Unavailable,
    /// It trapped, broke a limit or returned an error.
    Failed,
    /// The guard refused its answer.
    Refused,
}

/// The capacity policy's latest decision.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapacityStatus {
    /// The mode in which it was made.
    pub mode: Option<String>,
    /// Why, as one word for programs.
    pub reason: Option<String>,
    /// Why, for people.
    pub message: Option<String>,
    /// The recommended count, whether or not it is applied.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub desired_replicas: i32,
    /// Members that are Ready and answer.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub useful_replicas: i32,
    /// Members that were asked for and are not useful yet.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pending_replicas: i32,
    /// Members with fresh samples from both sources.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub covered_replicas: i32,
}

/// The operation record of earlier releases. No field is ever set.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LifecycleStatus {
    /// Unused.
    pub blocker: Option<String>,
    /// Unused.
    pub deadline: Option<String>,
    /// Unused.
    pub last_completion_at: Option<String>,
    /// Unused.
    pub last_outcome: Option<String>,
    /// Unused.
    #[serde(rename = "operationID")]
    pub operation_id: Option<String>,
    /// Unused.
    pub phase: Option<String>,
    /// Unused.
    #[serde(rename = "requestID")]
    pub request_id: Option<String>,
    /// Unused.
    pub request_kind: Option<String>,
    /// Unused.
    pub started_at: Option<String>,
    /// Unused.
    pub target_generation: Option<String>,
    /// Unused.
    pub target_image: Option<String>,
    /// Unused.
    pub target_pod: Option<String>,
    /// Unused.
    #[serde(rename = "targetUID")]
    pub target_uid: Option<String>,
    /// Unused.
    pub from: Option<i32>,
    /// Unused.
    pub to: Option<i32>,
    /// Unused.
    pub stalled: Option<bool>,
}

impl PolicyState {
    /// Whether something is wrong with the plugin.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Unavailable | Self::Failed | Self::Refused)
    }
}

impl FleetStatus {
    /// The condition of this type, if it is reported.
    pub fn condition(&self, type_: impl AsRef<str>) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_.as_ref())
    }

    /// Gives the condition `Blocked` if it is True and will stay so until a person acts. It ends by itself as a plugin loads,
    /// a seed is imported, a node is added, or an object that is being deleted is created again.
    pub fn lasting_blocker(&self) -> Option<&Condition> {
        let blocked =
            self.condition(ConditionType::Blocked).filter(|blocked| blocked.status == ConditionStatus::True)?;
        let ends_by_itself = matches!(
            FleetReason::parse(&blocked.reason),
            Some(FleetReason::SeedInitializing | FleetReason::PolicyBlocked | FleetReason::MemberUnschedulable)
        );
        let is_recreating = self.condition(ConditionType::Recreating).is_some();
        if ends_by_itself || is_recreating { None } else { Some(blocked) }
    }
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl Condition {
    /// Whether the condition has this reason.
    pub fn has_reason(&self, reason: impl Reason) -> bool {
        self.reason == reason.as_str()
    }
}
