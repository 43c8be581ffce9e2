//! Traffic into and out of a fleet.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::crd::{patterns, rules};

/// A destination that members may reach.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::egress()))]
pub struct Egress {
    /// An address with its prefix length, such as 10.0.0.5/32.
    pub cidr: Option<String>,
    /// The labels of the destination's Pods.
    #[schemars(extend("minProperties" = 1))]
    pub pod_labels: Option<BTreeMap<String, String>>,
    /// The namespace of those Pods. When unset, the fleet's own.
    pub namespace: Option<String>,
}

/// Public HTTP routing.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::routing()))]
pub struct Routing {
    /// The host names that lead to the fleet.
    #[schemars(length(min = 1, max = 16), inner(length(min = 1, max = 253), pattern(patterns::HOSTNAME)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub hostnames: Vec<String>,
    /// The proxy Pods that send the requests, which are not always the controller's Pods.
    pub source: RoutingSource,
    /// Routes through an HTTPRoute. The Gateway's listener holds the certificate.
    pub gateway: Option<GatewayRoute>,
    /// Routes through an Ingress.
    pub ingress: Option<IngressRoute>,
}

/// The proxy Pods that may reach port 8080.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoutingSource {
    /// Their namespace.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub namespace: String,
    /// Their labels.
    #[schemars(extend("minProperties" = 1, "maxProperties" = 16))]
    pub pod_labels: BTreeMap<String, String>,
}

/// The Gateway that a route attaches to.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewayRoute {
    /// A Gateway that already exists.
    #[schemars(length(min = 1, max = 253), pattern(patterns::DNS_NAME))]
    pub name: String,
    /// Its namespace. When unset, the fleet's own.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub namespace: Option<String>,
    /// One of its listeners. When unset, all that fit.
    #[schemars(length(min = 1, max = 253), pattern(patterns::DNS_NAME))]
    pub section_name: Option<String>,
}

/// The settings of an Ingress.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngressRoute {
    /// An IngressClass that is installed.
    #[schemars(length(min = 1, max = 253), pattern(patterns::DNS_NAME))]
    pub class_name: String,
    /// A TLS Secret in the fleet's namespace that is valid for every host name.
    #[schemars(length(min = 1, max = 253), pattern(patterns::DNS_NAME))]
    pub tls_secret_name: Option<String>,
    /// Annotations for the ingress controller. Whoever may set them has power over that controller.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("additionalProperties" = {"type": "string", "maxLength": 4096}))]
    #[schemars(extend("maxProperties" = 16, "x-kubernetes-validations" = rules::ingress_annotations()))]
    pub annotations: BTreeMap<String, String>,
}
