//! What the operator and the router report about a preview.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Time, fleet::Condition, reservation::SeedPhase};

/// What the operator last saw.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewStatus {
    /// Where the preview is in its life.
    pub phase: Option<PreviewPhase>,
    /// Ready says whether its fleet and its route are. TTL says how its expiry came about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status answers.
    pub observed_generation: Option<i64>,
    /// The name of its own fleet, whether or not that exists.
    pub fleet_name: Option<String>,
    /// The URL of that fleet's Service.
    pub endpoint: Option<String>,
    /// The public URL.
    pub url: Option<String>,
    /// Where to upload the application.
    #[serde(rename = "storageURL")]
    pub storage_url: Option<String>,
    /// The parent's name.
    pub parent_fleet_name: Option<String>,
    /// The parent's UID.
    #[serde(rename = "parentFleetUID")]
    pub parent_fleet_uid: Option<String>,
    /// The reservation that holds the seed's request and progress.
    pub seed_reservation: Option<String>,
    /// How far the seed has come. Upload only once it is Succeeded.
    pub seed_phase: Option<SeedPhase>,
    /// When its fleet is deleted.
    #[schemars(extend("format" = "date-time"))]
    pub expires_at: Option<Time>,
    /// When the preview itself is deleted, if the policy has a grace period.
    #[schemars(extend("format" = "date-time"))]
    pub delete_at: Option<Time>,
    /// When the router last had a request for it, to within a minute.
    #[schemars(extend("format" = "date-time"))]
    pub last_activity: Option<Time>,
    /// When it fell asleep, for as long as it sleeps.
    #[schemars(extend("format" = "date-time"))]
    pub slept_at: Option<Time>,
    /// The idle time after which it sleeps, if it does.
    pub sleep_after_idle_seconds: Option<i64>,
}

/// Where a preview is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PreviewPhase {
    /// Its fleet or its route is not ready yet.
    Pending,
    /// Its seed is being imported.
    Initializing,
    /// It serves.
    Ready,
    /// It has no member until the next request.
    Sleeping,
    /// It needs someone to act.
    Blocked,
    /// Its fleet is being removed.
    Deleting,
    /// Its time is up, and its fleet is gone.
    Expired,
}

impl PreviewStatus {
    /// The condition of this type, if it is reported.
    pub fn condition(&self, type_: impl AsRef<str>) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_.as_ref())
    }
}
