//! The limits and defaults for the previews of one namespace.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    crd::{patterns, rules},
    field::{accessors, resource},
};

/// A CelldPreviewPolicy sets limits and defaults for the previews in its namespace. It must be named default.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::preview_policy()))]
pub struct CelldPreviewPolicy {
    /// metadata is the standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// spec sets the limits and defaults for the namespace's previews. Every field is optional.
    pub spec: PolicySpec,
}

resource!(CelldPreviewPolicy, "celldpreviewpolicies", NamespaceResourceScope);
accessors!(CelldPreviewPolicy);

impl CelldPreviewPolicy {
    /// A namespace's one policy must have this name.
    pub const NAME: &str = "default";
}

/// Sets the limits and defaults for a namespace's previews. Every field is optional.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// workspaces lists the workspaces that a preview may name. A preview that names none is in the first. If the list
    /// is empty, any name is allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63), pattern(patterns::DNS_LABEL)))]
    pub workspaces: Vec<String>,
    /// maxPreviewsPerUser is the most previews that one owner may have at a time.
    #[schemars(range(min = 0))]
    pub max_previews_per_user: Option<i32>,
    /// maxPreviewsPerWorkspace is the most previews that one workspace may have at a time.
    #[schemars(range(min = 0))]
    pub max_previews_per_workspace: Option<i32>,
    /// quota is the most CPU and memory that all previews may request together, including sleeping previews.
    pub quota: Option<Amounts>,
    /// defaultRequests sets the requests that a preview's pool leaves unset. A change affects only new previews.
    pub default_requests: Option<Amounts>,
    /// defaultLimits sets the limits that a preview's pool leaves unset. A change affects only new previews.
    pub default_limits: Option<Amounts>,
    /// defaultTTL is the lifetime of a preview that has no ttlSeconds, such as 8h. The default is 1d, or maxTTL if that
    /// is less.
    #[serde(rename = "defaultTTL")]
    #[schemars(length(max = 32), pattern(patterns::DURATION))]
    pub default_ttl: Option<String>,
    /// maxTTL is the longest lifetime of a preview. The default is 7d.
    #[serde(rename = "maxTTL")]
    #[schemars(length(max = 32), pattern(patterns::DURATION))]
    pub max_ttl: Option<String>,
    /// maxTTLGracePeriod is how long an existing preview may still live after maxTTL is lowered below its age. The
    /// default is 1d.
    #[serde(rename = "maxTTLGracePeriod")]
    #[schemars(length(max = 32), pattern(patterns::DURATION))]
    pub max_ttl_grace_period: Option<String>,
    /// sleepAfterIdle is how long a preview may go without a request before it sleeps, unless the preview sets its own
    /// time. By default previews do not sleep.
    #[schemars(length(max = 32), pattern(patterns::DURATION))]
    pub sleep_after_idle: Option<String>,
    /// expiredGracePeriod is how long an expired CelldPreview stays before the operator deletes it. By default it is
    /// not deleted.
    #[schemars(length(max = 32), pattern(patterns::DURATION))]
    pub expired_grace_period: Option<String>,
    /// allowedRegistries lists the registries, or paths in them, that a pool's image may come from. If the list is
    /// empty, any registry is allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 255)))]
    pub allowed_registries: Vec<String>,
    /// delegates lists the users and groups that may create a preview for another owner.
    pub delegates: Option<Delegates>,
}

/// Holds an amount of CPU and an amount of memory.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Amounts {
    /// cpu is an amount of CPU in cores or millicores, such as "2" or 250m.
    #[schemars(length(max = 32), pattern(patterns::CPU))]
    pub cpu: Option<String>,
    /// memory is an amount of memory, such as 512Mi.
    #[schemars(length(max = 32), pattern(patterns::BYTES))]
    pub memory: Option<String>,
}

/// Lists users and groups, as the API server names them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Delegates {
    /// users lists the users that may create a preview for another owner, such as system:serviceaccount:ci:deployer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub users: Vec<String>,
    /// groups lists the groups whose users may create a preview for another owner.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub groups: Vec<String>,
}
