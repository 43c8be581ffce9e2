//! What the operator and the router report about a preview.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Time, fleet::Condition, reservation::SeedPhase};

/// Reports the state of a preview as the operator last saw it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewStatus {
    /// phase summarizes the preview's state. The Ready condition has the reason.
    pub phase: Option<PreviewPhase>,
    /// conditions report the preview's state. Ready is True if the preview's fleet and route are ready. TTL explains
    /// the preview's expiry time. CanSleep is present and False if sleepAfterIdle has no effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// observedGeneration is the preview's metadata.generation that this status describes.
    pub observed_generation: Option<i64>,
    /// fleetName is the name of the preview's own fleet, whether or not that fleet exists.
    pub fleet_name: Option<String>,
    /// endpoint is the URL of the preview's Service inside the cluster.
    pub endpoint: Option<String>,
    /// url is the preview's public URL.
    pub url: Option<String>,
    /// storageURL is the bucket and prefix to upload the preview's application to.
    #[serde(rename = "storageURL")]
    pub storage_url: Option<String>,
    /// parentFleetName is the name of the fleet whose pool the preview is made from.
    pub parent_fleet_name: Option<String>,
    /// parentFleetUID is the UID of the fleet whose pool the preview is made from.
    #[serde(rename = "parentFleetUID")]
    pub parent_fleet_uid: Option<String>,
    /// seedReservation names the CelldStorageReservation that holds the seed's request and progress.
    pub seed_reservation: Option<String>,
    /// seedPhase is the progress of the preview's seed. Upload the application only once it is Succeeded.
    pub seed_phase: Option<SeedPhase>,
    /// expiresAt is when the preview expires and its fleet is deleted.
    #[schemars(extend("format" = "date-time"))]
    pub expires_at: Option<Time>,
    /// deleteAt is when the CelldPreview itself is deleted. It is set only if the CelldPreviewPolicy has an
    /// expiredGracePeriod.
    #[schemars(extend("format" = "date-time"))]
    pub delete_at: Option<Time>,
    /// lastActivity is when the router last handled a request for the preview, to within a minute, or when the
    /// preview was last deployed to.
    #[schemars(extend("format" = "date-time"))]
    pub last_activity: Option<Time>,
    /// sleptAt is when the preview went to sleep. It is unset while the preview is awake.
    #[schemars(extend("format" = "date-time"))]
    pub slept_at: Option<Time>,
    /// sleepAfterIdleSeconds is the idle time after which the preview sleeps. It is unset if the preview never sleeps.
    pub sleep_after_idle_seconds: Option<i64>,
}

/// Summarizes a preview's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PreviewPhase {
    /// The preview's fleet or route is not ready yet.
    Pending,
    /// The preview's seed is being imported.
    Initializing,
    /// The preview's fleet and route are ready.
    Ready,
    /// The preview has no member until its next request.
    Sleeping,
    /// The preview cannot become ready until someone acts.
    Blocked,
    /// The preview's fleet is being deleted.
    Deleting,
    /// The preview's lifetime is over, and its fleet is gone.
    Expired,
}

impl PreviewStatus {
    /// Returns the condition of this type, if it is reported.
    pub fn condition(&self, type_: impl AsRef<str>) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_.as_ref())
    }
}
