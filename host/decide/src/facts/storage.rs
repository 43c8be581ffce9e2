//! Claims and StorageClasses.

use celld_sandbox::healing::ClaimPhase;
use jiff::Timestamp;
use k8s_openapi::api::{core::v1::PersistentVolumeClaim, storage::v1::StorageClass};

use super::Version;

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
}

impl From<&PersistentVolumeClaim> for ClaimFacts {
    fn from(claim: &PersistentVolumeClaim) -> Self {
        let metadata = &claim.metadata;
        Self {
            version: metadata.into(),
            fleet_uid: super::fleet_uid(metadata).map(str::to_owned),
            terminating: metadata.deletion_timestamp.is_some(),
            created_at: metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0),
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
