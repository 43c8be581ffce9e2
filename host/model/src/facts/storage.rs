//! The facts about PersistentVolumeClaims and StorageClasses.

use celld_api::Quantity;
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
    /// The name of the claim's StorageClass.
    pub class: Option<String>,
    /// The claim's size, and the progress of its expansion.
    pub size: ClaimSize,
}

/// The size that a claim asks for, and the size that its volume has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimSize {
    /// The bytes that the claim requests.
    pub requested: Option<i128>,
    /// The bytes that the volume has. This is `None` until the claim is bound.
    pub capacity: Option<i128>,
    /// True if the volume has grown, and its file system grows once a Pod mounts it.
    pub awaits_mount: bool,
    /// The storage driver's message, if it has failed to expand the volume.
    pub expansion_error: Option<String>,
}

impl From<&PersistentVolumeClaim> for ClaimSize {
    fn from(claim: &PersistentVolumeClaim) -> Self {
        let requests = claim.spec.as_ref().and_then(|spec| spec.resources.as_ref()?.requests.as_ref());
        let capacity = claim.status.as_ref().and_then(|status| status.capacity.as_ref());
        let bytes = |amount: &str| amount.parse().ok().map(Quantity::units);
        let condition = |name: &str| {
            let conditions = claim.status.as_ref()?.conditions.as_ref()?;
            conditions.iter().find(|condition| condition.type_ == name && condition.status == "True")
        };
        let error = condition("ControllerResizeError").or_else(|| condition("NodeResizeError"));
        Self {
            requested: requests.and_then(|requests| bytes(&requests.get("storage")?.0)),
            capacity: capacity.and_then(|capacity| bytes(&capacity.get("storage")?.0)),
            awaits_mount: condition("FileSystemResizePending").is_some(),
            expansion_error: error.map(|error| error.message.clone().unwrap_or_else(|| error.type_.clone())),
        }
    }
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
            class: claim.spec.as_ref().and_then(|spec| spec.storage_class_name.clone()),
            size: claim.into(),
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
    /// The class's `allowVolumeExpansion`.
    pub allows_expansion: bool,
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
            allows_expansion: class.allow_volume_expansion == Some(true),
        }
    }
}
