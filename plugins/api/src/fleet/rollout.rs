//! A fleet's progress in a rollout, and the results of its shadow plugins.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Time, field::is_zero};

/// Reports a fleet's progress in the rollout of the operator's configuration.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// state is the fleet's state in the rollout. A Current fleet has no pending change. A Waiting fleet may not start
    /// its change yet. A Skipped fleet cannot apply its change now. A Rolling fleet is applying its change. A Soaking
    /// fleet has applied it, and later waves wait. A Stalled fleet missed the deadline and halts the rollout. A
    /// Recovering fleet had stalled and is applying another change.
    pub state: RolloutState,
    /// reason says in one word why the fleet is Waiting, Skipped or Stalled.
    pub reason: Option<String>,
    /// message explains why the fleet is Waiting, Skipped or Stalled.
    pub message: Option<String>,
    /// wave names the fleet's wave, if the operator's configuration has waves.
    pub wave: Option<String>,
    /// since is when the fleet's current change or soak began, in RFC 3339.
    pub since: Option<Time>,
    /// configuration identifies the operator configuration that the fleet was last rendered with, even if the result
    /// has not been applied. If a new configuration changes nothing for the fleet, this field is updated only with the
    /// next write of the status.
    pub configuration: Option<String>,
    /// record is internal state that lets a rollout continue after the operator restarts.
    #[serde(default)]
    pub record: RolloutRecord,
}

/// Describes a fleet's state in a rollout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RolloutState {
    /// The fleet has no pending change.
    #[default]
    Current,
    /// The fleet has a pending change, and the rollout does not let it start yet.
    Waiting,
    /// The fleet cannot apply its change now, and holds up no other fleet.
    Skipped,
    /// The fleet has a slot, and is applying its change.
    Rolling,
    /// The fleet has applied its change, and later waves wait to see that it stays Ready.
    Soaking,
    /// The fleet has missed the progress deadline, and halts the rollout.
    Stalled,
    /// The fleet had stalled, and is applying another change.
    Recovering,
}

/// Holds short digests, by which the operator tells a change of policy from an edit or from drift.
#[allow(clippy::struct_excessive_bools)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutRecord {
    /// operator is a digest of the operator's version and flags when the fleet was last rendered.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub operator: String,
    /// spec is a digest of the fleet's spec when the applied or pending objects were rendered. It leaves out replicas,
    /// capacity and maintenance.paused.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub spec: String,
    /// generation is the fleet's metadata.generation when record.spec was computed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub generation: i64,
    /// previous is a digest of the render pipeline that the fleet used before its current one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub previous: String,
    /// renderer is a digest of the render pipeline that produced the fleet's applied objects.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub renderer: String,
    /// objects is a digest of the rendered objects that the fleet last took. The fleet has taken them once the rollout
    /// allowed the update, even if the API server then refused it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub objects: String,
    /// template is a digest of the Pod template that was last applied to the fleet.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub template: String,
    /// deciders is a digest of the capacity and healing plugins that serve the fleet.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub deciders: String,
    /// previousObjects is a digest of the objects that the fleet had under its previous render pipeline.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub previous_objects: String,
    /// previousDeciders is a digest of the capacity and healing plugins that served the fleet before its current ones.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub previous_deciders: String,
    /// namespaceLabels is a digest of the bindings that matched the fleet by the labels of its namespace when the fleet
    /// was last rendered.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub namespace_labels: String,
    /// renderFailedUnder identifies the latest operator configuration, if the fleet could not be rendered with it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub render_failed_under: String,
    /// readyCondition is a digest of the Ready condition that was written with this record. If the condition differs,
    /// another operator has served the fleet since, and this record is out of date.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub ready_condition: String,
    /// pending is a digest of the rendered objects that wait to be applied to the fleet.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pending: String,
    /// checked has a digest for each object that was last found to match its rendering. After a restart, the operator
    /// does not compare such an object again until the object or its rendering changes.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub checked: BTreeMap<String, String>,
    /// edited is true if the pending change includes an edit to the fleet's spec.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub edited: bool,
    /// reverts is true if the pending change returns the fleet to its previous render pipeline.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reverts: bool,
    /// beganWithRevert is true if the fleet's last change returned it to its previous render pipeline while it was Ready.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub began_with_revert: bool,
    /// movedToEarlierWave is true if the fleet has been moved to an earlier wave, because every fleet of that wave was skipped.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub moved_to_earlier_wave: bool,
    /// proven is true once every member has been Ready under the fleet's current render pipeline.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub proven: bool,
    /// changed is true if the change in progress updates the fleet's objects.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub changed: bool,
    /// swapped is true if the change in progress replaces the fleet's capacity or healing plugin.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub swapped: bool,
}

/// Each entry compares the shadow plugins of one role with the plugins in use.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShadowStatus {
    /// role is the shadow plugin's role: render, capacity, healing or validation.
    pub role: String,
    /// name is the shadow plugin's name in the operator's configuration. Several names are joined by commas.
    pub name: String,
    /// state says whether the shadow plugin Agrees or Disagrees with the plugin in use. Failed means that the shadow
    /// plugin is not loaded, returned no result or was refused by the guard. Idle means that there is nothing to
    /// compare.
    pub state: ShadowState,
    /// message explains how the shadow plugin's result differs, or why there is no comparison.
    pub message: Option<String>,
}

/// Describes the result of a shadow plugin's latest run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ShadowState {
    /// The shadow plugin would do the same as the plugin in use.
    Agrees,
    /// The shadow plugin would do something else.
    Disagrees,
    /// The shadow plugin returned no usable result.
    Failed,
    /// There is nothing to compare.
    Idle,
}

impl RolloutStatus {
    /// Returns true if the fleet was last reconciled under the operator configuration with this fingerprint.
    pub fn is_for_configuration(&self, configuration: &str) -> bool {
        if self.record.render_failed_under.is_empty() {
            self.configuration.as_deref() == Some(configuration)
        } else {
            self.record.render_failed_under == configuration
        }
    }
}

impl RolloutState {
    /// Returns true if a fleet in this state counts against `rollout.maxConcurrent`.
    pub fn holds_a_slot(self) -> bool {
        self == Self::Rolling || self.halts()
    }

    /// Returns true if a fleet in this state halts the rollout, so that other fleets wait to start the change. A new
    /// fleet, a fleet that returns to its previous pipeline, and a fleet that is itself Stalled or Recovering, still takes
    /// the change.
    pub fn halts(self) -> bool {
        matches!(self, Self::Stalled | Self::Recovering)
    }

    /// Returns true if later waves need not wait for a fleet in this state.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Current | Self::Skipped)
    }
}
