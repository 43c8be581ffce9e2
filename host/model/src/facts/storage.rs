//! Claims and StorageClasses.

use celld_sandbox::healing::ClaimPhase;
use jiff::Timestamp;
use k8s_openapi::api::{core::v1::PersistentVolumeClaim, storage::v1::StorageClass};

use super::metadata::{self, Version};

/// What decisions read of a PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq)]
pub struct ClaimFacts {
    /// Which claim, at which version.
    pub version: Version,
    /// The UID in its fleet label.
    pub fleet_uid: Option<String>,
    /// Whether it is being deleted.
    pub terminating: bool,
    /// When it was created.
    pub created_at: Timestamp,
    /// Its phase.
    pub phase: ClaimPhase,
    /// The name of its PersistentVolume.
    pub volume: Option<String>,
}

impl ClaimFacts {
    /// Whether it is `Lost` or being deleted.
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

/// What decisions read of a StorageClass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageClassFacts {
    /// Who makes its volumes.
    pub provisioner: String,
    /// When a volume is made.
    pub binding_mode: String,
}

impl StorageClassFacts {
    /// What a PersistentFleet needs of a class and this one lacks, each as part of a sentence.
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
