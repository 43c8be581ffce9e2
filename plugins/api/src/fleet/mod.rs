//! The CelldFleet resource.

mod application;
mod capacity;
mod disks;
mod export;
mod network;
mod part;
mod placement;
mod preview_defaults;
mod previews;
mod reasons;
mod rollout;
mod runtime;
mod seed;
mod spec;
mod status;
mod storage;
mod store;
mod telemetry;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::{
    application::*, capacity::*, disks::*, export::*, network::*, part::*, placement::*, previews::*, reasons::*,
    rollout::*, runtime::*, seed::*, spec::*, status::*, storage::*, store::*, telemetry::*,
};
use crate::{
    Location,
    crd::rules,
    field::{accessors, resource},
    names,
};

/// A CelldFleet is a group of celld members that share one bucket and run one application.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::fleet()))]
pub struct CelldFleet {
    /// metadata is the standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// spec is the desired state of the fleet.
    pub spec: FleetSpec,
    /// status is the state of the fleet as the operator last saw it.
    pub status: Option<FleetStatus>,
}

resource!(CelldFleet, "celldfleets", NamespaceResourceScope, status);
accessors!(CelldFleet);

/// A layout is the kind of workload and of disk that `profile` and `bucketWorkload` select.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The members run in a Deployment, on temporary disks.
    Deployment,
    /// The members run in a StatefulSet, on temporary disks.
    Ordered,
    /// The members run in a StatefulSet, and each has a claim.
    Persistent,
}

impl CelldFleet {
    /// Returns the layout that the spec selects.
    pub fn layout(&self) -> Layout {
        match (self.spec.profile, self.spec.bucket_workload) {
            (Profile::PersistentFleet, _) => Layout::Persistent,
            (Profile::Bucket, BucketWorkload::Ordered) => Layout::Ordered,
            (Profile::Bucket, BucketWorkload::Deployment) => Layout::Deployment,
        }
    }

    /// Returns where the fleet keeps its data.
    pub fn location(&self) -> Location<'_> {
        self.spec.storage.store().location(self.namespace())
    }

    /// Returns true if `maintenance.paused` is set.
    pub fn is_paused(&self) -> bool {
        self.spec.maintenance.as_ref().is_some_and(|maintenance| maintenance.paused)
    }

    /// Returns true if `maintenance.stopped` is set.
    pub fn is_stopped(&self) -> bool {
        self.spec.maintenance.as_ref().is_some_and(|maintenance| maintenance.stopped)
    }

    /// Returns `maintenance.upgradeStrategy`, or its default.
    pub fn upgrade_strategy(&self) -> UpgradeStrategy {
        self.spec.maintenance.as_ref().and_then(|maintenance| maintenance.upgrade_strategy).unwrap_or_default()
    }

    /// Returns the name and the UID of the preview that controls the fleet, if a preview does.
    pub fn preview(&self) -> Option<(&str, &str)> {
        let owner = self.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
        let is_preview = owner.api_version == crate::API_VERSION && owner.kind == "CelldPreview";
        is_preview.then_some((&owner.name, &owner.uid))
    }

    /// Returns the label that every object of the fleet carries and every selector asks for.
    pub fn owner_label(&self) -> BTreeMap<String, String> {
        BTreeMap::from([(names::FLEET_UID.to_owned(), self.uid().to_owned())])
    }

    /// Returns the name of the headless Service through which members find each other.
    pub fn peer_service_name(&self) -> String {
        format!("{}-peers", self.name())
    }

    /// Returns the name that the fleet's route and the route's NetworkPolicy share.
    pub fn routing_name(&self) -> String {
        format!("{}-routing", self.name())
    }

    /// Returns the name of the StatefulSet's Pod with this ordinal.
    pub fn member_name(&self, ordinal: i32) -> String {
        [self.name(), "-", &ordinal.to_string()].concat()
    }

    /// Returns the name of the PersistentFleet's claim with this ordinal.
    pub fn claim_name(&self, ordinal: i32) -> String {
        [names::DATA_VOLUME, "-", self.name(), "-", &ordinal.to_string()].concat()
    }
}
