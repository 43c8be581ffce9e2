//! The top-level fields of a fleet's spec.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Capacity, EgressRule, EnvVar, Execution, Export, Lifecycle, Placement, PlacementMode, Previews, PullSecret,
    Routing, Storage, Telemetry, Toleration,
};
use crate::crd::{patterns, rules};
use crate::field::{int, is_zero};

/// Describes the desired state of a fleet.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::spec()))]
pub struct FleetSpec {
    /// profile selects where a member keeps its working data. Bucket uses temporary disk space. PersistentFleet uses a
    /// volume that outlives restarts. The profile is fixed at creation.
    pub profile: Profile,
    /// bucketWorkload selects the workload of a Bucket fleet: a Deployment, or with Ordered a StatefulSet, which always
    /// removes its highest ordinal first. The workload is fixed at creation.
    #[serde(default)]
    pub bucket_workload: BucketWorkload,
    /// replicas is the number of members to run, at least one for each zone. Autoscaling may run another number,
    /// but the operator never edits this field.
    #[serde(default = "int::<3>")]
    #[schemars(range(min = 1, max = 100))]
    pub replicas: i32,
    /// runtimeImage is the celld image, pinned by digest. A tag before the digest lets validation check the spec against
    /// that version. The image has no default, and no member starts without it.
    #[schemars(pattern(patterns::IMAGE))]
    pub runtime_image: Option<String>,
    /// serviceAccountName names the members' ServiceAccount, which must exist in the fleet's namespace and have access
    /// to the bucket. A change restarts the members one by one.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub service_account_name: String,
    /// storage sets the fleet's bucket and the members' disks. Only sizeGiB and scratch can change after creation.
    pub storage: Storage,
    /// placement sets the zones that members may run in, and how members are spread. Without it, members may run in
    /// any zone. A Bucket fleet then prefers separate nodes, and a PersistentFleet requires them. A change restarts a
    /// Bucket fleet's members one by one. A PersistentFleet's placement is fixed at creation.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Placement::is_absent")]
    pub placement: Placement,
    /// nodeSelector lists the labels that a member's node must have. Labels that name a zone or a host are refused. A
    /// change restarts the members one by one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub node_selector: BTreeMap<String, String>,
    /// tolerations lists the taints that members tolerate. A change restarts the members one by one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub tolerations: Vec<Toleration>,
    /// priorityClassName names the members' PriorityClass, which cannot be a system class. A change restarts the
    /// members one by one.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub priority_class_name: Option<String>,
    /// runtimeClassName names the members' RuntimeClass. A change restarts the members one by one.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub runtime_class_name: Option<String>,
    /// imagePullSecrets lists the Secrets with which nodes pull runtimeImage. A change restarts the members one by one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub image_pull_secrets: Vec<PullSecret>,
    /// egress lets Workers reach further destinations. Without it, members reach DNS, each other, port 443 anywhere,
    /// and the servers that the rest of the spec names. A change restarts no member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub egress: Vec<EgressRule>,
    /// execution sets each member's CPU, memory and cell limits. A change restarts the members one by one.
    pub execution: Option<Execution>,
    /// lifecycle sets how long a member may take to stop, and how long its lease lasts.
    /// A change restarts the members one by one.
    pub lifecycle: Option<Lifecycle>,
    /// env sets additional environment variables for celld. A change restarts the members one by one, but a change
    /// inside a Secret does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub env: Vec<EnvVar>,
    /// podLabels are added to the members' Pods. Labels that change who a Pod is, or who can reach it, are refused. A
    /// change restarts the members one by one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32))]
    pub pod_labels: BTreeMap<String, String>,
    /// podAnnotations are added to the members' Pods. A change restarts the members one by one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("additionalProperties" = {"type": "string", "maxLength": 4096}))]
    #[schemars(extend("maxProperties" = 32, "x-kubernetes-validations" = rules::pod_annotations()))]
    pub pod_annotations: BTreeMap<String, String>,
    /// telemetry sends the members' traces and logs to an OTLP collector. A change restarts the members one by one.
    pub telemetry: Option<Telemetry>,
    /// export streams each cell's SQLite changes to a bucket or to Kafka, starting at the cell's next activation. A
    /// change restarts the members one by one.
    pub export: Option<Export>,
    /// capacity lets the capacity plugin recommend or set the number of members.
    pub capacity: Option<Capacity>,
    /// maintenance stops or restarts the members, pauses the operator's work on the fleet, or sets how celld is upgraded.
    pub maintenance: Option<Maintenance>,
    /// routing publishes the application under host names. A change restarts no member.
    pub routing: Option<Routing>,
    /// mesh puts the members in a service mesh. Adding or removing mesh restarts the members one by one.
    pub mesh: Option<Mesh>,
    /// previews defines a pool, from which CelldPreviews that name this fleet are made. Once set, the pool cannot be
    /// removed, and its storage, serviceAccountName and seeding cannot change.
    pub previews: Option<Previews>,
}

