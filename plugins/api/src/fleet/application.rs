//! The application versions that a fleet's members report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Time;

/// Whether the members agree on the application. It has no effect on readiness.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationStatus {
    /// When the members were asked.
    #[schemars(extend("format" = "date-time"))]
    pub observed_at: Time,
    /// How many members there should be.
    pub expected_nodes: i32,
    /// How many gave a usable answer.
    pub observed_nodes: i32,
    /// How many did not.
    pub unavailable_nodes: i32,
    /// Cells that still run older code, on the members that answered.
    pub pending_cells: i64,
    /// Cells that are moving to new code, on the members that answered.
    pub swapping_cells: i64,
    /// The version, when every member answered with the same one.
    pub observed_version: Option<ApplicationVersion>,
    /// Each version that was seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub versions: Vec<VersionCount>,
    /// Each member's answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub nodes: Vec<ApplicationNode>,
}

/// One build of the application.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationVersion {
    /// Its content hash.
    #[schemars(length(max = 256))]
    pub version: String,
    /// Where it is in the bucket.
    #[schemars(length(max = 1024))]
    pub prefix: String,
}

/// One build of the application, and how many members run it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VersionCount {
    /// Its content hash.
    #[schemars(length(max = 256))]
    pub version: String,
    /// Where it is in the bucket.
    #[schemars(length(max = 1024))]
    pub prefix: String,
    /// How many members run it.
    pub nodes: i32,
}

/// One member's answer.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationNode {
    /// The Pod's name.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The Pod's UID.
    #[schemars(length(max = 128))]
    pub uid: String,
    /// The member's state, as one word.
    #[schemars(length(max = 64))]
    pub reason: String,
    /// The version that it runs.
    #[schemars(length(max = 256))]
    pub version: Option<String>,
    /// Identifies the celld process; it changes at each start.
    #[schemars(length(max = 128))]
    pub runtime_generation: Option<String>,
}
