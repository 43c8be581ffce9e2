//! Defines the parameters that every write shares, and a delete that applies to only one version of an object.

use std::{fmt::Debug, sync::Arc};

use celld_model::facts::Version;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, PatchParams, PostParams, Preconditions},
};
use serde::de::DeserializeOwned;

use super::error::Error;

pub const MANAGER: &str = "celld-operator";

/// Returns the parameters for a create or an update, with the operator as the field manager.
pub fn post() -> PostParams {
    PostParams { field_manager: Some(MANAGER.to_owned()), dry_run: false }
}

/// Returns the parameters for a patch, with the operator as the field manager.
pub fn patch() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() }
}

pub fn preconditions_for(version: &Version) -> Preconditions {
    Preconditions { uid: Some(version.uid.clone()), resource_version: Some(version.resource_version.clone()) }
}

/// Deletes an object, unless it has changed. Returns the object if a finalizer keeps it.
pub async fn delete<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    object: &K,
) -> Result<Option<Arc<K>>, Error> {
    let params = DeleteParams::background().preconditions(preconditions_for(&object.meta().into()));
    let reply = api.delete(&object.name_any(), &params).await?;
    Ok(reply.left().filter(|stored| stored.meta().deletion_timestamp.is_some()).map(Arc::new))
}
