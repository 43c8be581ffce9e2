//! The limits and defaults for the previews of one namespace.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    crd::{patterns, rules},
    field::{accessors, resource},
};

/// Limits and defaults for the previews of a namespace. It is named default.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::preview_policy()))]
pub struct CelldPreviewPolicy {
    /// The standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// The limits and defaults.
    pub spec: PolicySpec,
}

resource!(CelldPreviewPolicy, "celldpreviewpolicies", NamespaceResourceScope);
accessors!(CelldPreviewPolicy);

impl CelldPreviewPolicy {
    /// The name of a namespace's one policy.
    pub const NAME: &str = "default";
}

/// The limits and defaults. What is unset has no limit.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// The workspaces that a preview may name. One that names none is in the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63), pattern(patterns::DNS_LABEL)))]
    pub workspaces: Vec<String>,
    /// The most previews that one owner has at a time.
    #[schemars(range(min = 0))]
    pub max_previews_per_user: Option<i32>,
    /// The most previews that one workspace has at a time.
    #[schemars(range(min = 0))]
    pub max_previews_per_workspace: Option<i32>,
    /// The most that all previews together request, sleeping ones included.
    pub quota: Option<Amounts>,
    /// The requests of a preview whose pool names none. A preview keeps those that it was made with.
    pub default_requests: Option<Amounts>,
    /// The same for its limits.
    pub default_limits: Option<Amounts>,
    /// The lifetime of a preview that names none, such as 8h.
    #[serde(rename = "defaultTTL")]
    #[schemars(length(max = 32), pattern(patterns::DURATION))]
    pub default_ttl: Option<String>,
    /// The longest lifetime. It also caps previews that exist.
    #[serde(rename = "maxTTL")]
    #[schemars(length(max = 32), pattern(patterns::DURATION))]
    pub max_ttl: Option<String>,
    /// The idle time after which a preview that names none sleeps.
    #[schemars(length(max = 32), pattern(patterns::DURATION))]
    pub sleep_after_idle: Option<String>,
    /// How long an expired preview stays before it is deleted. When unset, it stays.
    #[schemars(length(max = 32), pattern(patterns::DURATION))]
    pub expired_grace_period: Option<String>,
    /// The registries, or paths in them, that a pool's image may come from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 255)))]
    pub allowed_registries: Vec<String>,
    /// Who may create a preview with another owner.
    pub delegates: Option<Delegates>,
}

/// An amount of CPU and of memory.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Amounts {
    /// Cores or millicores.
    #[schemars(length(max = 32), pattern(patterns::CPU))]
    pub cpu: Option<String>,
    /// Bytes.
    #[schemars(length(max = 32), pattern(patterns::BYTES))]
    pub memory: Option<String>,
}

/// Users and groups, as the API server names them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Delegates {
    /// Users, such as system:serviceaccount:ci:deployer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub users: Vec<String>,
    /// Groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub groups: Vec<String>,
}

/// What one preview counts for, as validation plugins are told it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    /// Its `spec.owner`.
    pub owner: Option<String>,
    /// Its `spec.workspace`.
    pub workspace: Option<String>,
    /// What its member requests.
    pub requests: Amounts,
    /// Whether it has been given its fleet.
    pub has_fleet: bool,
}

/// The further facts that come with a preview under a policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Census {
    /// The preview that is being checked.
    pub own: Usage,
    /// While that has no fleet: those of its namespace that have one, and then the older ones that wait, oldest first.
    pub others: Vec<Usage>,
}
