//! The CelldFleet resource.

mod application;
mod capacity;
mod disks;
mod export;
mod network;
mod part;
mod preview_defaults;
mod previews;
mod reasons;
mod rollout;
mod runtime;
mod seed;
mod spec;
mod status;
mod storage;
mod telemetry;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::{
    application::*, capacity::*, disks::*, export::*, network::*, part::*, previews::*, reasons::*, rollout::*,
    runtime::*, seed::*, spec::*, status::*, storage::*, telemetry::*,
};
use crate::{
    crd::rules,
    field::{accessors, resource},
    names,
};

/// A group of celld members that share one bucket and run one application.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::fleet()))]
pub struct CelldFleet {
    /// The standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// What the fleet should be.
    pub spec: FleetSpec,
    /// What the operator last saw. It is output only.
    pub status: Option<FleetStatus>,
}

resource!(CelldFleet, "celldfleets", NamespaceResourceScope, status);
accessors!(CelldFleet);

/// The workload and the disks that a profile and `bucketWorkload` add up to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A Deployment on temporary disks.
    Deployment,
    /// A StatefulSet on temporary disks.
    Ordered,
    /// A StatefulSet with a claim for each member.
    Persistent,
}

impl CelldFleet {
    /// The layout that the spec selects.
    pub fn layout(&self) -> Layout {
        match (self.spec.profile, self.spec.bucket_workload) {
            (Profile::PersistentFleet, _) => Layout::Persistent,
            (Profile::Bucket, BucketWorkload::Ordered) => Layout::Ordered,
            (Profile::Bucket, BucketWorkload::Deployment) => Layout::Deployment,
        }
    }

    /// Whether `maintenance.paused` is set.
    pub fn is_paused(&self) -> bool {
        self.spec.maintenance.as_ref().is_some_and(|maintenance| maintenance.paused)
    }

    /// The name and the UID of the preview that controls the fleet.
    pub fn preview(&self) -> Option<(&str, &str)> {
        let owner = self.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
        (owner.api_version == crate::API_VERSION && owner.kind == "CelldPreview").then_some((&owner.name, &owner.uid))
    }

    /// The one label that every child carries and every selector asks for.
    pub fn owner_label(&self) -> BTreeMap<String, String> {
        BTreeMap::from([(names::FLEET_UID.to_owned(), self.uid().to_owned())])
    }

    /// The name of the headless Service through which members find each other.
    pub fn peer_service_name(&self) -> String {
        format!("{}-peers", self.name())
    }

    /// The name of the route and of its NetworkPolicy.
    pub fn routing_name(&self) -> String {
        format!("{}-routing", self.name())
    }

    /// The Pod of a StatefulSet's member.
    pub fn member_name(&self, ordinal: i32) -> String {
        [self.name(), "-", &ordinal.to_string()].concat()
    }

    /// The claim of a PersistentFleet's member.
    pub fn claim_name(&self, ordinal: i32) -> String {
        [names::DATA_VOLUME, "-", self.name(), "-", &ordinal.to_string()].concat()
    }
}
