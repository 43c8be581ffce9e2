//! What the operator reports about a fleet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{ApplicationStatus, ConditionType, DiskStatus, FleetReason, RolloutStatus, ShadowStatus};
use crate::{Reason, Time, crd::patterns, field::is_zero};

/// Reports the state of a fleet as the operator last saw it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FleetStatus {
    /// observedGeneration is the fleet's metadata.generation that this status describes.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub observed_generation: i64,
    /// desiredReplicas is the number of members that the fleet is moving toward.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub desired_replicas: i32,
    /// appliedReplicas is the replica count on the fleet's Deployment or StatefulSet.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub applied_replicas: i32,
    /// lastAppliedReplicas is set while the fleet's workload is missing or stopped. It is the replica count that the
    /// workload had, and will start with again.
    pub last_applied_replicas: Option<i32>,
    /// readyReplicas is the number of Ready members.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub ready_replicas: i32,
    /// observedReplicas is the number of the fleet's Pods that have not finished, including terminating Pods.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub observed_replicas: i32,
    /// joiningReplicas is the number of the fleet's Pods that are neither Ready nor terminating.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub joining_replicas: i32,
    /// terminatingReplicas is the number of the fleet's Pods that are being deleted.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub terminating_replicas: i32,
    /// replicaObservationValid is true if the operator could list the fleet's Pods. Otherwise a count of zero does not
    /// mean that there are no Pods.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub replica_observation_valid: bool,
    /// replicas is the count that /scale shows. It equals observedReplicas, but keeps its last value while the operator
    /// cannot list the fleet's Pods.
    pub replicas: Option<i32>,
    /// labelSelector selects the fleet's Pods, for /scale.
    pub label_selector: Option<String>,
    /// runtimeImage is the celld image in the workload's Pod template. During a rolling restart, some members still run
    /// the image from before. The field keeps its value while the workload is missing.
    pub runtime_image: Option<String>,
    /// reservation names the CelldStorageReservation that reserves the bucket, or a prefix in it, for this fleet.
    pub reservation: Option<String>,
    /// blockedSince is when the Blocked condition turned True, in RFC 3339.
    pub blocked_since: Option<Time>,
    /// conditions report the fleet's state and the reasons for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// operator identifies the release of the operator that serves the fleet. No other release writes to the fleet
    /// while this one has its permissions.
    pub operator: Option<OperatorIdentity>,
    /// policies lists the plugins that are bound to the fleet, in the order in which they run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicyStatus>,
    /// rollout reports the fleet's progress in the rollout of the operator's configuration.
    pub rollout: Option<RolloutStatus>,
    /// shadows reports on the fleet's shadow plugins, whose results are compared but never applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shadows: Vec<ShadowStatus>,
    /// disks records the facts by which the operator decides whether it may delete a PersistentFleet's disk.
    pub disks: Option<DiskStatus>,
    /// capacity reports the latest decision about the number of members, if the fleet has spec.capacity.
    pub capacity: Option<CapacityStatus>,
    /// application reports the versions of the application that the members run. It has no effect on readiness.
    pub application: Option<ApplicationStatus>,
    /// lifecycle is always empty. It remains for clients of earlier releases.
    pub lifecycle: Option<LifecycleStatus>,
}

/// Identifies one release of the operator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperatorIdentity {
    /// namespace is the namespace that the operator runs in.
    pub namespace: String,
    /// serviceAccount is the name of the operator's ServiceAccount.
    pub service_account: String,
}

/// Each condition reports one aspect of the resource's state.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// type names the condition, such as Ready.
    #[serde(rename = "type")]
    #[schemars(length(max = 316), pattern(patterns::CONDITION_TYPE))]
    pub type_: String,
    /// status says whether the condition holds: True, False or Unknown.
    pub status: ConditionStatus,
    /// observedGeneration is the metadata.generation that the condition describes.
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
    /// lastTransitionTime is when the condition's status last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Time,
    /// reason says in one word why the condition has its status.
    #[schemars(length(min = 1, max = 1024), pattern(patterns::CONDITION_REASON))]
    pub reason: String,
    /// message explains why the condition has its status.
    #[schemars(length(max = 32_768))]
    pub message: String,
}

