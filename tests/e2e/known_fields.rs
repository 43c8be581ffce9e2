//! The guard knows every field that the real API server has for the objects of a fleet.

use celld_guard::Grant;
use serde_json::Value;

use crate::{
    clusters::shared,
    support::{items, text},
};

/// Adds the path of every field under `schema`, in the form that a grant has.
fn collect_paths(schemas: &Value, schema: &Value, path: String, paths: &mut Vec<String>) {
    let reference = items(&schema["allOf"]).first().unwrap_or(schema)["$ref"].as_str();
    if let Some(reference) = reference {
        return collect_paths(schemas, &schemas[reference.rsplit('/').next().unwrap()], path, paths);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        collect_paths(schemas, field, format!("{path}.{name}"), paths);
    }
    if schema["items"].is_object() {
        collect_paths(schemas, &schema["items"], format!("{path}[*]"), paths);
    }
    paths.push(path);
}

#[test]
fn a_grant_can_name_each_field_in_the_api_servers_schemas() {
    let mut paths = Vec::new();
    for (group, kinds) in [
        ("api/v1", &[("Service", "service")][..]),
        ("apis/apps/v1", &[("Deployment", "workload"), ("StatefulSet", "workload")]),
        ("apis/networking.k8s.io/v1", &[("NetworkPolicy", "networkPolicy"), ("Ingress", "ingress")]),
        ("apis/policy/v1", &[("PodDisruptionBudget", "disruptionBudget")]),
    ] {
        let document = shared().kubectl(&["get", "--raw", &format!("/openapi/v3/{group}")], "").unwrap();
        let schemas = document.parse::<Value>().unwrap()["components"]["schemas"].take();
        for (kind, key) in kinds {
            let is_kind = |schema: &&Value| text(&schema["x-kubernetes-group-version-kind"][0]["kind"]) == *kind;
            let schema = schemas.as_object().unwrap().values().find(is_kind).unwrap();
            collect_paths(&schemas, &schema["properties"]["spec"], format!("{key}.spec"), &mut paths);
        }
    }
    assert!(paths.len() > 2000, "{}", paths.len());
    paths.retain(|path| path.parse::<Grant>().unwrap().check_can_match().is_err());
    assert_eq!(paths, [""; 0]);
}
