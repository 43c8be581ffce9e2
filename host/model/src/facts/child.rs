//! A live object of a fleet.

use celld_api::{CelldFleet, fleet::Part};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{metadata, spec::Spec};

/// An object of any kind that a fleet has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Child {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Its spec.
    pub spec: Spec,
    /// Its status, as far as a workload or a route has one.
    #[serde(skip_serializing)]
    pub status: ChildStatus,
}

/// What the controller of a workload or a route reports.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChildStatus {
    /// The generation that the controller has seen.
    pub observed_generation: i64,
    /// Pods that exist.
    pub replicas: i32,
    /// Pods of the latest template.
    pub updated_replicas: i32,
    /// Pods that are Ready.
    pub ready_replicas: i32,
    /// The revision of a StatefulSet's Pods before the rollout.
    pub current_revision: String,
    /// The revision that they are moving to.
    pub update_revision: String,
    /// What each Gateway says of an HTTPRoute.
    pub parents: Vec<Value>,
    /// The addresses of an Ingress.
    pub load_balancer: Value,
}

impl Child {
    /// Whether the object has the fleet's label and no owner.
    pub fn belongs_to(&self, fleet: &CelldFleet) -> bool {
        metadata::fleet_uid(&self.metadata) == Some(fleet.uid())
            && self.metadata.owner_references.as_ref().is_none_or(Vec::is_empty)
    }

    /// Whether the object has the marks of this part of the fleet.
    pub fn is_part_of(&self, part: Part, fleet: &CelldFleet) -> bool {
        if !part.is_owned() {
            return self.belongs_to(fleet);
        }
        metadata::fleet_uid(&self.metadata) == Some(fleet.uid()) && metadata::is_controlled_by(&self.metadata, fleet)
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether two versions of a workload have the same Pod template.
    pub fn has_same_template(&self, other: &Self) -> bool {
        self.spec.read()["template"] == other.spec.read()["template"]
    }

    /// The count on a workload.
    pub fn replicas(&self) -> i32 {
        self.spec.replicas().unwrap_or_default()
    }

    /// Whether a workload's controller has seen its latest spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation.unwrap_or_default()
    }

    /// Whether every member of a workload is Ready on its latest template, and there is no other.
    pub fn is_rolled_out(&self) -> bool {
        let status = &self.status;
        self.is_observed()
            && [status.replicas, status.updated_replicas, status.ready_replicas] == [self.replicas(); 3]
            && status.current_revision == status.update_revision
    }
}
