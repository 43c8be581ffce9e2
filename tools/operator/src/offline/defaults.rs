//! The values that a manifest gets without saying so.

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
    /// `crd` for one that the API server stores in the object; `render` for one that only the Pods show.
    pub source: &'static str,
}

pub fn of(Candidate { manifest, fleet, stored, .. }: &Candidate<'_>) -> Vec<DefaultValue> {
    let rendered = json!({
        "execution": {"cpuRequest": Execution::CPU_REQUEST, "memoryRequest": Execution::MEMORY_REQUEST, "memoryLimit": Execution::MEMORY_LIMIT},
        "lifecycle": {"shutdownSeconds": Lifecycle::SHUTDOWN_SECONDS, "terminationGraceSeconds": Lifecycle::TERMINATION_GRACE_SECONDS},
    });
    let written = &manifest.document.value["spec"];
    let found = [("crd", &stored["spec"]), ("render", &rendered)].into_iter().flat_map(|(source, filled)| {
        let (namespace, name) = (fleet.namespace(), fleet.name());
        missing_fields("spec", written, filled).into_iter().map(move |(field, value)| DefaultValue {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            field,
            value,
            source,
        })
    });
    found.collect()
}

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
