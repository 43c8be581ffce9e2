//! Reads an object's version and owner from its metadata.

use celld_api::names;
use k8s_openapi::{
    Metadata,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};

/// One version of one object. A delete or an update is conditional on this version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// The object's name.
    pub name: String,
    /// The object's UID.
    pub uid: String,
    /// The object's resourceVersion.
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

/// Returns the UID of the fleet whose label an object carries.
pub fn fleet_uid(metadata: &ObjectMeta) -> Option<&str> {
    label(metadata, names::FLEET_UID)
}

/// Returns the kind and the UID of the workload controller that controls an object.
pub fn controller(metadata: &ObjectMeta) -> Option<(String, String)> {
    let owner = metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
    (owner.api_version == "apps/v1").then(|| (owner.kind.clone(), owner.uid.clone()))
}

/// Returns an owner reference that makes `owner` the controller of an object, and does not block the owner's deletion.
pub fn owner_reference<K: Metadata<Ty = ObjectMeta>>(owner: &K) -> OwnerReference {
    let Version { name, uid, .. } = owner.metadata().into();
    let api_version = K::API_VERSION.to_owned();
    let kind = K::KIND.to_owned();
    OwnerReference { api_version, kind, name, uid, controller: Some(true), block_owner_deletion: Some(false) }
}

/// Returns true if an object has an owner reference that makes `owner` its controller.
pub fn is_controlled_by<K: Metadata<Ty = ObjectMeta>>(metadata: &ObjectMeta, owner: &K) -> bool {
    let own = owner_reference(owner);
    let mut references = metadata.owner_references.iter().flatten().cloned();
    references.any(|other| own == OwnerReference { block_owner_deletion: Some(false), ..other })
}

pub(super) fn label<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.labels.as_ref()?.get(key).map(String::as_str)
}
