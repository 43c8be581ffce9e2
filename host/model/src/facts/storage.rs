//! The facts about PersistentVolumeClaims and StorageClasses.

use celld_sandbox::healing::ClaimPhase;
use jiff::Timestamp;
use k8s_openapi::api::{core::v1::PersistentVolumeClaim, storage::v1::StorageClass};

use super::metadata::{self, Version};

/// The fields of a PersistentVolumeClaim that decisions read.
#[derive(Clone, Debug, PartialEq)]
pub struct ClaimFacts {
    /// The claim's name, UID and resourceVersion.
    pub version: Version,
    /// The UID in the claim's fleet label.
    pub fleet_uid: Option<String>,
    /// True if the claim is being deleted.
    pub terminating: bool,
    /// When the claim was created.
    pub created_at: Timestamp,
    /// The claim's phase.
    pub phase: ClaimPhase,
    /// The name of the claim's PersistentVolume.
    pub volume: Option<String>,
}

impl ClaimFacts {
    /// Returns true if the claim is `Lost` or being deleted.
    pub fn is_lost_or_deleted(&self) -> bool {
        self.terminating || self.phase == ClaimPhase::Lost
    }
}

impl From<&PersistentVolumeClaim> for ClaimFacts {
    fn from(claim: &PersistentVolumeClaim) -> Self {
        let metadata = &claim.metadata;
        Self {
            version: metadata.into(),
            fleet_uid: metadata::fleet_uid(metadata).map(str::to_owned),
            terminating: metadata.deletion_timestamp.is_some(),
            created_at: metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0),
            volume: claim.spec.as_ref().and_then(|spec| spec.volume_name.clone()),
            phase: match claim.status.as_ref().and_then(|status| status.phase.as_deref()) {
                Some("Bound") => ClaimPhase::Bound,
                Some("Lost") => ClaimPhase::Lost,
                _ => ClaimPhase::Pending,
            },
        }
    }
}

/// The fields of a StorageClass that decisions read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageClassFacts {
    /// The provisioner that creates the class's volumes.
    pub provisioner: String,
    /// The class's `volumeBindingMode`.
    pub binding_mode: String,
}

impl StorageClassFacts {
    /// Returns the requirements of a PersistentFleet that this class does not meet, each as part of a sentence.
    pub fn unmet_needs(&self) -> Vec<String> {
        let mut unmet = Vec::new();
        // The name of a CSI driver has no slash; in-tree and external provisioners are written domain/name.
        if self.provisioner.contains('/') {
            unmet.push(format!("a CSI provisioner, not {}", self.provisioner));
        }
        if self.binding_mode != "WaitForFirstConsumer" {
            unmet.push(format!("volumeBindingMode WaitForFirstConsumer, not {}", self.binding_mode));
        }
        unmet
    }
}

impl From<&StorageClass> for StorageClassFacts {
    fn from(class: &StorageClass) -> Self {
        Self {
            provisioner: class.provisioner.clone(),
            binding_mode: class.volume_binding_mode.clone().unwrap_or_default(),
        }
    }
}
