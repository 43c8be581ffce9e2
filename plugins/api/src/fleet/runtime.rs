//! How each member's process is sized, configured and stopped.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::crd::{patterns, rules};

/// CPU, memory and cell limits of each member.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::execution()))]
pub struct Execution {
    /// CPU request. When unset, 250m, or 25m for a preview.
    #[schemars(pattern(patterns::CPU))]
    pub cpu_request: Option<String>,
    /// CPU limit. When unset, there is none.
    #[schemars(pattern(patterns::CPU))]
    pub cpu_limit: Option<String>,
    /// Memory request. When unset, 512Mi, or 64Mi for a preview.
    #[schemars(pattern(patterns::BYTES))]
    pub memory_request: Option<String>,
    /// Memory limit. When unset, 1Gi, or 256Mi for a preview.
    #[schemars(pattern(patterns::BYTES))]
    pub memory_limit: Option<String>,
    /// The most cells that one member holds in memory. When unset, celld decides; a preview holds 8.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_resident_cells: Option<i32>,
    /// How long a cell may be idle before it hibernates. When unset, only pressure evicts cells; a preview waits
    /// 30.
    #[schemars(range(min = 1, max = 86_400))]
    pub idle_evict_seconds: Option<i32>,
}

// These defaults apply when a Pod is rendered and are never stored: storing them would change the
// hash in the fleet's reservation.
impl Execution {
    /// The CPU request of a fleet that names none.
    pub const CPU_REQUEST: &str = "250m";
    /// The memory request of a fleet that names none.
    pub const MEMORY_REQUEST: &str = "512Mi";
    /// The memory limit of a fleet that names none.
    pub const MEMORY_LIMIT: &str = "1Gi";
}

/// How long a member may take to stop.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::lifecycle()))]
pub struct Lifecycle {
    /// The time that celld has to hand over its cells and exit. When unset, 20.
    #[schemars(range(min = 1, max = 3600))]
    pub shutdown_seconds: Option<i32>,
    /// The Pod's grace period, at least 5 more than shutdownSeconds. When unset, 30.
    #[schemars(range(min = 6, max = 3605))]
    pub termination_grace_seconds: Option<i32>,
}

impl Lifecycle {
    /// The shutdown time of a fleet that names none.
    pub const SHUTDOWN_SECONDS: i32 = 20;
    /// The grace period of a fleet that names none.
    pub const TERMINATION_GRACE_SECONDS: i32 = 30;
}

/// One celld variable.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::env_var()))]
pub struct EnvVar {
    /// The variable's name. Those that the operator sets are refused.
    #[schemars(length(max = 128), pattern(patterns::ENV_NAME))]
    pub name: String,
    /// The value, which may be empty. Keep credentials in a Secret instead.
    #[schemars(length(max = 4096))]
    pub value: Option<String>,
    /// Reads the value from a Secret in the fleet's namespace.
    pub secret_key_ref: Option<SecretKeyRef>,
}

/// One key of a Secret in the fleet's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretKeyRef {
    /// The Secret.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub name: String,
    /// The key within it.
    #[schemars(length(min = 1, max = 253), pattern(patterns::SECRET_KEY))]
    pub key: String,
}
