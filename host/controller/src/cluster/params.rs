//! The parameters that every write shares, and a delete that is bound to one version.

use std::{fmt::Debug, sync::Arc};

use celld_model::facts::Version;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, PatchParams, PostParams, Preconditions},
};
use serde::de::DeserializeOwned;

use super::error::Error;

pub const MANAGER: &str = "celld-operator";

pub fn post() -> PostParams {
    PostParams { field_manager: Some(MANAGER.to_owned()), dry_run: false }
}

pub fn patch() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() }
}

pub fn exactly(version: &Version) -> Preconditions {
    Preconditions { uid: Some(version.uid.clone()), resource_version: Some(version.resource_version.clone()) }
}

/// Gives the object if a finalizer keeps it.
pub async fn delete<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    object: &K,
) -> Result<Option<Arc<K>>, Error> {
    let order = DeleteParams::background().preconditions(exactly(&object.meta().into()));
    let reply = api.delete(&object.name_any(), &order).await?;
    Ok(reply.left().filter(|stored| stored.meta().deletion_timestamp.is_some()).map(Arc::new))
}
