//! The differences from the built-in's output that need no grant.

use celld_api::names::CONTAINER;

use super::reserved;
use crate::difference::Difference;

/// `field` is the difference's path, starting with the key of its object.
pub fn is_free(field: &[&str], difference: &Difference<'_>) -> bool {
    let is_added = difference.before.is_none();
    let text = difference.after.and_then(|value| value.as_str());
    match field {
        [_, "metadata", "labels" | "annotations", key]
        | ["workload", "spec", "template", "metadata", "labels" | "annotations", key] => {
            is_added && !reserved::is_key(key, text)
        }
        ["workload", "spec", "template", "spec", pod @ ..] => match pod {
            ["tolerations" | "nodeSelector" | "imagePullSecrets", ..] => is_added,
            ["priorityClassName"] => text.is_some_and(|class| !class.starts_with("system-")),
            ["containers", CONTAINER, "resources"] => difference.after.is_none(),
            ["containers", CONTAINER, "resources", "requests" | "limits", ..] => true,
            ["containers", CONTAINER, "env", name] => is_added && !reserved::is_variable(name),
            _ => false,
        },
        _ => false,
    }
}
