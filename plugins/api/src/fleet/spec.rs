//! The top of a fleet's spec.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Capacity, EnvVar, Execution, Export, Lifecycle, Previews, Routing, Storage, Telemetry};
use crate::crd::{patterns, rules};
use crate::field::{int, is_zero};

/// What the fleet should be.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::spec()))]
pub struct FleetSpec {
    /// Where a member keeps its working data: Bucket on temporary disk, PersistentFleet on a volume that it keeps
    /// across restarts. Fixed at creation.
    pub profile: Profile,
    /// The workload of a Bucket fleet. Ordered is a StatefulSet, which always removes its highest ordinal. Fixed at
    /// creation.
    #[serde(default)]
    pub bucket_workload: BucketWorkload,
    /// How many members to run, at least one for each zone. The operator never edits this field.
    #[serde(default = "int::<3>")]
    #[schemars(range(min = 1, max = 100))]
    pub replicas: i32,
    /// The celld image, pinned by digest. There is no default, and no member starts without it.
    #[schemars(pattern(patterns::IMAGE))]
    pub runtime_image: Option<String>,
    /// A ServiceAccount in the fleet's namespace that can use the bucket. Fixed at creation.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub service_account_name: String,
    /// The bucket and the members' disks. Fixed at creation.
    pub storage: Storage,
    /// The zones that members may run in. Fixed at creation.
    pub placement: Placement,
    /// CPU, memory and cell limits of each member. A change restarts the members one by one.
    pub execution: Option<Execution>,
    /// How long a member may take to stop. A change restarts the members one by one.
    pub lifecycle: Option<Lifecycle>,
    /// More celld variables. A change restarts the members one by one; a change inside a Secret does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub env: Vec<EnvVar>,
    /// Annotations for the members' Pods. A change restarts the members one by one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("additionalProperties" = {"type": "string", "maxLength": 4096}))]
    #[schemars(extend("maxProperties" = 32, "x-kubernetes-validations" = rules::pod_annotations()))]
    pub pod_annotations: BTreeMap<String, String>,
    /// Sends traces and logs to an OTLP collector. A change restarts the members one by one.
    pub telemetry: Option<Telemetry>,
    /// Streams the cells' SQLite changes to a bucket or to Kafka, from each cell's next activation. A change
    /// restarts the members one by one.
    pub export: Option<Export>,
    /// Lets a policy recommend or choose the number of members.
    pub capacity: Option<Capacity>,
    /// Pauses the operator's work on this fleet, or asks for a restart.
    pub maintenance: Option<Maintenance>,
    /// Publishes the application under host names. A change restarts nothing.
    pub routing: Option<Routing>,
    /// Puts the members in a service mesh. Adding or removing it restarts the members one by one.
    pub mesh: Option<Mesh>,
    /// Makes this fleet the parent of a pool of previews. Frozen once set.
    pub previews: Option<Previews>,
}

/// Where a member keeps its working data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Profile {
    /// On temporary disk; a write is acknowledged once it is in the bucket.
    Bucket,
    /// On a volume of its own; a write is acknowledged once it is on the peers' disks.
    PersistentFleet,
}

/// The workload of a Bucket fleet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BucketWorkload {
    /// Interchangeable Pods.
    #[default]
    Deployment,
    /// Numbered Pods, each assigned a zone.
    Ordered,
}

/// The zones that members may run in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// The allowed zones, all in storage.region.
    #[schemars(length(min = 1, max = 6), inner(length(min = 1, max = 33)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub zones: Vec<String>,
    /// The number of entries in zones.
    #[schemars(range(min = 1, max = 6))]
    pub az_count: i32,
    /// Strict demands balanced zones and one member to a host. Relaxed only prefers them. Both stay within zones.
    #[serde(default)]
    pub mode: PlacementMode,
}

/// How firmly members are spread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PlacementMode {
    /// Balanced zones and separate hosts are required.
    #[default]
    Strict,
    /// Balanced zones and separate hosts are preferred.
    Relaxed,
}

/// Requests from a person.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Maintenance {
    /// Stops the operator from changing the workload. A rollout that has begun still finishes.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub paused: bool,
    /// Any new value restarts the members one by one. So does clearing it.
    #[schemars(length(max = 128))]
    pub restart_token: Option<String>,
    /// Deprecated. It has no effect.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub allow_coordinated_downtime: bool,
}

/// Service mesh membership.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mesh {
    /// Runs each member with an Istio sidecar.
    pub istio: Istio,
}

/// Istio in sidecar mode.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Istio {
    /// The namespace of istiod. When unset, istio-system.
    #[schemars(length(max = 63), pattern(patterns::DNS_LABEL))]
    pub control_plane_namespace: Option<String>,
    /// Who may call port 8080: anyone in the mesh (AllowAll, also when unset), or only those whom your own
    /// AuthorizationPolicies admit (Policies).
    pub application_access: Option<ApplicationAccess>,
}

impl Istio {
    /// The namespace of istiod.
    pub fn control_plane(&self) -> &str {
        self.control_plane_namespace.as_deref().unwrap_or("istio-system")
    }
}

/// Who in the mesh may call the application.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ApplicationAccess {
    /// Anyone.
    #[default]
    AllowAll,
    /// Those whom the user's own policies admit.
    Policies,
}
