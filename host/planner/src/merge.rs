//! Merges a rendered object into the live one, to make the object that is written.

use std::collections::BTreeMap;

use celld_api::{
    fleet::Part,
    names::{MANAGED_ANNOTATIONS, RENDERED_KEYS},
};
use celld_compat::managed_annotations;
use celld_model::{HealingAnnotation, Strategy, facts::Child};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An update keeps these fields of the live workload. Kubernetes does not let them change, except for `replicas`, which
/// has rules of its own.
const KEPT_FIELDS: [&str; 5] = ["replicas", "selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"];

/// Lists the keys that plugins added to an object's metadata, so that they can be removed when no longer rendered.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct RenderedKeys {
    labels: Vec<String>,
    annotations: Vec<String>,
}

/// Returns the rendered object, merged into the live one if there is one. Labels and annotations that others added
/// stay.
pub fn merge(part: Part, rendered: &Value, live: Option<&Child>) -> Child {
    // The guard has checked the types of every rendered object, so this cannot fail.
    let mut object = Child::deserialize(rendered).unwrap_or_default();
    let added_keys = |map: &Option<BTreeMap<String, String>>| {
        map.iter()
            .flatten()
            .map(|(key, _)| key.clone())
            .filter(|key| key != celld_api::names::FLEET_UID)
            .collect::<Vec<_>>()
    };
    let mut keys = RenderedKeys {
        labels: added_keys(&object.metadata.labels),
        annotations: added_keys(&object.metadata.annotations),
    };
    let managed = live.and_then(|live| managed_annotations::decode(&live.metadata)).unwrap_or_default();
    let mut annotate = |key: &str, text: String| {
        object.metadata.annotations.get_or_insert_default().insert(key.to_owned(), text);
    };
    // An unchanged list is not written again, so that a takeover writes nothing.
    if part.is_owned() {
        let rendered_annotations = std::mem::take(&mut keys.annotations);
        if live.is_none() || rendered_annotations != managed {
            annotate(MANAGED_ANNOTATIONS, managed_annotations::encode(&rendered_annotations));
        }
    }
    if !keys.labels.is_empty() || !keys.annotations.is_empty() {
        annotate(RENDERED_KEYS, serde_json::json!(keys).to_string());
    }
    let Some(live) = live else { return object };

    let mut metadata = live.metadata.clone();
    let record = metadata.annotations.as_mut().and_then(|annotations| annotations.remove(RENDERED_KEYS));
    let mut earlier: RenderedKeys = record.and_then(|record| serde_json::from_str(&record).ok()).unwrap_or_default();
    earlier.annotations.extend(managed);
    let overlay = |live: Option<BTreeMap<String, String>>, earlier: &[String], rendered: Option<BTreeMap<_, _>>| {
        let kept = live.into_iter().flatten().filter(|(key, _)| !earlier.contains(key));
        Some(kept.chain(rendered.into_iter().flatten()).collect::<BTreeMap<_, _>>()).filter(|map| !map.is_empty())
    };
    metadata.labels = overlay(metadata.labels, &earlier.labels, object.metadata.labels.take());
    metadata.annotations = overlay(metadata.annotations, &earlier.annotations, object.metadata.annotations.take());
    if part == Part::Workload {
        let mut spec = rendered["spec"].as_object().cloned().unwrap_or_default();
        let kept = live.spec.read();
        for field in KEPT_FIELDS {
            spec.remove(field);
            spec.extend(kept.get(field).map(|value| (field.to_owned(), value.clone())));
        }
        object.spec = Value::Object(spec).into();
        // The roll owns the strategy. `OnDelete` with no change under way was set by someone else, so it counts as
        // drift.
        let strategy = Strategy::of(live);
        let is_foreign = strategy == Strategy::OnDelete && HealingAnnotation::of(live).change.is_none();
        if kept.get("updateStrategy").is_some() && !is_foreign {
            strategy.write_to(&mut object);
        }
    }
    Child { metadata, ..object }
}
