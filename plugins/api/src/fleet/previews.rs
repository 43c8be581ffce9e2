//! The pool from which a fleet's previews are made.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    AzureAccount, Credentials, EgressRule, Endpoint, Execution, GatewayRoute, IngressRoute, Provider, RoutingSource,
    Scratch, SourceFleet, Store,
};
use crate::crd::{patterns, rules};
use crate::field::is_zero;

/// Defines a pool: the settings that every preview of a fleet shares.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::previews()))]
pub struct Previews {
    /// runtimeImage is the celld image of new previews, pinned by digest. It may have a tag before the digest. A
    /// preview keeps the image that it was created with.
    #[schemars(pattern(patterns::IMAGE))]
    pub runtime_image: String,
    /// serviceAccountName names the previews' ServiceAccount, which must exist in the fleet's namespace and have access
    /// to the pool's bucket.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub service_account_name: String,
    /// storage sets the bucket that the previews share, each under its own prefix.
    pub storage: PreviewStorage,
    /// zone is the zone in which each new preview runs its one member. By default, previews run on any node.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_zero", length(min = 1, max = 63))]
    pub zone: String,
    /// routing sets the previews' URLs, and how requests reach the previews. Existing previews follow a change,
    /// unless it would change their URL.
    pub routing: PreviewRouting,
    /// egress lets the previews' Workers reach further destinations, as a fleet's spec.egress does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub egress: Vec<EgressRule>,
    /// execution sets each new preview's CPU, memory and cell limits.
    pub execution: Option<Execution>,
    /// scratch sets each new preview's temporary disk space. The default is a request of 64Mi and a limit of 512Mi.
    pub scratch: Option<Scratch>,
    /// seeding lets previews start with cells that are copied from other fleets.
    pub seeding: Option<Seeding>,
}

/// Sets the bucket of a pool.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::store()))]
pub struct PreviewStorage {
    /// provider selects the store's API: S3, which is the default, GCS or Azure.
    pub provider: Option<Provider>,
    /// bucket names an existing bucket, or for Azure a container.
    #[schemars(length(min = 3, max = 222), pattern(patterns::BUCKET))]
    pub bucket: String,
    /// region is the bucket's region. Plain AWS S3 needs it, other S3-compatible stores may, and GCS and Azure do not.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_zero", length(max = 63), pattern(patterns::REGION))]
    pub region: String,
    /// endpoint selects an S3-compatible store in place of AWS S3.
    pub endpoint: Option<Endpoint>,
    /// azure names the storage account, for the provider Azure.
    pub azure: Option<AzureAccount>,
    /// credentials names a Secret with the store's keys. Without it, members use the cloud's workload identity.
    pub credentials: Option<Credentials>,
    /// prefix is the path in the bucket that holds the previews' own prefixes. By default the pool has the whole bucket.
    #[schemars(length(min = 1, max = 200), pattern(patterns::PREFIX))]
    pub prefix: Option<String>,
}

impl PreviewStorage {
    /// Returns the fields that describe the store.
    pub fn store(&self) -> Store<'_> {
        Store {
            provider: self.provider.unwrap_or_default(),
            bucket: &self.bucket,
            prefix: self.prefix.as_deref(),
            region: &self.region,
            endpoint: self.endpoint.as_ref(),
            azure: self.azure.as_ref(),
            credentials: self.credentials.as_ref(),
        }
    }
}

/// Sets the URLs of a pool's previews, and how requests reach the previews.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::preview_routing()))]
pub struct PreviewRouting {
    /// baseDomain is the domain under which each preview gets a host name. Point its wildcard DNS record at the gateway
    /// or ingress controller.
    #[schemars(length(min = 1, max = 218), pattern(patterns::DNS_NAME))]
    pub base_domain: String,
    /// scheme is the scheme of the previews' URLs. https needs a TLS listener on the Gateway, or a wildcard certificate
    /// for the Ingress.
    #[serde(default)]
    pub scheme: Scheme,
    /// source selects the proxies or load balancers that may send requests to the previews.
    pub source: RoutingSource,
    /// timeoutSeconds is how long the route waits for a preview's answer. If previews can sleep, the time that a wake
    /// may take is added.
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_seconds: Option<i32>,
    /// gateway routes each preview's requests through an HTTPRoute. Set either gateway or ingress.
    pub gateway: Option<GatewayRoute>,
    /// ingress routes each preview's requests through an Ingress. Set either ingress or gateway.
    pub ingress: Option<IngressRoute>,
}

/// Selects the scheme of a preview's URL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    /// The URL uses plain HTTP.
    Http,
    /// The URL uses HTTP over TLS.
    #[default]
    Https,
}

/// Sets which executor copies cells into previews, and from which fleets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Seeding {
    /// executor names the trusted program that copies the cells. You install it and give it credentials.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub executor: String,
    /// sources lists the fleets that previews may copy cells from.
    #[schemars(length(min = 1, max = 32))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub sources: Vec<SeedSource>,
}

/// Each entry allows previews to copy cells from one fleet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedSource {
    /// name is the value by which a preview selects this source in seed.source.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub name: String,
    /// fleetRef identifies the fleet to copy cells from.
    pub fleet_ref: SourceFleet,
}
