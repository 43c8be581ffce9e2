//! The differences from the built-in's output that need no grant.

use celld_api::{
    Quantity,
    names::{CONTAINER, ZONE_LABEL},
};
use celld_model::difference::Difference;
use k8s_openapi::api::core::v1::Toleration;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::reserved;

/// Returns true if a difference is allowed without a grant. `field` is the difference's path, starting with the key of
/// its object.
pub fn needs_no_grant(field: &[&str], difference: &Difference<'_>) -> bool {
    let is_added = difference.before.is_none();
    let value = difference.after.unwrap_or(&Value::Null);
    match field {
        // An ingress controller takes its configuration from these annotations, and can be told to proxy to anywhere.
        ["ingress", "metadata", "annotations", ..] => false,
        [_, "metadata", "labels" | "annotations", key]
        | ["workload", "spec", "template", "metadata", "labels" | "annotations", key] => {
            is_added && !reserved::is_key(key, value.as_str())
        }
        ["workload", "spec", "template", "spec", pod @ ..] => match pod {
            // The API server drops a misspelled `key`, which leaves a toleration of every taint.
            ["tolerations"] => {
                is_added && Vec::<Toleration>::deserialize(value).is_ok_and(|read| json!(read) == *value)
            }
            // Selecting a zone or a hostname could put every copy of a write in one place.
            ["nodeSelector"] => {
                is_added && [ZONE_LABEL, "kubernetes.io/hostname"].iter().all(|key| value.get(key).is_none())
            }
            ["imagePullSecrets", ..] => is_added,
            ["priorityClassName"] => value.as_str().is_some_and(|class| !class.starts_with("system-")),
            ["containers", CONTAINER, "resources"] | ["containers", CONTAINER, "resources", "requests" | "limits"] => {
                value.is_null()
            }
            ["containers", CONTAINER, "resources", "requests" | "limits", _] => {
                value.is_null() || value.as_str().is_some_and(|amount| amount.parse::<Quantity>().is_ok())
            }
            ["containers", CONTAINER, "env", name] => {
                is_added && !reserved::is_variable(name) && reads_only_the_pod(value)
            }
            _ => false,
        },
        _ => false,
    }
}

/// Returns true if a variable takes its value only from the Pod itself. A Secret or a ConfigMap does not belong to the
/// fleet, so reading one needs a grant.
fn reads_only_the_pod(variable: &Value) -> bool {
    let mut sources = variable["valueFrom"].as_object().into_iter().flatten();
    sources.all(|(source, _)| source == "fieldRef" || source == "resourceFieldRef")
}
