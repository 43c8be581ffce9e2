//! A fleet's bucket and disks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Egress, Initialization};
use crate::crd::{patterns, rules};
use crate::field::int;

/// The bucket and the members' disks.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::storage()))]
pub struct Storage {
    /// The S3 bucket. It is reserved for good, to this fleet or to its preview pool.
    #[schemars(length(min = 3, max = 63), pattern(patterns::BUCKET))]
    pub bucket: String,
    /// The AWS region of the bucket and of the zones.
    #[schemars(length(max = 32), pattern(patterns::REGION))]
    pub region: String,
    /// For PersistentFleet only: a CSI StorageClass with volumeBindingMode WaitForFirstConsumer. Give it reclaimPolicy
    /// Retain, so that a volume outlives a deleted claim. Claims are kept across restarts and scale-in. Deleting the
    /// fleet deletes them only if the bucket is known to have every write.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub storage_class_name: Option<String>,
    /// Each member's disk in GiB: a volume for PersistentFleet, temporary space for Bucket.
    #[serde(rename = "sizeGiB", default = "int::<10>")]
    #[schemars(range(min = 1, max = 16_384))]
    pub size_gib: i32,
    /// For Bucket only: temporary space as a request and a limit, in place of sizeGiB.
    pub scratch: Option<Scratch>,
    /// For a preview: its one path segment within the pool's bucket.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub prefix: Option<String>,
    /// For a preview: the fleet whose pool holds the bucket.
    pub preview_fleet_ref: Option<PoolRef>,
    /// For a preview: an S3-compatible store in place of AWS.
    pub endpoint: Option<Endpoint>,
    /// For a preview: the data to import before the first member starts.
    pub initialization: Option<Initialization>,
}

/// Temporary disk space.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::scratch()))]
pub struct Scratch {
    /// The space that the scheduler sets aside.
    #[schemars(length(max = 32), pattern(patterns::BYTES))]
    pub request: String,
    /// The space above which the member is evicted.
    #[schemars(length(max = 32), pattern(patterns::BYTES))]
    pub limit: String,
}

/// The parent fleet of a preview pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolRef {
    /// Its name, in the same namespace.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub name: String,
    /// Its UID, so that a new fleet of that name inherits nothing.
    #[schemars(length(min = 1, max = 64))]
    pub uid: String,
}

/// An S3-compatible store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// The store's origin. With http, traffic is not encrypted.
    #[schemars(length(max = 512), pattern(patterns::ORIGIN))]
    pub url: String,
    /// A Secret in the same namespace with the keys accessKeyId and secretAccessKey. The operator never reads it.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub credentials_secret_name: String,
    /// Where the store is, for the NetworkPolicy. A cidr must be a single address.
    pub egress: Egress,
}

impl Storage {
    /// The fleet's place in the store: `s3://bucket` or `s3://bucket/prefix`.
    pub fn url(&self) -> String {
        match &self.prefix {
            Some(prefix) => format!("s3://{}/{prefix}", self.bucket),
            None => format!("s3://{}", self.bucket),
        }
    }
}
