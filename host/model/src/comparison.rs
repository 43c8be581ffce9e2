//! Compares a live object with its rendering.
//!
//! A plugin may render any field, so no list of server defaults could be complete. The API server is asked instead, by
//! a dry run, and its answer is valid until the object or the rendering changes.

use serde_json::Value;

use crate::{difference, facts::Child, fingerprint::Fingerprint};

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
    desired: Fingerprint,
    live: Fingerprint,
    drift: Drift,
    /// True if an update would restart the members.
    pub changes_template: bool,
    /// True if an update would change where the members can run, or their volumes.
    pub changes_placement: bool,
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
        Self {
            desired,
            live: Fingerprint::live(stored),
            drift: Drift::None,
            changes_template: false,
            changes_placement: false,
        }
    }

    /// Compares a live object with the result of a dry run of its update.
    pub fn from_dry_run(desired: Fingerprint, live: &Child, result: &Child) -> Self {
        let before = live.spec.read();
        let after = result.spec.read();
        let differences = difference::between(Some(&before), Some(&after));
        let labels_and_annotations =
            |child: &Child| (child.metadata.labels.clone(), child.metadata.annotations.clone());
        let drift = match differences.iter().find(|difference| difference.before.is_some()) {
            Some(difference) => Drift::Overwrites(difference.field("spec")),
            None if differences.is_empty() && labels_and_annotations(live) == labels_and_annotations(result) => {
                Drift::None
            }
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

    /// Returns the drift, if this comparison was made for this rendering and this version of the live object.
    pub fn drift(&self, desired: Fingerprint, live: &Child) -> Option<&Drift> {
        (self.desired == desired && self.live == Fingerprint::live(live)).then_some(&self.drift)
    }
}
