//! Lists the default values that apply to the fields that a manifest leaves out.

use celld_api::fleet::{Execution, Lifecycle};
use celld_manifest::path;
use serde::Serialize;
use serde_json::{Value, json};

use super::check::Candidate;

#[derive(Debug, Serialize)]
pub struct DefaultValue {
    pub namespace: String,
    pub name: String,
    pub field: String,
    pub value: Value,
    /// The source is `crd` for a default that the API server stores in the object, and `render` for a default that
    /// shows only in the Pods.
    pub source: &'static str,
}

pub fn of(Candidate { manifest, fleet, stored, .. }: &Candidate<'_>) -> Vec<DefaultValue> {
    let rendered = json!({
        "execution": {"cpuRequest": Execution::CPU_REQUEST, "memoryRequest": Execution::MEMORY_REQUEST, "memoryLimit": Execution::MEMORY_LIMIT},
        "lifecycle": {"shutdownSeconds": Lifecycle::SHUTDOWN_SECONDS, "terminationGraceSeconds": Lifecycle::TERMINATION_GRACE_SECONDS, "leaseSeconds": Lifecycle::LEASE_SECONDS},
    });
    let written = &manifest.document.value["spec"];
    let mut defaults = Vec::new();
    for (source, filled) in [("crd", &stored["spec"]), ("render", &rendered)] {
        for (field, value) in missing_fields("spec", written, filled) {
            let namespace = fleet.namespace().to_owned();
            let name = fleet.name().to_owned();
            defaults.push(DefaultValue { namespace, name, field, value, source });
        }
    }
    defaults
}

/// Returns the path and value of each leaf that `filled` has and `written` lacks.
fn missing_fields(field: &str, written: &Value, filled: &Value) -> Vec<(String, Value)> {
    match filled {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, value)| missing_fields(&path::field(field, key), &written[key], value))
            .collect(),
        Value::Array(entries) => entries
            .iter()
            .enumerate()
            .flat_map(|(index, value)| missing_fields(&path::entry(field, index), &written[index], value))
            .collect(),
        value if written.is_null() => vec![(field.to_owned(), value.clone())],
        _ => Vec::new(),
    }
}
