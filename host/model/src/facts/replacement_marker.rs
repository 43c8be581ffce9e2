//! The marks on a Pod whose disk is being replaced.

use celld_api::names::{REPLACEMENT_CLAIM, REPLACEMENT_FLEET, REPLACING_DISK};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::metadata;

/// The value of the annotation `celld.eric.dev/replacement-claim`, in the Go operator's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplacementMarker {
    /// The fleet.
    #[serde(rename = "fleetUID")]
    pub fleet_uid: String,
    /// The claim to delete.
    #[serde(rename = "claimUID")]
    pub claim_uid: String,
    /// The version of it that was judged.
    #[serde(rename = "claimResourceVersion")]
    pub claim_version: String,
    /// Whether the operator itself is known to have deleted the Pod.
    pub committed: bool,
}

impl ReplacementMarker {
    /// The hold on a Pod that has any of the marks. Marks that do not add up give one that matches no fleet.
    pub(super) fn read(metadata: &ObjectMeta) -> Option<Self> {
        let is_held = metadata.finalizers.iter().flatten().any(|name| name == REPLACING_DISK);
        let fleet = metadata::label(metadata, REPLACEMENT_FLEET);
        let record = metadata.annotations.as_ref().and_then(|annotations| annotations.get(REPLACEMENT_CLAIM));
        let record = record.and_then(|record| serde_json::from_str::<Self>(record).ok());
        (is_held || fleet.is_some())
            .then(|| record.filter(|record| is_held && fleet == Some(&record.fleet_uid)).unwrap_or_default())
    }

    /// Puts all three marks on a Pod or, with no hold, takes them off. Other finalizers stay.
    pub fn write(replacement_marker: Option<&Self>, metadata: &mut ObjectMeta) {
        let (labels, annotations) =
            (metadata.labels.get_or_insert_default(), metadata.annotations.get_or_insert_default());
        let finalizers = metadata.finalizers.get_or_insert_default();
        labels.remove(REPLACEMENT_FLEET);
        annotations.remove(REPLACEMENT_CLAIM);
        finalizers.retain(|name| name != REPLACING_DISK);
        if let Some(replacement_marker) = replacement_marker {
            labels.insert(REPLACEMENT_FLEET.to_owned(), replacement_marker.fleet_uid.clone());
            annotations.insert(REPLACEMENT_CLAIM.to_owned(), serde_json::json!(replacement_marker).to_string());
            finalizers.push(REPLACING_DISK.to_owned());
        }
    }
}
