//! The marks by which objects belong to a fleet.

use std::collections::BTreeMap;

use celld_sdk::{
    api::CelldFleet,
    k8s::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta},
};

pub fn child(fleet: &CelldFleet, name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.to_owned()),
        namespace: Some(fleet.namespace().to_owned()),
        labels: Some(fleet.owner_label()),
        ..Default::default()
    }
}

pub fn members(fleet: &CelldFleet) -> LabelSelector {
    matching(fleet.owner_label())
}

pub fn matching(labels: BTreeMap<String, String>) -> LabelSelector {
    LabelSelector { match_labels: Some(labels), ..Default::default() }
}

pub fn pair(key: &str, value: &str) -> BTreeMap<String, String> {
    BTreeMap::from([(key.to_owned(), value.to_owned())])
}
