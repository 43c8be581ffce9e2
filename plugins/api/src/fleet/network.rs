//! Traffic into and out of a fleet.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::crd::{patterns, rules};
use crate::field::is_zero;

/// Names a destination that the NetworkPolicy lets members reach.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::egress()))]
pub struct Egress {
    /// cidr is the destination's address with a prefix length, such as 10.0.0.5/32. Set either cidr or podLabels.
    pub cidr: Option<String>,
    /// podLabels selects the destination's Pods. Set either podLabels or cidr.
    #[schemars(extend("minProperties" = 1))]
    pub pod_labels: Option<BTreeMap<String, String>>,
    /// namespace is the namespace of the Pods that podLabels selects. The default is the fleet's namespace.
    pub namespace: Option<String>,
}

impl Egress {
    /// Returns true if the spec names no destination.
    pub fn is_absent(&self) -> bool {
        *self == Self::default()
    }
}

/// Each entry lets members reach some ports of one destination.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EgressRule {
    /// to selects Pods or a network. A network does not include the nodes' metadata addresses. Such an address, or a
    /// network wider than /8 (/16 for IPv6), needs an administrator's consent in the operator's configuration.
    pub to: Egress,
    /// ports lists the ports that members may reach. For a Service, list its target ports.
    #[schemars(length(min = 1, max = 16))]
    pub ports: Vec<Port>,
}

/// Each entry names one port of a destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    /// port is the port's number.
    #[schemars(range(min = 1, max = 65_535))]
    pub port: i32,
    /// protocol is TCP or UDP.
    #[serde(default)]
    pub protocol: Protocol,
}

/// Selects the protocol of a port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    /// The port is a TCP port.
    #[default]
    Tcp,
    /// The port is a UDP port.
    Udp,
}

impl Port {
    /// Returns the TCP port with this number.
    pub fn tcp(port: impl Into<i32>) -> Self {
        Self { port: port.into(), protocol: Protocol::Tcp }
    }
}

/// Publishes a fleet's application under host names.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::routing()))]
pub struct Routing {
    /// hostnames lists the host names that are routed to the fleet.
    #[schemars(length(min = 1, max = 16), inner(length(min = 1, max = 253), pattern(patterns::HOSTNAME)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub hostnames: Vec<String>,
    /// source selects the proxies or load balancers that may send requests to the members. The proxies are not always
    /// the Pods of the gateway or ingress controller.
    pub source: RoutingSource,
    /// timeoutSeconds is how long the route waits for an answer. It applies to an HTTPRoute, and to an Ingress whose
    /// class has nginx in its name. By default, the gateway or ingress controller decides.
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_seconds: Option<i32>,
    /// gateway routes requests through an HTTPRoute. The Gateway's listener holds the certificate. Set either gateway
    /// or ingress.
    pub gateway: Option<GatewayRoute>,
    /// ingress routes requests through an Ingress. Set either ingress or gateway.
    pub ingress: Option<IngressRoute>,
}

/// Selects the proxy Pods and the load balancers that may reach port 8080.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::routing_source()))]
pub struct RoutingSource {
    /// namespace is the namespace of the proxy Pods. Set it together with podLabels.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_zero", length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub namespace: String,
    /// podLabels selects the proxy Pods that may reach port 8080. Set it together with namespace.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_zero", extend("minProperties" = 1, "maxProperties" = 16))]
    pub pod_labels: BTreeMap<String, String>,
    /// cidrs lists the networks that may reach port 8080, for a load balancer that is not a Pod or a proxy on the
    /// host's network. Include the addresses that its health checks come from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16), inner(length(max = 49)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub cidrs: Vec<String>,
}

/// Names the Gateway that an HTTPRoute attaches to.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewayRoute {
    /// name is the name of an existing Gateway.
    #[schemars(length(min = 1, max = 253), pattern(patterns::DNS_NAME))]
    pub name: String,
    /// namespace is the Gateway's namespace. The default is the fleet's namespace.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub namespace: Option<String>,
    /// sectionName names the Gateway's listener to attach to. By default the route attaches to every listener that
    /// accepts it.
    #[schemars(length(min = 1, max = 253), pattern(patterns::DNS_NAME))]
    pub section_name: Option<String>,
}

/// Configures an Ingress.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngressRoute {
    /// className names an installed IngressClass.
    #[schemars(length(min = 1, max = 253), pattern(patterns::DNS_NAME))]
    pub class_name: String,
    /// tlsSecretName names a TLS Secret in the fleet's namespace. Its certificate must cover every host name.
    #[schemars(length(min = 1, max = 253), pattern(patterns::DNS_NAME))]
    pub tls_secret_name: Option<String>,
    /// annotations are added to the Ingress. Anyone who may set them can reconfigure the ingress controller.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("additionalProperties" = {"type": "string", "maxLength": 4096}))]
    #[schemars(extend("maxProperties" = 16, "x-kubernetes-validations" = rules::ingress_annotations()))]
    pub annotations: BTreeMap<String, String>,
}

impl IngressRoute {
    /// Returns true if the class appears to be served by ingress-nginx. An Ingress has no field for a timeout, and that
    /// controller takes one from an annotation.
    pub fn is_nginx(&self) -> bool {
        self.class_name.contains("nginx")
    }
}
