//! The request to copy cells into a preview before it starts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PoolRef;
use crate::crd::patterns;

/// A one-time import.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Initialization {
    /// The executor that may carry it out.
    #[schemars(length(min = 1, max = 63))]
    pub executor: String,
    /// The fleet to copy from.
    pub source_fleet: SourceFleet,
    /// The preview to copy into.
    pub target: SeedTarget,
    /// The cells to copy. Each copy is consistent in itself; the set is not from one instant.
    pub selection: SeedSelection,
    /// The time by which the executor must have stopped.
    #[schemars(extend("format" = "date-time"))]
    pub deadline: String,
}

/// A fleet that may be copied from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceFleet {
    /// Its namespace.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(min = 1, max = 40), pattern(patterns::DNS_LABEL))]
    pub name: String,
    /// Its UID, so that a new fleet of that name is not exposed.
    #[schemars(length(min = 1, max = 64))]
    pub uid: String,
}

/// The preview to copy into.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedTarget {
    /// The preview's name.
    #[schemars(length(min = 1, max = 253))]
    pub preview_name: String,
    /// The preview's UID.
    #[serde(rename = "previewUID")]
    #[schemars(length(min = 1, max = 64))]
    pub preview_uid: String,
    /// The name of the preview's own fleet.
    #[schemars(length(min = 1, max = 40))]
    pub fleet_name: String,
    /// The parent fleet.
    pub preview_fleet_ref: PoolRef,
    /// The bucket and prefix that receive the copies.
    #[serde(rename = "storageURL")]
    #[schemars(length(max = 133), pattern(patterns::STORAGE_URL))]
    pub storage_url: String,
}

/// The cells to copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedSelection {
    /// The name of an entry in the pool's seeding.sources.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub source: String,
    /// The cells.
    #[schemars(length(min = 1, max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["class", "id"]))]
    pub objects: Vec<SeedObject>,
    /// Clear drops the cells' alarms. Preserve lets them fire in the preview.
    #[serde(default)]
    pub alarms: SeedAlarms,
}

/// One cell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedObject {
    /// Its Durable Object class.
    #[schemars(length(min = 1, max = 128), pattern(patterns::CELL_NAME))]
    pub class: String,
    /// Its ID, not the name from which the ID was made.
    #[schemars(length(min = 1, max = 256), pattern(patterns::CELL_NAME))]
    pub id: String,
}

/// What happens to the alarms of copied cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SeedAlarms {
    /// They are dropped.
    #[default]
    Clear,
    /// They fire in the preview.
    Preserve,
}
