//! How each member's process is sized, configured and stopped.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::crd::{patterns, rules};

/// Sets each member's CPU, memory and cell limits.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::execution()))]
pub struct Execution {
    /// cpuRequest is the celld container's CPU request. The default is 250m. For a preview, it is the
    /// CelldPreviewPolicy's default, or else 25m.
    #[schemars(pattern(patterns::CPU))]
    pub cpu_request: Option<String>,
    /// cpuLimit is the celld container's CPU limit. By default there is no limit, unless a CelldPreviewPolicy sets one
    /// for a preview.
    #[schemars(pattern(patterns::CPU))]
    pub cpu_limit: Option<String>,
    /// memoryRequest is the celld container's memory request. The default is 512Mi. For a preview, it is the
    /// CelldPreviewPolicy's default, or else 64Mi.
    #[schemars(pattern(patterns::BYTES))]
    pub memory_request: Option<String>,
    /// memoryLimit is the celld container's memory limit. The default is 1Gi. For a preview, it is the
    /// CelldPreviewPolicy's default, or else 256Mi.
    #[schemars(pattern(patterns::BYTES))]
    pub memory_limit: Option<String>,
    /// maxResidentCells is the most cells that one member holds in memory. By default celld decides, but a preview
    /// holds 8.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_resident_cells: Option<i32>,
    /// idleEvictSeconds is how long a cell may be idle before it hibernates. By default celld evicts cells only under
    /// pressure, but a preview evicts them after 30 seconds.
    #[schemars(range(min = 1, max = 86_400))]
    pub idle_evict_seconds: Option<i32>,
}

// These defaults apply when a Pod is rendered and are never stored: storing them would change the
// hash in the fleet's reservation.
impl Execution {
    /// This CPU request applies if a fleet sets none.
    pub const CPU_REQUEST: &str = "250m";
    /// This memory request applies if a fleet sets none.
    pub const MEMORY_REQUEST: &str = "512Mi";
    /// This memory limit applies if a fleet sets none.
    pub const MEMORY_LIMIT: &str = "1Gi";
}

/// Sets how long a member may take to stop, and how long its lease lasts.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::lifecycle()))]
pub struct Lifecycle {
    /// shutdownSeconds is how long celld has to hand over its cells and exit. The default is 20.
    #[schemars(range(min = 1, max = 3600))]
    pub shutdown_seconds: Option<i32>,
    /// terminationGraceSeconds is the Pod's grace period, which must be at least shutdownSeconds plus 5. The default is
    /// 30.
    #[schemars(range(min = 6, max = 3605))]
    pub termination_grace_seconds: Option<i32>,
    /// leaseSeconds is how long a member's lease in the bucket lasts. A longer lease means fewer requests to the store
    /// and tolerates a slower store, but a dead member's cells wait that long to move. The default is 10.
    // The longest lease must end well within the two minutes after which a Pod on a silent node is force-deleted.
    #[schemars(range(min = 5, max = 60))]
    pub lease_seconds: Option<i32>,
}

impl Lifecycle {
    /// This shutdown time applies if a fleet sets none.
    pub const SHUTDOWN_SECONDS: i32 = 20;
    /// This grace period applies if a fleet sets none.
    pub const TERMINATION_GRACE_SECONDS: i32 = 30;
    /// This lease time applies if a fleet sets none.
    pub const LEASE_SECONDS: i32 = 10;
}

/// Each entry names one Secret for pulling images.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullSecret {
    /// name is the name of a Secret in the fleet's namespace.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub name: String,
}

/// Each entry sets one environment variable for celld.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::env_var()))]
pub struct EnvVar {
    /// name is the variable's name, which must start with CELLD_. Names that the operator reserves are refused.
    #[schemars(length(max = 128), pattern(patterns::ENV_NAME))]
    pub name: String,
    /// value is the variable's literal value, which may be empty. For a credential, use secretKeyRef instead.
    #[schemars(length(max = 4096))]
    pub value: Option<String>,
    /// secretKeyRef reads the variable's value from a Secret in the fleet's namespace.
    pub secret_key_ref: Option<SecretKeyRef>,
}

/// Selects one key of a Secret in the fleet's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretKeyRef {
    /// name is the name of a Secret in the fleet's namespace.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub name: String,
    /// key selects an entry of the Secret.
    #[schemars(length(min = 1, max = 253), pattern(patterns::SECRET_KEY))]
    pub key: String,
}
