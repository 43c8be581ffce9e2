//! Render: puts members on a node pool, with a priority, labels and pull Secrets.

use std::collections::BTreeMap;

use celld_sdk::{
    Result,
    k8s::api::core::v1::{LocalObjectReference, Toleration},
    render::{Input, Objects, RenderPolicy},
};

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Placement {
    tolerations: Vec<Toleration>,
    node_selector: BTreeMap<String, String>,
    priority_class_name: Option<String>,
    labels: BTreeMap<String, String>,
    pull_secrets: Vec<String>,
}

impl RenderPolicy for Placement {
    fn check(&self) -> Result<()> {
        // A misspelled `key` is dropped when it is read, and a toleration with none matches every taint.
        let has_keys = self.tolerations.iter().all(|toleration| toleration.key.is_some());
        if has_keys { Ok(()) } else { Err("a toleration has no key; name the taint".into()) }
    }

    fn render(&self, _: &Input, objects: &mut Objects) -> Result<()> {
        objects.edit_pod(|pod| {
            pod.tolerations.extend(self.tolerations.clone());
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
