//! The metadata and selectors that tie objects to a fleet.

use std::collections::BTreeMap;

use celld_sdk::{
    api::CelldFleet,
    k8s::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta},
};

/// Returns the metadata of an object that belongs to the fleet.
pub fn child(fleet: &CelldFleet, name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.to_owned()),
        namespace: Some(fleet.namespace().to_owned()),
        labels: Some(fleet.owner_label()),
        ..Default::default()
    }
}

/// Returns the selector of the fleet's Pods.
pub fn members(fleet: &CelldFleet) -> LabelSelector {
    matching(fleet.owner_label())
}

pub fn matching(labels: BTreeMap<String, String>) -> LabelSelector {
    LabelSelector { match_labels: Some(labels), ..Default::default() }
}

pub fn pair(key: &str, value: &str) -> BTreeMap<String, String> {
    BTreeMap::from([(key.to_owned(), value.to_owned())])
}
