//! Claims and StorageClasses.

use k8s_openapi::api::{core::v1::PersistentVolumeClaim, storage::v1::StorageClass};

use super::Version;

/// What decisions read of a PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClaimFacts {
    /// Which claim, at which version.
    pub version: Version,
    /// The UID in its fleet label.
    pub fleet_uid: Option<String>,
    /// Whether it is being deleted.
    pub terminating: bool,
}

impl From<&PersistentVolumeClaim> for ClaimFacts {
    fn from(claim: &PersistentVolumeClaim) -> Self {
        let metadata = &claim.metadata;
        Self {
            version: metadata.into(),
            fleet_uid: super::fleet_uid(metadata).map(str::to_owned),
            terminating: metadata.deletion_timestamp.is_some(),
        }
    }
}

/// What decisions read of a StorageClass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageClassFacts {
    /// Who makes its volumes.
    pub provisioner: String,
    /// What becomes of a volume when its claim goes.
    pub reclaim_policy: String,
    /// When a volume is made.
    pub binding_mode: String,
}

impl From<&StorageClass> for StorageClassFacts {
    fn from(class: &StorageClass) -> Self {
        Self {
            provisioner: class.provisioner.clone(),
            reclaim_policy: class.reclaim_policy.clone().unwrap_or_default(),
            binding_mode: class.volume_binding_mode.clone().unwrap_or_default(),
        }
    }
}
