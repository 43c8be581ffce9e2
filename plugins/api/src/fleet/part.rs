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
    /// The Istio policy that lets members with and without a proxy reach each other.
    PeerAuthentication,
    /// The Istio policy that says who may call which port.
    AuthorizationPolicy,
    /// The Deployment or StatefulSet.
    Workload,
    /// The NetworkPolicy that lets the proxies of a route in.
    RoutingPolicy,
    /// The route, through a Gateway.
    HttpRoute,
    /// The route, through an ingress controller.
    Ingress,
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
    /// An Ingress.
    pub const INGRESS: Self = Self { api_version: "networking.k8s.io/v1", name: "Ingress", plural: "ingresses" };
    /// An HTTPRoute.
    pub const HTTP_ROUTE: Self =
        Self { api_version: "gateway.networking.k8s.io/v1", name: "HTTPRoute", plural: "httproutes" };
    /// An AuthorizationPolicy.
    pub const AUTHORIZATION_POLICY: Self =
        Self { api_version: "security.istio.io/v1", name: "AuthorizationPolicy", plural: "authorizationpolicies" };
    /// A PeerAuthentication.
    pub const PEER_AUTHENTICATION: Self =
        Self { api_version: "security.istio.io/v1", name: "PeerAuthentication", plural: "peerauthentications" };
    /// The kinds without which no fleet runs.
    pub const ALL: [Self; 5] =
        [Self::DEPLOYMENT, Self::STATEFUL_SET, Self::SERVICE, Self::NETWORK_POLICY, Self::DISRUPTION_BUDGET];
    /// The kinds that only routing and the mesh need.
    pub const OPTIONAL: [Self; 4] =
        [Self::INGRESS, Self::HTTP_ROUTE, Self::AUTHORIZATION_POLICY, Self::PEER_AUTHENTICATION];
}

impl Part {
    /// The parts that every fleet has.
    pub const CORE: [Self; 5] =
        [Self::NetworkPolicy, Self::DisruptionBudget, Self::Service, Self::PeerService, Self::Workload];
    /// The parts of a fleet that is in a mesh, or leaving one.
    pub const MESH: [Self; 2] = [Self::PeerAuthentication, Self::AuthorizationPolicy];
    /// The parts of `spec.routing`.
    pub const ROUTING: [Self; 3] = [Self::RoutingPolicy, Self::HttpRoute, Self::Ingress];
    /// Every part, in the order of creation.
    pub const ALL: [Self; 10] = [
        Self::NetworkPolicy,
        Self::DisruptionBudget,
        Self::Service,
        Self::PeerService,
        Self::PeerAuthentication,
        Self::AuthorizationPolicy,
        Self::Workload,
        Self::RoutingPolicy,
        Self::HttpRoute,
        Self::Ingress,
    ];

    /// Whether it has the fleet as its owner. The others have none, so that no garbage collector can take them.
    pub fn is_owned(self) -> bool {
        !Self::CORE.contains(&self)
    }

    /// Whether it belongs to `spec.routing`.
    pub fn is_routing(self) -> bool {
        Self::ROUTING.contains(&self)
    }

    /// Whether a fleet should have it. `mesh_transition` says that the fleet is joining or leaving a mesh.
    pub fn is_wanted(self, fleet: &CelldFleet, mesh_transition: bool) -> bool {
        let routing = fleet.spec.routing.as_ref();
        match self {
            Self::NetworkPolicy | Self::DisruptionBudget | Self::Service | Self::PeerService => true,
            Self::PeerAuthentication => mesh_transition,
            Self::AuthorizationPolicy => mesh_transition || fleet.spec.mesh.is_some(),
            Self::Workload => fleet.spec.runtime_image.is_some(),
            Self::RoutingPolicy => routing.is_some(),
            Self::HttpRoute => routing.is_some_and(|routing| routing.gateway.is_some()),
            Self::Ingress => routing.is_some_and(|routing| routing.ingress.is_some()),
        }
    }

    /// The word that starts a field path in this object, in a refusal or a grant.
    pub fn key(self) -> &'static str {
        match self {
            Self::NetworkPolicy => "networkPolicy",
            Self::DisruptionBudget => "disruptionBudget",
            Self::Service => "service",
            Self::PeerService => "peerService",
            Self::PeerAuthentication => "peerAuthentication",
            Self::AuthorizationPolicy => "authorizationPolicy",
            Self::Workload => "workload",
            Self::RoutingPolicy => "routingPolicy",
            Self::HttpRoute => "httpRoute",
            Self::Ingress => "ingress",
        }
    }

    /// The object's type in this fleet.
    pub fn kind(self, fleet: &CelldFleet) -> Kind {
        match self {
            Self::NetworkPolicy | Self::RoutingPolicy => Kind::NETWORK_POLICY,
            Self::PeerAuthentication => Kind::PEER_AUTHENTICATION,
            Self::AuthorizationPolicy => Kind::AUTHORIZATION_POLICY,
            Self::HttpRoute => Kind::HTTP_ROUTE,
            Self::Ingress => Kind::INGRESS,
            Self::DisruptionBudget => Kind::DISRUPTION_BUDGET,
            Self::Service | Self::PeerService => Kind::SERVICE,
            Self::Workload if fleet.layout() == Layout::Deployment => Kind::DEPLOYMENT,
            Self::Workload => Kind::STATEFUL_SET,
        }
    }

    /// The object's name in this fleet.
    pub fn name(self, fleet: &CelldFleet) -> String {
        match self {
            Self::PeerService => fleet.peer_service_name(),
            Self::PeerAuthentication | Self::AuthorizationPolicy => format!("{}-mesh", fleet.name()),
            Self::RoutingPolicy | Self::HttpRoute | Self::Ingress => fleet.routing_name(),
            _ => fleet.name().to_owned(),
        }
    }

    /// The object's kind and name, for messages.
    pub fn title(self, fleet: &CelldFleet) -> String {
        format!("{} {}", self.kind(fleet).name, self.name(fleet))
    }
}
