//! Cluster objects, trimmed to what decisions read. The operator's caches hold these.

mod child;
mod hold;
mod pod;
mod storage;

use celld_api::names;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub(crate) use self::pod::NOT_THE_DISK;
pub use self::{
    child::{Child, WorkloadStatus},
    hold::Hold,
    pod::PodFacts,
    storage::{ClaimFacts, StorageClassFacts},
};

/// One version of one object: what a delete or an update is bound to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its resourceVersion.
    pub resource_version: String,
}

impl From<&ObjectMeta> for Version {
    fn from(metadata: &ObjectMeta) -> Self {
        Self {
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            resource_version: metadata.resource_version.clone().unwrap_or_default(),
        }
    }
}

/// The UID of the fleet whose label an object carries.
pub fn fleet_uid(metadata: &ObjectMeta) -> Option<&str> {
    label(metadata, names::FLEET_UID)
}

/// The kind and the UID of the workload controller that controls an object.
pub fn controller(metadata: &ObjectMeta) -> Option<(String, String)> {
    let owner = metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
    (owner.api_version == "apps/v1").then(|| (owner.kind.clone(), owner.uid.clone()))
}

fn label<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.labels.as_ref()?.get(key).map(String::as_str)
}
