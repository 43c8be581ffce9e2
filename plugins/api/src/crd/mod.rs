//! The CustomResourceDefinitions, generated from the resource types.

pub mod patterns;
pub(crate) mod rules;
mod structural;

use k8s_openapi::Resource;
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::{CelldExplanation, CelldFleet, CelldPreview, CelldPreviewPolicy, CelldStorageReservation};

pub use structural::schema;

/// Returns every CRD, each with the name of its file in `crds/`.
pub fn all() -> [(&'static str, Value); 5] {
    [
        ("celldfleets.yaml", fleets()),
        ("celldstoragereservations.yaml", reservations()),
        ("celldpreviews.yaml", previews()),
        ("celldpreviewpolicies.yaml", definition::<CelldPreviewPolicy>("Namespaced")),
        ("celldexplanations.yaml", definition::<CelldExplanation>("Namespaced")),
    ]
}

fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

/// Returns a text column that only `kubectl get -o wide` shows.
fn wide_column(name: &str, path: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path, "priority": 1})
}

fn fleets() -> Value {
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
        wide_column("Application", ".status.application.observedVersion.version"),
        wide_column("Image", ".status.runtimeImage"),
    ]);
    crd
}

fn reservations() -> Value {
    let mut crd = definition::<CelldStorageReservation>("Cluster");
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = json!([
        column("Bucket", "string", ".spec.bucket"),
        column("Prefix", "string", ".spec.prefix"),
        column("Endpoint", "string", ".spec.endpoint"),
        column("Namespace", "string", ".spec.fleetNamespace"),
        column("Fleet", "string", ".spec.fleetName"),
        column("Owner-Kind", "string", ".spec.ownerKind"),
        column("Age", "date", ".metadata.creationTimestamp"),
    ]);
    crd
}

fn previews() -> Value {
    let mut crd = definition::<CelldPreview>("Namespaced");
    crd["spec"]["names"]["shortNames"] = json!(["cp"]);
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = json!([
        column("Fleet", "string", ".status.fleetName"),
        column("Phase", "string", ".status.phase"),
        column("URL", "string", ".status.url"),
        // kubectl shows a date as an age, and one that is yet to come as invalid.
        column("Expires", "string", ".status.expiresAt"),
        column("Owner", "string", ".spec.owner"),
    ]);
    crd
}

fn definition<K: Resource + JsonSchema>(scope: &str) -> Value {
    let schema = schema::<K>();
    let subresources = if schema["properties"].get("status").is_some() { json!({"status": {}}) } else { json!({}) };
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
                "subresources": subresources,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}
