//! The pool from which a fleet's previews are made.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Endpoint, Execution, GatewayRoute, IngressRoute, RoutingSource, Scratch, SourceFleet};
use crate::crd::{patterns, rules};

/// The settings that every preview of this fleet gets.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::previews()))]
pub struct Previews {
    /// The celld image, pinned by digest.
    #[schemars(pattern(patterns::IMAGE))]
    pub runtime_image: String,
    /// A ServiceAccount in this namespace that can use the pool's bucket.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub service_account_name: String,
    /// The bucket that the previews share, each under its own prefix.
    pub storage: PreviewStorage,
    /// The zone in which each preview runs its one member.
    #[schemars(length(min = 1, max = 33))]
    pub zone: String,
    /// How previews get their URLs.
    pub routing: PreviewRouting,
    /// The size of each preview.
    pub execution: Option<Execution>,
    /// Temporary disk space of each preview. When unset, a request of 64Mi and a limit of 512Mi.
    pub scratch: Option<Scratch>,
    /// Lets previews start with cells copied from other fleets.
    pub seeding: Option<Seeding>,
}

/// The bucket of a pool.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewStorage {
    /// A bucket that already exists and serves this pool alone.
    #[schemars(length(min = 3, max = 63), pattern(patterns::BUCKET))]
    pub bucket: String,
    /// Its AWS region.
    #[schemars(length(max = 32), pattern(patterns::REGION))]
    pub region: String,
    /// An S3-compatible store in place of AWS.
    pub endpoint: Option<Endpoint>,
}

/// How previews get their URLs.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::preview_routing()))]
pub struct PreviewRouting {
    /// A domain whose wildcard record points at the gateway or ingress controller.
    #[schemars(length(min = 1, max = 218), pattern(patterns::DNS_NAME))]
    pub base_domain: String,
    /// The scheme of the URLs. https needs a TLS listener on the Gateway, or a wildcard certificate for the
    /// Ingress.
    #[serde(default)]
    pub scheme: Scheme,
    /// The proxy Pods that send the requests.
    pub source: RoutingSource,
    /// Routes through an HTTPRoute.
    pub gateway: Option<GatewayRoute>,
    /// Routes through an Ingress.
    pub ingress: Option<IngressRoute>,
}

/// The scheme of a preview's URL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    /// Plain HTTP.
    Http,
    /// HTTP over TLS.
    #[default]
    Https,
}

/// Who copies cells into previews, and from where.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Seeding {
    /// The name of a trusted executor, which you install and give credentials.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub executor: String,
    /// The fleets that previews may copy from.
    #[schemars(length(min = 1, max = 32))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub sources: Vec<SeedSource>,
}

/// A fleet that previews may copy from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedSource {
    /// The name by which a preview asks for it.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub name: String,
    /// The fleet.
    pub fleet_ref: SourceFleet,
}