impl FleetSpec {
    /// Returns how strictly the members are spread. Without a placement, a Bucket fleet must fit on a cluster of one
    /// node, but a PersistentFleet must not keep every copy of a write on one node.
    pub fn placement_mode(&self) -> PlacementMode {
        if self.placement.is_absent() && self.profile == Profile::Bucket {
            PlacementMode::Relaxed
        } else {
            self.placement.mode
        }
    }
}

/// Selects where a member keeps its working data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Profile {
    /// A member uses temporary disk space. A write is acknowledged once it is in the bucket.
    Bucket,
    /// A member has its own volume. A write is acknowledged once it is on the peers' disks.
    PersistentFleet,
}

/// Selects the workload of a Bucket fleet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BucketWorkload {
    /// A Deployment runs interchangeable Pods.
    #[default]
    Deployment,
    /// A StatefulSet runs numbered Pods. Under `Strict` placement, each Pod is assigned a zone.
    Ordered,
}

/// Stops, restarts or pauses a fleet, and sets how celld is upgraded.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Maintenance {
    /// paused stops the operator from updating, scaling or healing the fleet. A rolling restart that has begun still
    /// finishes, and the fleet can still be stopped or deleted. Members that a StopAll upgrade has stopped do not start.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub paused: bool,
    /// stopped stops every member, and keeps the disks, the reservation and the number of members. Clearing stopped
    /// starts the members again. A paused fleet can be stopped, but does not start until the pause is cleared.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub stopped: bool,
    /// upgradeStrategy sets how the members move to another runtimeImage. Rolling, the default, restarts them one by one.
    /// StopAll stops every member before any starts on the new image, so the fleet is down meanwhile. Other changes
    /// always restart the members one by one.
    pub upgrade_strategy: Option<UpgradeStrategy>,
    /// restartToken restarts the members one by one whenever it is set, changed or cleared.
    #[schemars(length(max = 128))]
    pub restart_token: Option<String>,
    /// allowCoordinatedDowntime is deprecated and has no effect.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub allow_coordinated_downtime: bool,
}

/// Sets how a fleet's members move to another celld image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum UpgradeStrategy {
    /// The members restart one by one, so two versions of celld run side by side for a while.
    #[default]
    Rolling,
    /// Every member stops, and their leases end, before any member starts on the new image.
    StopAll,
}

/// Puts a fleet's members in a service mesh.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mesh {
    /// istio runs each member with an Istio sidecar.
    pub istio: Istio,
}

/// Configures Istio in sidecar mode.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Istio {
    /// controlPlaneNamespace is the namespace of istiod. The default is istio-system.
    #[schemars(length(max = 63), pattern(patterns::DNS_LABEL))]
    pub control_plane_namespace: Option<String>,
    /// applicationAccess sets which callers Istio admits to port 8080. AllowAll, the default, admits any caller.
    /// Policies admits only the callers that your own AuthorizationPolicies allow.
    pub application_access: Option<ApplicationAccess>,
}

impl Istio {
    /// Returns the namespace of istiod.
    pub fn control_plane(&self) -> &str {
        self.control_plane_namespace.as_deref().unwrap_or("istio-system")
    }
}

/// Sets which callers Istio admits to the application.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ApplicationAccess {
    /// Istio admits any caller.
    #[default]
    AllowAll,
    /// Istio admits only the callers that the user's own AuthorizationPolicies allow.
    Policies,
}
