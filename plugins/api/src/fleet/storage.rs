//! A fleet's bucket and disks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Egress, Initialization};
use crate::crd::{patterns, rules};
use crate::field::int;

/// Sets a fleet's bucket and its members' disks.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::storage()))]
pub struct Storage {
    /// bucket names the S3 bucket. The operator reserves it permanently for this fleet, or for a preview's pool.
    #[schemars(length(min = 3, max = 63), pattern(patterns::BUCKET))]
    pub bucket: String,
    /// region is the AWS region of the bucket and of the fleet's zones.
    #[schemars(length(max = 32), pattern(patterns::REGION))]
    pub region: String,
    /// storageClassName names the CSI StorageClass of a PersistentFleet's claims. The class needs volumeBindingMode
    /// WaitForFirstConsumer. Give it reclaimPolicy Retain, so that a volume outlives a deleted claim. Claims are kept
    /// across restarts and scale-in. Deleting the fleet deletes them only if the bucket is known to have every write.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub storage_class_name: Option<String>,
    /// sizeGiB is the size of each member's disk: a volume for a PersistentFleet, or temporary space for a Bucket
    /// fleet.
    #[serde(rename = "sizeGiB", default = "int::<10>")]
    #[schemars(range(min = 1, max = 16_384))]
    pub size_gib: i32,
    /// scratch sets a request and a limit for a Bucket fleet's temporary disk space, in place of sizeGiB.
    pub scratch: Option<Scratch>,
    /// prefix is the path segment that a preview's fleet uses in the pool's bucket. Other fleets leave it unset.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub prefix: Option<String>,
    /// previewFleetRef names the parent fleet whose pool owns the bucket. Only a preview's fleet sets it.
    pub preview_fleet_ref: Option<PoolRef>,
    /// endpoint selects an S3-compatible store in place of AWS. Only a preview's fleet may set it.
    pub endpoint: Option<Endpoint>,
    /// initialization requests a seed, which copies cells into the fleet before its first member starts. Only a
    /// preview's fleet may set it.
    pub initialization: Option<Initialization>,
}

/// Sets each member's temporary disk space.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::scratch()))]
pub struct Scratch {
    /// request is the temporary disk space that the scheduler reserves for each member.
    #[schemars(length(max = 32), pattern(patterns::BYTES))]
    pub request: String,
    /// limit is the temporary disk space above which a member is evicted.
    #[schemars(length(max = 32), pattern(patterns::BYTES))]
    pub limit: String,
}

/// Identifies the parent fleet of a preview pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolRef {
    /// name is the name of the parent fleet, which is in the same namespace.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub name: String,
    /// uid is the parent fleet's UID, so that a new fleet of the same name does not inherit the pool.
    #[schemars(length(min = 1, max = 64))]
    pub uid: String,
}

/// Describes an S3-compatible store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// url is the store's scheme, host and optional port. With http, traffic is not encrypted.
    #[schemars(length(max = 512), pattern(patterns::ORIGIN))]
    pub url: String,
    /// credentialsSecretName names a Secret in the fleet's namespace with the keys accessKeyId and secretAccessKey. The
    /// operator never reads the Secret.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub credentials_secret_name: String,
    /// egress lets members reach the store through the NetworkPolicy. A cidr must be a single address.
    pub egress: Egress,
}

impl Storage {
    /// Returns the fleet's location in the store: `s3://bucket` or `s3://bucket/prefix`.
    pub fn url(&self) -> String {
        match &self.prefix {
            Some(prefix) => format!("s3://{}/{prefix}", self.bucket),
            None => format!("s3://{}", self.bucket),
        }
    }
}
