//! Converts a fleet's objects between the API's untyped form and the form that decisions use.

use celld_api::fleet::Kind;
use celld_model::facts::Child;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, TypeMeta},
};
use serde_json::json;

/// Returns an untyped API for a kind in one namespace, or in all namespaces if `namespace` is `None`.
pub fn api(client: &Client, namespace: Option<&str>, kind: Kind) -> Api<DynamicObject> {
    let (group, version) = kind.api_version.split_once('/').unwrap_or(("", kind.api_version));
    let resource = ApiResource {
        group: group.to_owned(),
        version: version.to_owned(),
        api_version: kind.api_version.to_owned(),
        kind: kind.name.to_owned(),
        plural: kind.plural.to_owned(),
    };
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}

/// Returns the parts of an object that decisions read.
pub fn child(mut object: DynamicObject) -> Child {
    // The managed fields are not needed, because an update that omits them leaves them unchanged.
    object.metadata.managed_fields = None;
    let status = serde_json::from_value(object.data["status"].take()).unwrap_or_default();
    Child { metadata: object.metadata, spec: object.data["spec"].take().into(), status }
}

pub(crate) fn manifest(kind: Kind, child: Child) -> DynamicObject {
    let types = TypeMeta { api_version: kind.api_version.to_owned(), kind: kind.name.to_owned() };
    DynamicObject { types: Some(types), metadata: child.metadata, data: json!({"spec": child.spec}) }
}
