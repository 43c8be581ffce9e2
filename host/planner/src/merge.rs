//! Lays a rendered object over the live one, to make the object that is written.

use std::collections::BTreeMap;

use celld_api::{
    fleet::Part,
    names::{MANAGED_ANNOTATIONS, RENDERED_KEYS},
};
use celld_compat::managed_annotations;
use celld_model::{HealingAnnotation, Strategy, facts::Child};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The fields of a workload that Kubernetes does not let change, and the count, which has rules of its own.
const KEPT_FIELDS: [&str; 5] = ["replicas", "selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"];

/// The keys that plugins added to an object's own metadata, so that they can be removed when no longer rendered.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct RenderedKeys {
    labels: Vec<String>,
    annotations: Vec<String>,
}

/// The rendered object, laid over the live one if there is one. Labels and annotations that others added stay.
pub fn merge(part: Part, rendered: &Value, live: Option<&Child>) -> Child {
    let mut object = Child::deserialize(rendered).unwrap_or_default();
    let extra = |map: &Option<BTreeMap<String, String>>| {
        map.iter()
            .flatten()
            .map(|(key, _)| key.clone())
            .filter(|key| key != celld_api::names::FLEET_UID)
            .collect::<Vec<_>>()
    };
    let mut keys =
        RenderedKeys { labels: extra(&object.metadata.labels), annotations: extra(&object.metadata.annotations) };
    let managed = live.and_then(|live| managed_annotations::decode(&live.metadata)).unwrap_or_default();
    let mut record = |key: &str, text: String| {
        object.metadata.annotations.get_or_insert_default().insert(key.to_owned(), text);
    };
    // A list that says the same is left as it is, so that a takeover writes nothing.
    if part.is_owned() {
        let own = std::mem::take(&mut keys.annotations);
        if live.is_none() || own != managed {
            record(MANAGED_ANNOTATIONS, managed_annotations::encode(&own));
        }
    }
    if !keys.labels.is_empty() || !keys.annotations.is_empty() {
        record(RENDERED_KEYS, serde_json::json!(keys).to_string());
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
        let (mut spec, kept) = (rendered["spec"].as_object().cloned().unwrap_or_default(), live.spec.read());
        for field in KEPT_FIELDS {
            spec.remove(field);
            spec.extend(kept.get(field).map(|value| (field.to_owned(), value.clone())));
        }
        object.spec = Value::Object(spec).into();
        // The roll owns the strategy. `OnDelete` with no change under way is someone else's, and so is drift.
        let strategy = Strategy::of(live);
        let is_foreign = strategy == Strategy::OnDelete && HealingAnnotation::of(live).change.is_none();
        if kept.get("updateStrategy").is_some() && !is_foreign {
            strategy.write_to(&mut object);
        }
    }
    Child { metadata, ..object }
}
