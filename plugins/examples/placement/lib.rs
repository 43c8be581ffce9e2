//! Render: puts members on a node pool, with a priority, labels and pull Secrets.

use std::collections::BTreeMap;

use celld_sdk::{
    Result,
    k8s::api::core::v1::{LocalObjectReference, Toleration},
    render::{Input, Objects, RenderPolicy},
};
use serde_json::Value;

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Placement {
    tolerations: Vec<Value>,
    node_selector: BTreeMap<String, String>,
    priority_class_name: Option<String>,
    labels: BTreeMap<String, String>,
    pull_secrets: Vec<String>,
}

impl Placement {
    /// `Toleration` ignores a misspelled field, and a toleration with no key or no effect matches more taints.
    fn tolerations(&self) -> Result<Vec<Toleration>> {
        const FIELDS: [&str; 5] = ["key", "operator", "value", "effect", "tolerationSeconds"];
        for fields in self.tolerations.iter().filter_map(Value::as_object) {
            if !fields.get("key").is_some_and(Value::is_string) {
                return Err("a toleration has no key; name the taint".into());
            }
            if let Some(unknown) = fields.keys().find(|field| !FIELDS.contains(&field.as_str())) {
                return Err(format!("a toleration has no field {unknown}; use {}", FIELDS.join(", ")).into());
            }
        }
        Ok(serde_json::from_value(self.tolerations.clone().into())?)
    }
}

impl RenderPolicy for Placement {
    fn check(&self) -> Result<()> {
        self.tolerations().map(drop)
    }

    fn render(&self, _: &Input, objects: &mut Objects) -> Result<()> {
        let tolerations = self.tolerations()?;
        objects.edit_pod(|pod| {
            pod.tolerations.extend(tolerations);
            pod.node_selector.extend(self.node_selector.clone());
            pod.priority_class_name = self.priority_class_name.clone().or(pod.priority_class_name.take());
            pod.labels.extend(self.labels.clone());
            for name in &self.pull_secrets {
                // The fleet's own spec may name the same Secret.
                if pod.image_pull_secrets.iter().all(|secret| secret.name != *name) {
                    pod.image_pull_secrets.push(LocalObjectReference { name: name.clone() });
                }
            }
        })
    }
}

celld_sdk::export_render!(Placement);
