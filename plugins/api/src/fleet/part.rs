//! The objects that make up a running fleet.

use super::{CelldFleet, Layout};

/// A part is one of a fleet's objects. Parts are created in this order, so that isolation exists before any Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// This NetworkPolicy isolates the members.
    NetworkPolicy,
    /// This PodDisruptionBudget limits evictions of members.
    DisruptionBudget,
    /// This Service exposes the application.
    Service,
    /// This headless Service lets members find each other.
    PeerService,
    /// This Istio policy lets members with and without a proxy reach each other.
    PeerAuthentication,
    /// This Istio policy says who may call which port.
    AuthorizationPolicy,
    /// This Deployment or StatefulSet runs the members.
    Workload,
    /// This NetworkPolicy admits the proxies of the fleet's route.
    RoutingPolicy,
    /// This HTTPRoute routes requests through a Gateway.
    HttpRoute,
    /// This Ingress routes requests through an ingress controller.
    Ingress,
}

/// Identifies a kind of object that the operator manages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    /// Holds the `apiVersion` of objects of this kind.
    pub api_version: &'static str,
    /// Holds the `kind` of objects of this kind.
    pub name: &'static str,
    /// Holds the resource name that URLs and RBAC rules use.
    pub plural: &'static str,
}

impl Kind {
    /// Identifies Deployments.
    pub const DEPLOYMENT: Self = Self { api_version: "apps/v1", name: "Deployment", plural: "deployments" };
    /// Identifies StatefulSets.
    pub const STATEFUL_SET: Self = Self { api_version: "apps/v1", name: "StatefulSet", plural: "statefulsets" };
    /// Identifies Services.
    pub const SERVICE: Self = Self { api_version: "v1", name: "Service", plural: "services" };
    /// Identifies NetworkPolicies.
    pub const NETWORK_POLICY: Self =
        Self { api_version: "networking.k8s.io/v1", name: "NetworkPolicy", plural: "networkpolicies" };
    /// Identifies PodDisruptionBudgets.
    pub const DISRUPTION_BUDGET: Self =
        Self { api_version: "policy/v1", name: "PodDisruptionBudget", plural: "poddisruptionbudgets" };
    /// Identifies Ingresses.
    pub const INGRESS: Self = Self { api_version: "networking.k8s.io/v1", name: "Ingress", plural: "ingresses" };
    /// Identifies the Gateway API's HTTPRoutes.
    pub const HTTP_ROUTE: Self =
        Self { api_version: "gateway.networking.k8s.io/v1", name: "HTTPRoute", plural: "httproutes" };
    /// Identifies Istio's AuthorizationPolicies.
    pub const AUTHORIZATION_POLICY: Self =
        Self { api_version: "security.istio.io/v1", name: "AuthorizationPolicy", plural: "authorizationpolicies" };
    /// Identifies Istio's PeerAuthentications.
    pub const PEER_AUTHENTICATION: Self =
        Self { api_version: "security.istio.io/v1", name: "PeerAuthentication", plural: "peerauthentications" };
    /// Lists the kinds that fleets need even without routing or a mesh. It leaves out [`Self::OPTIONAL`].
    pub const ALL: [Self; 5] =
        [Self::DEPLOYMENT, Self::STATEFUL_SET, Self::SERVICE, Self::NETWORK_POLICY, Self::DISRUPTION_BUDGET];
    /// Lists the kinds that only routing and the mesh need.
    pub const OPTIONAL: [Self; 4] =
        [Self::INGRESS, Self::HTTP_ROUTE, Self::AUTHORIZATION_POLICY, Self::PEER_AUTHENTICATION];
}

impl Part {
    /// Lists the parts that every fleet has.
    pub const CORE: [Self; 5] =
        [Self::NetworkPolicy, Self::DisruptionBudget, Self::Service, Self::PeerService, Self::Workload];
    /// Lists the parts of a fleet that is in a mesh, or is leaving one.
    pub const MESH: [Self; 2] = [Self::PeerAuthentication, Self::AuthorizationPolicy];
    /// Lists the parts that `spec.routing` adds.
    pub const ROUTING: [Self; 3] = [Self::RoutingPolicy, Self::HttpRoute, Self::Ingress];
    /// Lists every part, in the order of creation.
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

    /// Returns true if the object has an owner reference to the fleet. Core parts have none, so that the garbage
    /// collector never deletes them.
    pub fn is_owned(self) -> bool {
        !Self::CORE.contains(&self)
    }

    /// Returns true if the part belongs to `spec.routing`.
    pub fn is_routing(self) -> bool {
        Self::ROUTING.contains(&self)
    }

    /// Returns true if the fleet should have this part. `mesh_transition` is true while the fleet joins or leaves a
    /// mesh.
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

    /// Returns the first segment of this object's field paths, as refusals and grants write them.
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

    /// Returns the object's kind in this fleet.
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

    /// Returns the object's name in this fleet.
    pub fn name(self, fleet: &CelldFleet) -> String {
        match self {
            Self::PeerService => fleet.peer_service_name(),
            Self::PeerAuthentication | Self::AuthorizationPolicy => format!("{}-mesh", fleet.name()),
            Self::RoutingPolicy | Self::HttpRoute | Self::Ingress => fleet.routing_name(),
            _ => fleet.name().to_owned(),
        }
    }

    /// Returns the object's kind and name, for messages.
    pub fn title(self, fleet: &CelldFleet) -> String {
        format!("{} {}", self.kind(fleet).name, self.name(fleet))
    }
}
