//! The objects that make up a running fleet.

use super::{CelldFleet, Layout};

/// One of a fleet's objects. The order is the order of creation: isolation comes before any Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// The NetworkPolicy around the members.
    NetworkPolicy,
    /// The PodDisruptionBudget.
    DisruptionBudget,
    /// The Service of the application.
    Service,
    /// The headless Service of the peers.
    PeerService,
    /// The Deployment or StatefulSet.
    Workload,
}

/// A type of object that the operator manages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    /// Its `apiVersion`.
    pub api_version: &'static str,
    /// Its `kind`.
    pub name: &'static str,
    /// Its name in URLs and in RBAC.
    pub plural: &'static str,
}

impl Kind {
    /// A Deployment.
    pub const DEPLOYMENT: Self = Self { api_version: "apps/v1", name: "Deployment", plural: "deployments" };
    /// A StatefulSet.
    pub const STATEFUL_SET: Self = Self { api_version: "apps/v1", name: "StatefulSet", plural: "statefulsets" };
    /// A Service.
    pub const SERVICE: Self = Self { api_version: "v1", name: "Service", plural: "services" };
    /// A NetworkPolicy.
    pub const NETWORK_POLICY: Self =
        Self { api_version: "networking.k8s.io/v1", name: "NetworkPolicy", plural: "networkpolicies" };
    /// A PodDisruptionBudget.
    pub const DISRUPTION_BUDGET: Self =
        Self { api_version: "policy/v1", name: "PodDisruptionBudget", plural: "poddisruptionbudgets" };
    /// The kinds that a [`Part`] can have.
    pub const ALL: [Self; 5] =
        [Self::DEPLOYMENT, Self::STATEFUL_SET, Self::SERVICE, Self::NETWORK_POLICY, Self::DISRUPTION_BUDGET];
}

impl Part {
    /// Every part, in the order of creation.
    pub const ALL: [Self; 5] =
        [Self::NetworkPolicy, Self::DisruptionBudget, Self::Service, Self::PeerService, Self::Workload];

    /// The word that starts a field path in this object, in a refusal or a grant.
    pub fn key(self) -> &'static str {
        match self {
            Self::NetworkPolicy => "networkPolicy",
            Self::DisruptionBudget => "disruptionBudget",
            Self::Service => "service",
            Self::PeerService => "peerService",
            Self::Workload => "workload",
        }
    }

    /// The object's type in this fleet.
    pub fn kind(self, fleet: &CelldFleet) -> Kind {
        match self {
            Self::NetworkPolicy => Kind::NETWORK_POLICY,
            Self::DisruptionBudget => Kind::DISRUPTION_BUDGET,
            Self::Service | Self::PeerService => Kind::SERVICE,
            Self::Workload if fleet.layout() == Layout::Deployment => Kind::DEPLOYMENT,
            Self::Workload => Kind::STATEFUL_SET,
        }
    }

    /// The object's name in this fleet.
    pub fn name(self, fleet: &CelldFleet) -> String {
        if self == Self::PeerService { fleet.peer_service_name() } else { fleet.name().to_owned() }
    }

    /// The object's kind and name, for messages.
    pub fn title(self, fleet: &CelldFleet) -> String {
        format!("{} {}", self.kind(fleet).name, self.name(fleet))
    }
}
