//! Traffic into and out of a fleet.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::crd::{patterns, rules};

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
    /// source selects the proxy Pods that may send requests to the members. These are not always the Pods of the
    /// gateway or ingress controller.
    pub source: RoutingSource,
    /// gateway routes requests through an HTTPRoute. The Gateway's listener holds the certificate. Set either gateway
    /// or ingress.
    pub gateway: Option<GatewayRoute>,
    /// ingress routes requests through an Ingress. Set either ingress or gateway.
    pub ingress: Option<IngressRoute>,
}

/// Selects the proxy Pods that may reach port 8080.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoutingSource {
    /// namespace is the namespace of the proxy Pods.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub namespace: String,
    /// podLabels selects the proxy Pods that may reach port 8080.
    #[schemars(extend("minProperties" = 1, "maxProperties" = 16))]
    pub pod_labels: BTreeMap<String, String>,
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
