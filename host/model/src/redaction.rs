//! Takes the values that may be secret out of an object, before it goes where more people can read it.

use celld_api::names;
use serde_json::{Map, Value};

const PLACEHOLDER: &str = "(redacted)";
/// The values of annotations under these prefixes stay. Any other annotation may hold a copy of a spec, as those of
/// kubectl and other deployment tools do.
const KEPT_ANNOTATIONS: [&str; 5] = [
    names::PREFIX,
    "deployment.kubernetes.io/",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/",
];

/// Replaces every literal `env` value, the values of most annotations, and the commands of containers other than
/// celld. The object may be of any kind.
pub fn redact(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(redact),
        Value::Object(fields) => redact_fields(fields),
        _ => {}
    }
}

fn redact_fields(fields: &mut Map<String, Value>) {
    let is_celld = fields.get("name").is_some_and(|name| name == names::CONTAINER);
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("env", Value::Array(variables)) => {
                for literal in variables.iter_mut().filter_map(|variable| variable.get_mut("value")) {
                    *literal = PLACEHOLDER.into();
                }
            }
            ("annotations" | "podAnnotations", Value::Object(annotations)) => {
                for (key, text) in annotations {
                    if !KEPT_ANNOTATIONS.iter().any(|prefix| key.starts_with(prefix)) {
                        *text = PLACEHOLDER.into();
                    }
                }
            }
            // A render plugin builds these from its settings.
            ("command" | "args", Value::Array(words)) if !is_celld => *words = vec![PLACEHOLDER.into()],
            (_, other) => redact(other),
        }
    }
}
