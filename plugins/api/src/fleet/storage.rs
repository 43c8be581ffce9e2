//! A fleet's bucket and disks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{AzureAccount, Credentials, Endpoint, Initialization, Provider, Store};
use crate::crd::{patterns, rules};
use crate::field::{int, is_zero};

/// Sets a fleet's bucket and its members' disks.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::storage()))]
pub struct Storage {
    /// provider selects the store's API: S3, which is the default, GCS or Azure.
    pub provider: Option<Provider>,
    /// bucket names an existing bucket, or for Azure a container. The operator reserves the bucket, or the
    /// prefix in it, for this fleet. The reservation outlives the fleet.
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
    /// storageClassName names the CSI StorageClass of a PersistentFleet's claims. The class needs volumeBindingMode
    /// WaitForFirstConsumer. Give it reclaimPolicy Retain, so that a volume outlives a deleted claim. Claims are kept
    /// across restarts and scale-in. Deleting the fleet deletes them only if the bucket is known to have every write.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub storage_class_name: Option<String>,
    /// sizeGiB is the size of each member's disk: a volume for a PersistentFleet, or temporary space for a Bucket
    /// fleet. A PersistentFleet's size can only rise, and the operator then expands its claims. A change restarts a
    /// Bucket fleet's members one by one.
    #[serde(rename = "sizeGiB", default = "int::<10>")]
    #[schemars(range(min = 1, max = 16_384))]
    pub size_gib: i32,
    /// scratch sets a request and a limit for a Bucket fleet's temporary disk space, in place of sizeGiB.
    pub scratch: Option<Scratch>,
    /// prefix is the path in the bucket under which the fleet keeps everything, such as shop or team/shop. Fleets whose
    /// prefixes do not overlap can share a bucket. By default the fleet has the whole bucket.
    #[schemars(length(min = 1, max = 256), pattern(patterns::PREFIX))]
    pub prefix: Option<String>,
    /// previewFleetRef names the parent fleet whose pool owns the bucket. Only a preview's fleet sets it.
    pub preview_fleet_ref: Option<PoolRef>,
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

impl Storage {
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

    /// Returns the bucket and the prefix as celld takes them, such as `s3://bucket` or `gs://bucket/prefix`.
    pub fn url(&self) -> String {
        self.store().url()
    }
}
