//! Compares a live object with its rendering.
//!
//! A plugin may render any field, so no list of server defaults could be complete. The API server is asked instead, by
//! a dry run, and its answer is valid until the object or the rendering changes. A match is stored in the fleet's status,
//! so that it outlasts a restart. A difference is not stored, since only a dry run of this process may lead to a write.
//!
//! Admission can change an object on every write, for example by stamping its Pod template with the time. A second dry
//! run, of the live object as it is, shows those changes, and they do not count as drift.

use std::{collections::BTreeMap, sync::Arc};

use celld_api::fleet::Part;
use serde_json::{Value, json};

use crate::{
    difference::{self, Difference, Segment},
    facts::Child,
    fingerprint::Fingerprint,
};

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

/// Returns a digest of the fields of a workload's spec that decide where its Pods can run and whether their volumes
/// mount.
pub fn placement_digest(spec: &Value) -> String {
    let pod = &spec["template"]["spec"];
    let containers = [&pod["containers"], &pod["initContainers"]].into_iter().filter_map(Value::as_array).flatten();
    let needs: Vec<_> = containers.map(|container| [&container["resources"], &container["volumeMounts"]]).collect();
    Fingerprint::of(&(PLACEMENT_FIELDS.map(|field| &pod[field]), needs)).short()
}

/// How one version of a live object compares with one rendering.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// The digest of what was compared.
    inputs_digest: String,
    drift: Drift,
    /// True if an update would restart the members.
    pub changes_template: bool,
    /// True if an update would change where the members can run, or their volumes.
    pub changes_placement: bool,
}

/// What the API server would store for an update.
#[derive(Clone, Debug)]
pub struct DryRun {
    /// The result of the update.
    pub updated: Child,
    /// The result of writing the live object back as it is. It is asked for only if the update would change something.
    pub unchanged: Option<Child>,
}

impl DryRun {
    /// Returns true if the update would leave the live object as it is.
    pub fn changes_nothing(&self, live: &Child) -> bool {
        compared_fields(&self.updated) == compared_fields(live)
    }
}

/// Returns the spec, the labels and the annotations of an object.
fn compared_fields(child: &Child) -> Value {
    let metadata = &child.metadata;
    let labels = metadata.labels.clone().unwrap_or_default();
    let annotations = metadata.annotations.clone().unwrap_or_default();
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": child.spec.read()})
}

/// Returns true if admission made this difference between the two dry runs, and the update did not ask for it.
/// `stamps` are the changes that admission makes to the live object when it is written back as it is.
fn is_made_by_admission(difference: &Difference<'_>, stamps: &[Difference<'_>], live: &Value, sent: &Value) -> bool {
    let sent_value = difference.value_in(Some(sent));
    let asks_for_no_value = sent_value.is_none() || sent_value == difference.value_in(Some(live));
    let is_stamped_on_every_write = stamps.iter().any(|stamp| difference.path.starts_with(&stamp.path));
    // Kubernetes has no default for a label or an annotation, so one that was not sent comes from admission.
    let is_label_or_annotation =
        matches!(difference.path.iter().rev().nth(1).map(Segment::text), Some("labels" | "annotations"));
    let is_stamped_if_missing = is_label_or_annotation && sent_value.is_none();
    difference.after.is_some() && (is_stamped_on_every_write && asks_for_no_value || is_stamped_if_missing)
}

/// How a live object differs from its rendering.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
    /// An update would change nothing.
    None,
    /// An update would only fill unset fields of the spec, or change labels and annotations.
    Additive,
    /// An update would overwrite this field of the spec, and perhaps others.
    Overwrites(String),
}

impl Comparison {
    /// Returns the comparison for an object that has just been written as rendered.
    pub fn written(desired: Fingerprint, stored: &Child) -> Self {
        Self::matching(inputs_digest(desired, stored))
    }

    fn matching(inputs_digest: String) -> Self {
        Self { inputs_digest, drift: Drift::None, changes_template: false, changes_placement: false }
    }

    /// Returns the value of `status.rollout.record.checked` for the objects that still exist.
    pub fn matches(comparisons: &BTreeMap<Part, Self>, live: &BTreeMap<Part, Arc<Child>>) -> BTreeMap<String, String> {
        let matches =
            comparisons.iter().filter(|(part, comparison)| comparison.drift == Drift::None && live.contains_key(part));
        matches.map(|(part, comparison)| (part.key().to_owned(), comparison.inputs_digest.clone())).collect()
    }

    /// Reads the comparisons back from `status.rollout.record.checked`.
    pub fn restore(stored: &BTreeMap<String, String>) -> BTreeMap<Part, Self> {
        let restore = |part: Part| Some((part, Self::matching(stored.get(part.key())?.clone())));
        Part::ALL.into_iter().filter_map(restore).collect()
    }

    /// Compares a live object with the result of a dry run. `sent` is the update that the dry run tried.
    pub fn from_dry_run(desired: Fingerprint, live: &Child, sent: &Child, dry_run: &DryRun) -> Self {
        let live_fields = compared_fields(live);
        let sent_fields = compared_fields(sent);
        let before = compared_fields(dry_run.unchanged.as_ref().unwrap_or(live));
        let after = compared_fields(&dry_run.updated);
        let stamps = difference::between(Some(&live_fields), Some(&before));
        let mut differences = difference::between(Some(&before), Some(&after));
        differences.retain(|difference| !is_made_by_admission(difference, &stamps, &live_fields, &sent_fields));
        if differences.is_empty() {
            return Self::written(desired, live);
        }
        let overwrites_spec =
            |difference: &&Difference<'_>| difference.path[0].text() == "spec" && difference.before.is_some();
        let drift = match differences.iter().find(overwrites_spec) {
            Some(difference) => Drift::Overwrites(difference.field("")),
            None => Drift::Additive,
        };
        Self {
            inputs_digest: inputs_digest(desired, live),
            drift,
            changes_template: live_fields["spec"]["template"] != after["spec"]["template"],
            changes_placement: placement_digest(&live_fields["spec"]) != placement_digest(&after["spec"]),
        }
    }

    /// Returns the drift, if this comparison was made for this rendering and this version of the live object.
    pub fn drift(&self, desired: Fingerprint, live: &Child) -> Option<&Drift> {
        (self.inputs_digest == inputs_digest(desired, live)).then_some(&self.drift)
    }
}

/// Returns a digest of a rendering and a version of a live object. The operator's version is part of it, because another
/// version may merge the two differently.
fn inputs_digest(desired: Fingerprint, live: &Child) -> String {
    Fingerprint::of(&(env!("CARGO_PKG_VERSION"), desired.short(), Fingerprint::live(live).short())).short()
}
