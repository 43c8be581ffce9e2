//! The spec of a live object, as a cache keeps it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// It stays JSON, so that a field newer than this program survives being written back. It is kept as text, which takes
/// a twentieth of the memory of a tree, and which an idle fleet's pass hardly reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub struct Spec {
    text: Arc<str>,
    replicas: Option<i32>,
}

impl Spec {
    /// The tree.
    pub fn read(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// Changes it as a tree.
    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        let mut tree = self.read();
        change(&mut tree);
        *self = tree.into();
    }

    /// The count, if it is a workload's.
    pub fn replicas(&self) -> Option<i32> {
        self.replicas
    }
}

impl From<Value> for Spec {
    fn from(tree: Value) -> Self {
        let replicas = tree["replicas"].as_i64().and_then(|count| count.try_into().ok());
        Self { text: tree.to_string().into(), replicas }
    }
}

impl From<Spec> for Value {
    fn from(spec: Spec) -> Self {
        spec.read()
    }
}
