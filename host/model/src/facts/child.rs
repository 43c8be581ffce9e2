//! A live object of a fleet.

use celld_api::{CelldFleet, fleet::Part, names::STOPPED_REPLICAS};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{metadata, pod::image_digest, spec::Spec};

/// An object of any kind that a fleet has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Child {
    /// The object's metadata.
    pub metadata: ObjectMeta,
    /// The object's spec.
    pub spec: Spec,
    /// The object's status. Only the fields of workloads and routes are read.
    #[serde(skip_serializing)]
    pub status: ChildStatus,
}

/// What the controller of a workload or a route reports.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChildStatus {
    /// The generation that the controller has seen.
    pub observed_generation: i64,
    /// The number of Pods that exist.
    pub replicas: i32,
    /// The number of Pods that have the latest template.
    pub updated_replicas: i32,
    /// The number of Pods that are Ready.
    pub ready_replicas: i32,
    /// The revision of a StatefulSet's Pods before the rollout.
    pub current_revision: String,
    /// The revision that a StatefulSet's Pods are moving to.
    pub update_revision: String,
    /// The conditions of a Deployment.
    pub conditions: Vec<ChildCondition>,
    /// The status that each Gateway reports for an HTTPRoute.
    pub parents: Vec<Value>,
    /// The addresses of an Ingress.
    pub load_balancer: Value,
}

/// One condition of an object.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ChildCondition {
    #[serde(rename = "type")]
    type_: String,
    status: String,
    message: String,
}

impl ChildStatus {
    /// Returns the API server's message, if it refuses to create the Pods of a Deployment.
    pub fn replica_failure(&self) -> Option<&str> {
        let failure = self.conditions.iter().find(|it| it.type_ == "ReplicaFailure" && it.status == "True")?;
        Some(&failure.message)
    }
}

impl Child {
    /// Returns true if the object has the fleet's label and no owner.
    pub fn belongs_to(&self, fleet: &CelldFleet) -> bool {
        metadata::fleet_uid(&self.metadata) == Some(fleet.uid())
            && self.metadata.owner_references.as_ref().is_none_or(Vec::is_empty)
    }

    /// Returns true if the object has the fleet's label, and the owner reference that this part of a fleet should have.
    pub fn is_part_of(&self, part: Part, fleet: &CelldFleet) -> bool {
        if !part.is_owned() {
            return self.belongs_to(fleet);
        }
        metadata::fleet_uid(&self.metadata) == Some(fleet.uid()) && metadata::is_controlled_by(&self.metadata, fleet)
    }

    /// Returns true if the object is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Returns true if two versions of a workload have the same Pod template.
    pub fn has_same_template(&self, other: &Self) -> bool {
        self.spec.read()["template"] == other.spec.read()["template"]
    }

    /// Returns true if a workload's template has the digest of the fleet's `runtimeImage`. A plugin or admission may have
    /// rewritten the registry.
    pub fn has_image_of(&self, fleet: &CelldFleet) -> bool {
        self.spec.image().and_then(image_digest) == fleet.spec.runtime_image.as_deref().and_then(image_digest)
    }

    /// Returns a workload's replica count.
    pub fn replicas(&self) -> i32 {
        self.spec.replicas().unwrap_or_default()
    }

    /// Returns the count to start again with, if the operator has stopped every member of this workload.
    pub fn stopped_replicas(&self) -> Option<i32> {
        let count = self.metadata.annotations.as_ref()?.get(STOPPED_REPLICAS)?;
        count.parse().ok().filter(|count| (1..=100).contains(count))
    }

    /// Returns true if a workload's controller has seen its latest spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation.unwrap_or_default()
    }

    /// Returns true if every member of a workload is Ready on the latest template, and the workload has no other Pod.
    /// A stopped workload is not rolled out, because no member has tried its template.
    pub fn is_rolled_out(&self) -> bool {
        let status = &self.status;
        self.is_observed()
            && self.stopped_replicas().is_none()
            && [status.replicas, status.updated_replicas, status.ready_replicas] == [self.replicas(); 3]
            && status.current_revision == status.update_revision
    }
}
