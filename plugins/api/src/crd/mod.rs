//! The CustomResourceDefinitions, generated from the resource types.

pub mod patterns;
pub(crate) mod rules;
mod structural;

use k8s_openapi::Resource;
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::{CelldFleet, CelldStorageReservation};

pub use structural::schema;

/// Every CRD, each with the name of its file in `crds/`.
pub fn all() -> [(&'static str, Value); 2] {
    [("celldfleets.yaml", fleets()), ("celldstoragereservations.yaml", reservations())]
}

fn fleets() -> Value {
    let column = |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let mut crd = definition::<CelldFleet>("Namespaced");
    crd["spec"]["names"]["shortNames"] = json!(["cf"]);
    let version = &mut crd["spec"]["versions"][0];
    version["subresources"]["scale"] = json!({
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.labelSelector",
    });
    version["additionalPrinterColumns"] = json!([
        column("Ready", "integer", ".status.readyReplicas"),
        column("Desired", "integer", ".status.desiredReplicas"),
        column("All-Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#),
        column("Profile", "string", ".spec.profile"),
        column("Reason", "string", r#".status.conditions[?(@.type=="Ready")].reason"#),
        column("Age", "date", ".metadata.creationTimestamp"),
    ]);
    crd
}

fn reservations() -> Value {
    definition::<CelldStorageReservation>("Cluster")
}

fn definition<K: Resource + JsonSchema>(scope: &str) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", K::URL_PATH_SEGMENT, K::GROUP)},
        "spec": {
            "group": K::GROUP,
            "scope": scope,
            "names": {
                "kind": K::KIND,
                "listKind": format!("{}List", K::KIND),
                "plural": K::URL_PATH_SEGMENT,
                "singular": K::KIND.to_ascii_lowercase(),
            },
            "versions": [{
                "name": K::VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema::<K>()},
            }],
        },
    })
}
