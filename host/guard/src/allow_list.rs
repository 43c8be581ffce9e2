//! Decides which differences from the built-in's output need a grant.

use celld_api::{Quantity, names::CONTAINER};
use celld_model::difference::Difference;
use serde_json::Value;

use crate::reserved;

/// What a plugin needs in order to make one difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The difference is on the allow-list.
    Nothing,
    /// The difference is of a kind that the allow-list has, but its value can do the harm that the text names. It needs
    /// a grant unless the fleet already runs with that value.
    GrantUnlessInUse(&'static str),
    /// The difference always needs a grant.
    Grant,
}

/// Returns what a difference needs. `field` is the difference's path, starting with the key of its object.
pub fn need(field: &[&str], difference: &Difference<'_>) -> Need {
    let is_added = difference.before.is_none();
    let value = difference.after.unwrap_or(&Value::Null);
    match field {
        // An ingress controller takes its configuration from these annotations, and can be told to proxy to anywhere.
        ["ingress", "metadata", "annotations", ..] => Need::Grant,
        [_, "metadata", "labels" | "annotations", key]
        | ["workload", "spec", "template", "metadata", "labels" | "annotations", key]
            if is_added =>
        {
            for_key(key, value)
        }
        ["workload", "spec", "template", "spec", pod @ ..] => match pod {
            ["tolerations"] if is_added => for_tolerations(value),
            ["nodeSelector"] if is_added => for_node_selector(value),
            ["imagePullSecrets", ..] if is_added => Need::Nothing,
            ["priorityClassName"] if value.as_str().is_some_and(|class| !class.starts_with("system-")) => Need::Nothing,
            ["containers", CONTAINER, "resources"] | ["containers", CONTAINER, "resources", "requests" | "limits"]
                if value.is_null() =>
            {
                Need::Nothing
            }
            ["containers", CONTAINER, "resources", "requests" | "limits", _]
                if value.is_null() || is_quantity(value) =>
            {
                Need::Nothing
            }
            ["containers", CONTAINER, "env", name] if is_added => for_variable(name, value),
            _ => Need::Grant,
        },
        _ => Need::Grant,
    }
}

fn for_key(key: &str, value: &Value) -> Need {
    if reserved::is_key(key, value.as_str()) {
        Need::Grant
    } else if reserved::is_tracking_key(key) {
        Need::GrantUnlessInUse("a deployment tool could take the object for its own, and delete it")
    } else if reserved::is_command_key(key) {
        Need::GrantUnlessInUse("a tool could run a command beside the data because of this key")
    } else {
        Need::Nothing
    }
}

fn for_tolerations(tolerations: &Value) -> Need {
    let mut keys = tolerations.as_array().into_iter().flatten().map(|entry| entry["key"].as_str().unwrap_or_default());
    if keys.any(|key| key.is_empty() || key.starts_with("node.kubernetes.io/")) {
        Need::GrantUnlessInUse(
            "a toleration with no key, or for node.kubernetes.io/*, can keep a member on a dead node",
        )
    } else {
        Need::Nothing
    }
}

fn for_node_selector(selector: &Value) -> Need {
    if selector.as_object().into_iter().flatten().any(|(key, _)| reserved::is_location_label(key)) {
        Need::GrantUnlessInUse("selecting a zone or a host can put every copy of a write in one place")
    } else {
        Need::Nothing
    }
}

fn for_variable(name: &str, variable: &Value) -> Need {
    if reserved::is_variable(name) || !reads_only_the_pod(variable) {
        Need::Grant
    } else if reserved::is_celld_variable(name) {
        Need::GrantUnlessInUse("a variable of celld can weaken durability or readiness")
    } else if variable["value"].as_str().is_some_and(|value| value.contains("$(")) {
        Need::GrantUnlessInUse(
            "Kubernetes replaces $(NAME) in a value, which can copy a variable that comes from a Secret",
        )
    } else {
        Need::Nothing
    }
}

fn is_quantity(value: &Value) -> bool {
    value.as_str().is_some_and(|amount| amount.parse::<Quantity>().is_ok())
}

/// Returns true if a variable takes its value only from the Pod itself. A Secret or a ConfigMap does not belong to the
/// fleet, so reading one needs a grant.
fn reads_only_the_pod(variable: &Value) -> bool {
    let mut sources = variable["valueFrom"].as_object().into_iter().flatten();
    sources.all(|(source, _)| source == "fieldRef" || source == "resourceFieldRef")
}
