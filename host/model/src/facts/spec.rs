//! The spec of a live object, as a cache keeps it.

use std::sync::Arc;

use celld_api::names::CONTAINER;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An object's spec as JSON, so that a field newer than this program survives being written back. The JSON is kept as
/// text, which takes a twentieth of the memory of a parsed value. The reconcile of an idle fleet rarely reads it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub struct Spec {
    text: Arc<str>,
    replicas: Option<i32>,
    image: Option<Arc<str>>,
}

impl Spec {
    /// Parses the spec.
    pub fn read(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// Parses the spec, applies a change, and stores the result.
    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        let mut tree = self.read();
        change(&mut tree);
        *self = tree.into();
    }

    /// Returns the replica count, if this is a workload's spec.
    pub fn replicas(&self) -> Option<i32> {
        self.replicas
    }

    /// Returns the image of the celld container, if this is a workload's spec.
    pub fn image(&self) -> Option<&str> {
        self.image.as_deref()
    }
}

impl From<Value> for Spec {
    fn from(tree: Value) -> Self {
        let replicas = tree["replicas"].as_i64().and_then(|count| count.try_into().ok());
        let image = celld_container(&tree).and_then(|container| container["image"].as_str()).map(Arc::from);
        Self { text: tree.to_string().into(), replicas, image }
    }
}

/// Returns the container that runs celld, from the spec of a workload.
pub fn celld_container(workload_spec: &Value) -> Option<&Value> {
    let containers = workload_spec["template"]["spec"]["containers"].as_array()?;
    containers.iter().find(|container| container["name"] == CONTAINER)
}

impl From<Spec> for Value {
    fn from(spec: Spec) -> Self {
        spec.read()
    }
}
