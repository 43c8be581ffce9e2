//! The request to copy cells into a preview before it starts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PoolRef;
use crate::crd::patterns;

/// Requests a seed, which copies cells into a preview once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Initialization {
    /// executor names the program that may copy the cells.
    #[schemars(length(min = 1, max = 63))]
    pub executor: String,
    /// sourceFleet identifies the fleet to copy cells from.
    pub source_fleet: SourceFleet,
    /// target identifies the preview to copy cells into.
    pub target: SeedTarget,
    /// selection sets which cells are copied. Each cell's copy is consistent, but the copies are not all from the same
    /// instant.
    pub selection: SeedSelection,
    /// deadline is the time by which the executor must have stopped.
    #[schemars(extend("format" = "date-time"))]
    pub deadline: String,
}

/// Identifies a fleet to copy cells from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceFleet {
    /// namespace is the source fleet's namespace.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub namespace: String,
    /// name is the source fleet's name.
    #[schemars(length(min = 1, max = 40), pattern(patterns::DNS_LABEL))]
    pub name: String,
    /// uid is the source fleet's UID, so that a new fleet of the same name cannot be copied.
    #[schemars(length(min = 1, max = 64))]
    pub uid: String,
}

/// Identifies the preview to copy cells into.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedTarget {
    /// previewName is the name of the preview that receives the cells.
    #[schemars(length(min = 1, max = 253))]
    pub preview_name: String,
    /// previewUID is the UID of the preview that receives the cells.
    #[serde(rename = "previewUID")]
    #[schemars(length(min = 1, max = 64))]
    pub preview_uid: String,
    /// fleetName is the name of the preview's own fleet.
    #[schemars(length(min = 1, max = 40))]
    pub fleet_name: String,
    /// previewFleetRef identifies the preview's parent fleet.
    pub preview_fleet_ref: PoolRef,
    /// storageURL is the bucket and prefix that receive the cells.
    #[serde(rename = "storageURL")]
    #[schemars(length(max = 484), pattern(patterns::STORAGE_URL))]
    pub storage_url: String,
}

/// Sets which cells a seed copies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedSelection {
    /// source names the fleet to copy from, by its entry in the parent fleet's previews.seeding.sources.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub source: String,
    /// objects lists the cells to copy.
    #[schemars(length(min = 1, max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["class", "id"]))]
    pub objects: Vec<SeedObject>,
    /// alarms sets what happens to the copied cells' alarms. Clear drops them. Preserve lets them fire in the preview.
    #[serde(default)]
    pub alarms: SeedAlarms,
}

/// Each entry identifies one cell to copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedObject {
    /// class is the cell's Durable Object class.
    #[schemars(length(min = 1, max = 128), pattern(patterns::CELL_NAME))]
    pub class: String,
    /// id is the cell's ID, not the name from which the ID was derived.
    #[schemars(length(min = 1, max = 256), pattern(patterns::CELL_NAME))]
    pub id: String,
}

/// Sets what happens to the alarms of copied cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SeedAlarms {
    /// The alarms are dropped.
    #[default]
    Clear,
    /// The alarms fire in the preview.
    Preserve,
}
