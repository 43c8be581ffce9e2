//! Whether a live object is what it should be.
//!
//! A plugin may render any field, so no list of server defaults could be complete. The API server is asked instead,
//! by a dry run, and its answer holds until either side changes.

use std::collections::BTreeMap;

use celld_api::{
    fleet::Part,
    names::{MANAGED_ANNOTATIONS, RENDERED_KEYS},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{difference, facts::Child, healing::HealingAnnotation, strategy::Strategy};

/// The fields of a workload that Kubernetes does not let change, and the count, which has rules of its own.
const KEPT_FIELDS: [&str; 5] = ["replicas", "selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"];

/// The fields of a Pod's spec that decide where it can run and whether its volumes mount.
const PLACEMENT_FIELDS: [&str; 11] = [
    "affinity",
    "nodeName",
    "nodeSelector",
    "priorityClassName",
    "resources",
    "runtimeClassName",
    "schedulerName",
    "securityContext",
    "tolerations",
    "topologySpreadConstraints",
    "volumes",
];

/// A digest of all in a workload's spec that decides where its Pods can run and whether their volumes mount.
pub(crate) fn placement_digest(spec: &Value) -> String {
    let pod = &spec["template"]["spec"];
    let containers = [&pod["containers"], &pod["initContainers"]].into_iter().filter_map(Value::as_array).flatten();
    let needs: Vec<_> = containers.map(|container| [&container["resources"], &container["volumeMounts"]]).collect();
    Fingerprint::of(&(PLACEMENT_FIELDS.map(|field| &pod[field]), needs)).short()
}

/// A digest of one side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub(crate) fn of(content: &impl Serialize) -> Self {
        // A hasher takes one buffer far faster than a write for each token. No JSON value can make this fail.
        Self(Sha256::digest(serde_json::to_vec(content).unwrap_or_default()).into())
    }

    /// Enough of it to tell a fleet's versions apart.
    pub(crate) fn short(self) -> String {
        hex::encode(&self.0[..8])
    }

    /// Of a rendered object, whatever its count.
    pub(crate) fn desired(rendered: &Value) -> Self {
        let spec: Vec<_> =
            rendered["spec"].as_object().into_iter().flatten().filter(|(key, _)| *key != "replicas").collect();
        Self::of(&(&rendered["metadata"], spec))
    }

    /// Of a live object, whatever its status.
    fn live(live: &Child) -> Self {
        let metadata = &live.metadata;
        let version = metadata.resource_version.as_ref().filter(|_| metadata.generation.is_none());
        Self::of(&(&metadata.uid, metadata.generation, version, &metadata.labels, &metadata.annotations))
    }
}

/// How one version of a live object compares with one rendering.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    desired: Fingerprint,
    live: Fingerprint,
    drift: Drift,
    /// Whether an update would restart the members.
    pub changes_template: bool,
    /// Whether an update would change where the members can run, or their volumes.
    pub(crate) changes_placement: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Drift {
    None,
    /// An update would only fill unset fields of the spec, or change labels and annotations.
    Additive,
    /// An update would overwrite this field of the spec, and perhaps others.
    Overwrites(String),
}

impl Comparison {
    /// For an object that has just been written as desired.
    pub fn written(desired: Fingerprint, stored: &Child) -> Self {
        Self {
            desired,
            live: Fingerprint::live(stored),
            drift: Drift::None,
            changes_template: false,
            changes_placement: false,
        }
    }

    /// From the object that a dry run of the update returned.
    pub fn from_dry_run(desired: Fingerprint, live: &Child, result: &Child) -> Self {
        let (before, after) = (live.spec.read(), result.spec.read());
        let differences = difference::between(Some(&before), Some(&after));
        let marks = |child: &Child| (child.metadata.labels.clone(), child.metadata.annotations.clone());
        let drift = match differences.iter().find(|difference| difference.before.is_some()) {
            Some(difference) => Drift::Overwrites(difference.field("spec")),
            None if differences.is_empty() && marks(live) == marks(result) => Drift::None,
            None => Drift::Additive,
        };
        Self {
            desired,
            live: Fingerprint::live(live),
            drift,
            changes_template: before["template"] != after["template"],
            changes_placement: placement_digest(&before) != placement_digest(&after),
        }
    }

    /// The result, if it is about this rendering and this version.
    pub(crate) fn drift(&self, desired: Fingerprint, live: &Child) -> Option<&Drift> {
        (self.desired == desired && self.live == Fingerprint::live(live)).then_some(&self.drift)
    }
}

/// The keys that plugins added to an object's own metadata, so that they can be removed when no longer rendered.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct RenderedKeys {
    labels: Vec<String>,
    annotations: Vec<String>,
}

/// The rendered object, laid over the live one if there is one. Labels and annotations that others added stay.
pub(crate) fn merge(part: Part, rendered: &Value, live: Option<&Child>) -> Child {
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
    let managed = live.and_then(managed_annotations).unwrap_or_default();
    let mut record = |key: &str, text: String| {
        object.metadata.annotations.get_or_insert_default().insert(key.to_owned(), text);
    };
    // The Go operator keeps this list, and writes an empty one as null. One that says the same is left as it is.
    if part.is_owned() {
        let own = std::mem::take(&mut keys.annotations);
        if live.is_none() || own != managed {
            record(MANAGED_ANNOTATIONS, serde_json::json!(Some(own).filter(|own| !own.is_empty())).to_string());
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

/// The annotations of a routing or mesh object that the operator wrote; none if the list of them cannot be read.
pub(crate) fn managed_annotations(live: &Child) -> Option<Vec<String>> {
    let list = live.metadata.annotations.as_ref().and_then(|annotations| annotations.get(MANAGED_ANNOTATIONS));
    let Some(list) = list.filter(|list| !list.is_empty()) else { return Some(Vec::new()) };
    serde_json::from_str::<Option<_>>(list).ok().map(Option::unwrap_or_default)
}
