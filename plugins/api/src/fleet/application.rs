//! The application versions that a fleet's members report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Time;

/// Reports whether the members run the same version of the application. It has no effect on readiness.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationStatus {
    /// observedAt is when the members were asked for the versions that are shown.
    #[schemars(extend("format" = "date-time"))]
    pub observed_at: Time,
    /// expectedNodes is the number of members that the fleet should have.
    pub expected_nodes: i32,
    /// observedNodes is the number of members that reported a version.
    pub observed_nodes: i32,
    /// unavailableNodes is the number of members that are missing or did not report a version.
    pub unavailable_nodes: i32,
    /// pendingCells is the number of cells that still run older code, on the members that reported.
    pub pending_cells: i64,
    /// swappingCells is the number of cells that are moving to new code, on the members that reported.
    pub swapping_cells: i64,
    /// observedVersion is the application's version. It is set only if every member reported the same version.
    pub observed_version: Option<ApplicationVersion>,
    /// versions lists each version of the application that a member reported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub versions: Vec<VersionCount>,
    /// nodes lists what each member reported about the application.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub nodes: Vec<ApplicationNode>,
}

/// Identifies one version of the application.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationVersion {
    /// version is the content hash of the application's build.
    #[schemars(length(max = 256))]
    pub version: String,
    /// prefix is the location of the application's build in the bucket.
    #[schemars(length(max = 1024))]
    pub prefix: String,
}

/// Each entry counts the members that run one version of the application.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VersionCount {
    /// version is the content hash of the application's build.
    #[schemars(length(max = 256))]
    pub version: String,
    /// prefix is the location of the application's build in the bucket.
    #[schemars(length(max = 1024))]
    pub prefix: String,
    /// nodes is the number of members that run this version.
    pub nodes: i32,
}

/// Each entry holds what one member reported about the application.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationNode {
    /// name is the name of the member's Pod.
    #[schemars(length(max = 253))]
    pub name: String,
    /// uid is the UID of the member's Pod.
    #[schemars(length(max = 128))]
    pub uid: String,
    /// reason is the state of the member's application: Converged, CellsTransitioning, Unavailable, Unsupported or
    /// StaleOrIncomplete.
    #[schemars(length(max = 64))]
    pub reason: String,
    /// version is the version of the application that the member runs.
    #[schemars(length(max = 256))]
    pub version: Option<String>,
    /// runtimeGeneration identifies the member's celld process, and changes each time celld starts.
    #[schemars(length(max = 128))]
    pub runtime_generation: Option<String>,
}