/// Says whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    /// The condition holds.
    True,
    /// The condition does not hold.
    False,
    /// The operator cannot tell whether the condition holds.
    Unknown,
}

/// Each entry reports on one plugin in one role.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    /// role is the plugin's role: render, capacity, healing or validation.
    pub role: String,
    /// name is the plugin's name in the operator's configuration, or builtin.
    pub name: String,
    /// digest is the SHA-256 digest of the plugin's component. It is set once the plugin is loaded.
    pub digest: Option<String>,
    /// state is Active if the plugin's results are used. A Waiting plugin has not been rolled out to the fleet yet. An
    /// Idle plugin cannot affect a fleet with this spec. An Unavailable plugin is not loaded. A Failed plugin returned
    /// no result. A Refused plugin returned a result that the guard refused.
    pub state: PolicyState,
    /// message explains why the plugin has no effect on the fleet or only a partial effect. It also lists
    /// the values that the guard accepts from the plugin only because the fleet already runs with them.
    pub message: Option<String>,
}

/// Says whether a plugin's results are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PolicyState {
    /// The plugin's results are used.
    Active,
    /// The plugin has not been rolled out to the fleet yet.
    Waiting,
    /// The plugin cannot affect a fleet with this spec.
    Idle,
    /// The plugin is not loaded.
    Unavailable,
    /// The plugin trapped, exceeded a limit or returned an error.
    Failed,
    /// The guard refused the plugin's result.
    Refused,
}

/// Reports the latest decision about a fleet's number of members.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapacityStatus {
    /// mode is the spec.capacity.mode under which the decision was made.
    pub mode: Option<String>,
    /// reason says in one word why the capacity decision was made.
    pub reason: Option<String>,
    /// message explains the capacity decision.
    pub message: Option<String>,
    /// desiredReplicas is the recommended number of members, whether or not it is applied.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub desired_replicas: i32,
    /// usefulReplicas is the number of members that are Ready and report their load.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub useful_replicas: i32,
    /// pendingReplicas is the number of members that were requested, but are not Ready or do not report their load.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pending_replicas: i32,
    /// coveredReplicas is the number of members with fresh samples from both celld and Metrics Server.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub covered_replicas: i32,
}

/// Holds the operation record of earlier releases. No field is ever set.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LifecycleStatus {
    /// blocker is never set.
    pub blocker: Option<String>,
    /// deadline is never set.
    pub deadline: Option<String>,
    /// lastCompletionAt is never set.
    pub last_completion_at: Option<String>,
    /// lastOutcome is never set.
    pub last_outcome: Option<String>,
    /// operationID is never set.
    #[serde(rename = "operationID")]
    pub operation_id: Option<String>,
    /// phase is never set.
    pub phase: Option<String>,
    /// requestID is never set.
    #[serde(rename = "requestID")]
    pub request_id: Option<String>,
    /// requestKind is never set.
    pub request_kind: Option<String>,
    /// startedAt is never set.
    pub started_at: Option<String>,
    /// targetGeneration is never set.
    pub target_generation: Option<String>,
    /// targetImage is never set.
    pub target_image: Option<String>,
    /// targetPod is never set.
    pub target_pod: Option<String>,
    /// targetUID is never set.
    #[serde(rename = "targetUID")]
    pub target_uid: Option<String>,
    /// from is never set.
    pub from: Option<i32>,
    /// to is never set.
    pub to: Option<i32>,
    /// stalled is never set.
    pub stalled: Option<bool>,
}

impl PolicyState {
    /// Returns true if something is wrong with the plugin.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Unavailable | Self::Failed | Self::Refused)
    }
}

impl FleetStatus {
    /// Returns the condition of this type, if it is reported.
    pub fn condition(&self, type_: impl AsRef<str>) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_.as_ref())
    }

    /// Returns the condition `Blocked` if it is True and will stay so until a person acts. Returns `None` if the fleet
    /// only waits for a plugin to load, a seed to be imported, a node to be added, or a deleted object to be created
    /// again.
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
    /// Returns true if the condition has this reason.
    pub fn has_reason(&self, reason: impl Reason) -> bool {
        self.reason == reason.as_str()
    }
}
