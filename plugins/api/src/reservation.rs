//! The permanent record of who owns a bucket, or a prefix in one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::crd::{patterns, rules};
use crate::{field::resource, fleet::Initialization};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// Ties a bucket, or one prefix of a pool's bucket, to one fleet for good. The operator creates it and
/// never deletes it.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::reservation()))]
pub struct CelldStorageReservation {
    /// The standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// What is reserved, and for whom. It cannot change.
    pub spec: ReservationSpec,
    /// The progress of a seed. Other reservations have no status.
    pub status: Option<ReservationStatus>,
}

resource!(CelldStorageReservation, "celldstoragereservations", ClusterResourceScope, status);

/// What is reserved, and for whom.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::reservation_spec()))]
pub struct ReservationSpec {
    /// The bucket.
    pub bucket: String,
    /// The prefix within it. When unset, the whole bucket.
    pub prefix: Option<String>,
    /// The URL of the store, when it is not AWS.
    pub endpoint: Option<String>,
    /// The owner's namespace.
    pub fleet_namespace: String,
    /// The owner's name.
    pub fleet_name: String,
    /// The owner's UID.
    #[serde(rename = "fleetUID")]
    pub fleet_uid: String,
    /// FleetPreviews when the owner is that fleet's preview pool.
    pub owner_kind: Option<OwnerKind>,
    /// The SHA-256 digest of the owner's spec when the reservation was made.
    pub spec_hash: String,
    /// The owner's replicas at that time.
    #[schemars(range(min = 1, max = 100))]
    pub initial_replicas: Option<i32>,
    /// The seed that the owner waits for.
    pub initialization: Option<Initialization>,
}

/// An owner that is not a fleet itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OwnerKind {
    /// The preview pool of the named fleet.
    FleetPreviews,
}

/// The progress of a seed.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReservationStatus {
    /// Running is an exclusive claim. Succeeded, Failed and Canceled promise that no more is written.
    pub phase: Option<SeedPhase>,
    /// The operator's request to stop.
    pub canceled: Option<bool>,
    /// Identifies the one run that claimed the seed.
    #[serde(rename = "executorID")]
    #[schemars(length(min = 1, max = 128))]
    pub executor_id: Option<String>,
    /// The UID of the fleet that is seeded.
    #[serde(rename = "targetFleetUID")]
    #[schemars(length(min = 1, max = 64))]
    pub target_fleet_uid: Option<String>,
    /// The snapshots to import, published before the first import.
    pub manifest: Option<SeedManifest>,
    /// Progress or failure, for people. It must hold no secret.
    #[schemars(length(max = 1024))]
    pub message: Option<String>,
}

/// How far a seed has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SeedPhase {
    /// No executor has claimed it.
    Pending,
    /// An executor is at work.
    Running,
    /// Every cell is imported.
    Succeeded,
    /// The executor gave up.
    Failed,
    /// It was stopped.
    Canceled,
}

/// The snapshots to import.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedManifest {
    /// One for each selected cell.
    #[schemars(length(min = 1, max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["class", "id"]))]
    pub objects: Vec<SeedSnapshot>,
}

/// The snapshot of one cell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedSnapshot {
    /// The cell's class.
    #[schemars(length(min = 1, max = 128), pattern(patterns::CELL_NAME))]
    pub class: String,
    /// The cell's ID.
    #[schemars(length(min = 1, max = 256), pattern(patterns::CELL_NAME))]
    pub id: String,
    /// Where the snapshot is kept.
    #[serde(rename = "snapshotID")]
    #[schemars(length(min = 1, max = 256))]
    pub snapshot_id: String,
    /// The point in the cell's history that it captures.
    #[schemars(length(min = 1, max = 256))]
    pub source_version: String,
    /// The SHA-256 digest of the snapshot.
    #[schemars(length(max = 64), pattern(patterns::SHA256))]
    pub digest: String,
}

impl SeedPhase {
    /// Whether nothing more is written to the prefix.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}
