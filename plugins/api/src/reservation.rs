//! The record of who owns a bucket, or a prefix in one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::crd::{patterns, rules};
use crate::{Location, field::resource, fleet::Initialization};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// A CelldStorageReservation reserves a bucket of one store, or a prefix in it, for one fleet or preview
/// pool. The operator creates reservations and never deletes them. A reservation with an empty fleetUID is a placeholder,
/// which reserves nothing. It decides which of
/// two simultaneous requests for a bucket wins.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::reservation()))]
pub struct CelldStorageReservation {
    /// metadata is the standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// spec says which storage is reserved, and for which fleet. Only the spec of a placeholder can change.
    pub spec: ReservationSpec,
    /// status reports the progress of a seed. A reservation without a seed has no status.
    pub status: Option<ReservationStatus>,
}

resource!(CelldStorageReservation, "celldstoragereservations", ClusterResourceScope, status);

/// Says which storage is reserved, and for which fleet.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::reservation_spec()))]
pub struct ReservationSpec {
    /// bucket names the bucket that is reserved, or that holds the reserved prefix.
    pub bucket: String,
    /// prefix is the reserved prefix in the bucket. If it is unset, the whole bucket is reserved.
    pub prefix: Option<String>,
    /// endpoint is the URL of the store that holds the bucket. It is unset for plain AWS S3.
    pub endpoint: Option<String>,
    /// fleetNamespace is the namespace of the fleet that owns the reservation.
    pub fleet_namespace: String,
    /// fleetName is the name of the fleet that owns the reservation.
    pub fleet_name: String,
    /// fleetUID is the UID of the fleet that owns the reservation.
    #[serde(rename = "fleetUID")]
    pub fleet_uid: String,
    /// ownerKind is FleetPreviews if the bucket is reserved for the fleet's preview pool. It is unset if the fleet uses
    /// the storage itself.
    pub owner_kind: Option<OwnerKind>,
    /// specHash is a SHA-256 digest of the fleet's or pool's settings when the reservation was made.
    pub spec_hash: String,
    /// initialReplicas is the fleet's spec.replicas when the reservation was made.
    #[schemars(range(min = 1, max = 100))]
    pub initial_replicas: Option<i32>,
    /// initialization requests the seed that must be imported before the fleet's first member starts.
    pub initialization: Option<Initialization>,
}

impl ReservationSpec {
    /// Returns the location that is reserved.
    pub fn location(&self) -> Location<'_> {
        Location::new(self.endpoint.as_deref(), &self.fleet_namespace, &self.bucket, self.prefix.as_deref())
    }

    /// Returns true if the reservation has no owner, and so reserves nothing.
    pub fn is_placeholder(&self) -> bool {
        self.fleet_uid.is_empty()
    }
}

/// Names an owner of a reservation that is not a fleet itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OwnerKind {
    /// The owner is the preview pool of the named fleet.
    FleetPreviews,
}

/// Reports the progress of a seed.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReservationStatus {
    /// phase is the seed's progress. An executor sets Running to claim the seed for itself alone. Succeeded, Failed and
    /// Canceled promise that the executor writes nothing more.
    pub phase: Option<SeedPhase>,
    /// canceled is set to true by the operator to ask the executor to stop.
    pub canceled: Option<bool>,
    /// executorID identifies the run of the executor that claimed the seed.
    #[serde(rename = "executorID")]
    #[schemars(length(min = 1, max = 128))]
    pub executor_id: Option<String>,
    /// targetFleetUID is the UID of the fleet that receives the cells. It must equal spec.fleetUID.
    #[serde(rename = "targetFleetUID")]
    #[schemars(length(min = 1, max = 64))]
    pub target_fleet_uid: Option<String>,
    /// manifest lists the snapshots to import. The executor publishes it before the first import.
    pub manifest: Option<SeedManifest>,
    /// message describes the seed's progress or failure. It must not contain secrets.
    #[schemars(length(max = 1024))]
    pub message: Option<String>,
}

/// Describes the progress of a seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SeedPhase {
    /// No executor has claimed the seed.
    Pending,
    /// An executor has claimed the seed, and is copying cells.
    Running,
    /// Every cell is imported.
    Succeeded,
    /// The executor gave up.
    Failed,
    /// The seed was stopped before it finished.
    Canceled,
}

/// Lists the snapshots that a seed imports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedManifest {
    /// objects lists one snapshot for each selected cell.
    #[schemars(length(min = 1, max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["class", "id"]))]
    pub objects: Vec<SeedSnapshot>,
}

/// Each entry describes the snapshot of one cell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedSnapshot {
    /// class is the cell's Durable Object class.
    #[schemars(length(min = 1, max = 128), pattern(patterns::CELL_NAME))]
    pub class: String,
    /// id is the cell's ID.
    #[schemars(length(min = 1, max = 256), pattern(patterns::CELL_NAME))]
    pub id: String,
    /// snapshotID identifies where the executor keeps the snapshot.
    #[serde(rename = "snapshotID")]
    #[schemars(length(min = 1, max = 256))]
    pub snapshot_id: String,
    /// sourceVersion is the point in the cell's history that the snapshot captures.
    #[schemars(length(min = 1, max = 256))]
    pub source_version: String,
    /// digest is the SHA-256 digest of the snapshot.
    #[schemars(length(max = 64), pattern(patterns::SHA256))]
    pub digest: String,
}

impl SeedPhase {
    /// Returns true if the executor writes nothing more to the prefix.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}
