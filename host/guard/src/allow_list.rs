//! Decides which differences from the built-in's output need a grant.

use celld_api::{
    Quantity,
    names::{CONTAINER, NGINX_READ_TIMEOUT},
};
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
        _ if is_optional_part_left_out(field, difference) => Need::Nothing,
        // An ingress controller takes its configuration from these annotations, and can be told to proxy to anywhere.
        ["ingress", "metadata", "annotations", ..] => Need::Grant,
        [_, "metadata", "labels" | "annotations", key]
        | ["workload", "spec", "template", "metadata", "labels" | "annotations", key]
            if is_added =>
        {
            for_key(key, value)
        }
        ["workload", "spec", "template", "spec", pod @ ..] => match pod {
            ["tolerations"] if list(Some(value)).starts_with(list(difference.before)) => for_tolerations(value),
            ["nodeSelector"] if is_added => {
                for_node_labels(value.as_object().into_iter().flatten().map(|(key, _)| key.as_str()))
            }
            ["nodeSelector", key] if is_added => for_node_labels([*key]),
            ["imagePullSecrets", ..] if is_added => Need::Nothing,
            ["priorityClassName"] if value.as_str().is_some_and(|class| !reserved::is_system_priority_class(class)) => {
                Need::Nothing
            }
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

/// Returns true if the plugin only leaves out something that a fleet can do without: the DNS servers after the first, the
/// eviction of unready members, or a route's timeout. A plugin that renders whole objects itself may not know of them.
fn is_optional_part_left_out(field: &[&str], difference: &Difference<'_>) -> bool {
    match field {
        ["networkPolicy", "spec", "egress", _, "to"] => {
            // An empty list would allow every destination.
            let kept = list(difference.after);
            !kept.is_empty() && list(difference.before).starts_with(kept)
        }
        ["disruptionBudget", "spec", "unhealthyPodEvictionPolicy"]
        | ["httpRoute", "spec", "rules", _, "timeouts"]
        | ["ingress", "metadata", "annotations", NGINX_READ_TIMEOUT] => difference.after.is_none(),
        _ => false,
    }
}

fn list(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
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
    if keys.any(reserved::is_reserved_taint) {
        Need::GrantUnlessInUse(
            "a toleration with no key, or for node.kubernetes.io/*, can keep a member on a dead node",
        )
    } else {
        Need::Nothing
    }
}

fn for_node_labels<'a>(keys: impl IntoIterator<Item = &'a str>) -> Need {
    if keys.into_iter().any(reserved::is_location_label) {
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
