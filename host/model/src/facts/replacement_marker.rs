//! The label, the annotation and the finalizer that mark a Pod whose disk is being replaced.

use celld_api::names::{REPLACEMENT_CLAIM, REPLACEMENT_FLEET, REPLACING_DISK};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::metadata;

/// The value of the annotation `celld.eric.dev/replacement-claim`, in the Go operator's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplacementMarker {
    /// The UID of the fleet.
    #[serde(rename = "fleetUID")]
    pub fleet_uid: String,
    /// The UID of the claim to delete.
    #[serde(rename = "claimUID")]
    pub claim_uid: String,
    /// The resourceVersion that the claim had when the replacement was decided.
    #[serde(rename = "claimResourceVersion")]
    pub claim_version: String,
    /// True if the operator itself is known to have deleted the Pod. An operator that has restarted may then go on to
    /// delete the claim.
    pub committed: bool,
}

impl ReplacementMarker {
    /// Returns the marker of a Pod that has the finalizer or the label. If the finalizer, the label and the annotation
    /// do not agree, it returns an empty marker, which matches no fleet.
    pub(super) fn read(metadata: &ObjectMeta) -> Option<Self> {
        let has_finalizer = metadata.finalizers.iter().flatten().any(|name| name == REPLACING_DISK);
        let fleet = metadata::label(metadata, REPLACEMENT_FLEET);
        let record = metadata.annotations.as_ref().and_then(|annotations| annotations.get(REPLACEMENT_CLAIM));
        let record = record.and_then(|record| serde_json::from_str::<Self>(record).ok());
        if !has_finalizer && fleet.is_none() {
            return None;
        }
        match record {
            Some(record) if has_finalizer && fleet == Some(record.fleet_uid.as_str()) => Some(record),
            _ => Some(Self::default()),
        }
    }

    /// Sets the label, the annotation and the finalizer on a Pod, or removes them if there is no marker. Other
    /// finalizers stay.
    pub fn write(replacement_marker: Option<&Self>, metadata: &mut ObjectMeta) {
        let labels = metadata.labels.get_or_insert_default();
        let annotations = metadata.annotations.get_or_insert_default();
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
