//! Whether a live object is what it should be.
//!
//! A plugin may render any field, so no list of server defaults could be complete. The API server is asked instead,
//! by a dry run, and its answer holds until either side changes.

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

/// A digest of all in a workload's spec that decides where its Pods can run and whether their volumes mount.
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
    /// Whether an update would restart the members.
    pub changes_template: bool,
    /// Whether an update would change where the members can run, or their volumes.
    pub changes_placement: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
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
    pub fn drift(&self, desired: Fingerprint, live: &Child) -> Option<&Drift> {
        (self.desired == desired && self.live == Fingerprint::live(live)).then_some(&self.drift)
    }
}
