//! Digests of a fleet's rendered objects, and of the inputs that they were rendered from.

use celld_api::{
    CelldFleet,
    fleet::{Part, RolloutRecord},
};
use celld_catalog::Policies;
use celld_model::{Fingerprint, Options, Rendered};
use serde_json::{Value, json};

/// The digests that identify one rendering. A fleet's [`RolloutRecord`] stores them under the same names.
#[derive(Clone, Debug)]
pub struct RenderDigests {
    /// A digest of the operator's version, its built-in renderer, and the flags that affect objects.
    pub operator: String,
    /// A digest of the bindings that match the fleet by the labels of its namespace. It is empty if none does.
    pub namespace_labels: String,
    /// A digest of the fleet's spec, without its replica count, its capacity settings and its pause.
    pub spec: String,
    /// The fleet's `metadata.generation`.
    pub generation: i64,
    /// A digest of the render plugins, their settings and the operator.
    pub renderer: String,
    /// A digest of all rendered objects.
    pub objects: String,
    /// A digest of the rendered Pod template.
    pub template: String,
    /// A digest of all rendered objects without their additions. This one is never stored.
    objects_without_additions: String,
}

impl RenderDigests {
    /// Computes the digests of a rendering.
    pub fn of(fleet: &CelldFleet, policies: &Policies, options: &Options, rendered: &Rendered) -> Self {
        Self {
            spec: spec_digest(fleet),
            renderer: renderer_digest(policies, options),
            objects: rendered.digest(),
            objects_without_additions: rendered.digest_without_additions(),
            template: Fingerprint::of(&rendered.objects.get(&Part::Workload).map(|object| &object["spec"]["template"]))
                .short(),
            generation: fleet.metadata.generation.unwrap_or_default(),
            operator: operator_digest(policies, options),
            namespace_labels: namespace_labels_digest(policies),
        }
    }

    /// Returns true if a recorded digest is that of these objects, or lacks only what is
    /// [added outside the rollout](celld_model::additions).
    pub fn has_objects(&self, recorded: &str) -> bool {
        recorded == self.objects || recorded == self.objects_without_additions
    }

    /// Records that the fleet has adopted this rendering.
    pub fn write_to(&self, record: &mut RolloutRecord) {
        let Self { operator, namespace_labels, spec, generation, renderer, objects, template, .. } = self.clone();
        let is_other_pipeline =
            renderer != record.renderer && !self.has_objects(&record.objects) && !record.renderer.is_empty();
        if is_other_pipeline {
            record.previous.clone_from(&record.renderer);
            record.previous_objects.clone_from(&record.objects);
            record.proven = false;
            record.began_with_revert = false;
        }
        *record = RolloutRecord {
            operator,
            namespace_labels,
            spec,
            generation,
            renderer,
            objects,
            template,
            pending: String::new(),
            edited: false,
            reverts: false,
            ..record.clone()
        };
    }
}

/// Returns a digest of the render plugins, their settings and the operator.
pub fn renderer_digest(policies: &Policies, options: &Options) -> String {
    let stages =
        policies.render.iter().map(|stage| (stage.loaded.as_ref().ok().map(|loaded| loaded.digest), &stage.settings));
    Fingerprint::of(&(stages.collect::<Vec<_>>(), operator_digest(policies, options))).short()
}

fn namespace_labels_digest(policies: &Policies) -> String {
    let labels = &policies.matched_namespace_labels;
    if labels.is_empty() { String::new() } else { Fingerprint::of(labels).short() }
}

/// Returns a digest of the spec. The fields that an autoscaler or a pause changes are left out, because such a change
/// must not let a fleet bypass the rollout.
fn spec_digest(fleet: &CelldFleet) -> String {
    let mut spec = json!(fleet.spec);
    spec["replicas"] = Value::Null;
    spec["capacity"] = Value::Null;
    spec["maintenance"] = spec["maintenance"]["restartToken"].take();
    Fingerprint::of(&spec).short()
}

/// Returns true if the fleet's owner has edited its spec since this record was made.
pub fn is_spec_edited(fleet: &CelldFleet, record: &RolloutRecord) -> bool {
    fleet.metadata.generation != Some(record.generation) && spec_digest(fleet) != record.spec
}

/// Returns a digest of the operator's version, its built-in renderer, and the flags that affect objects.
pub fn operator_digest(policies: &Policies, options: &Options) -> String {
    let builtin = policies.baseline.loaded.as_ref().ok().map(|loaded| loaded.digest);
    let flags = (
        &options.namespace,
        &options.service_account,
        options.local_test,
        options.local_rwop,
        &options.router_namespaces,
        options.router_wake_timeout,
        options.ipv6,
        options.public_pod_addresses,
    );
    Fingerprint::of(&(env!("CARGO_PKG_VERSION"), builtin, flags)).short()
}

/// Returns a digest of a fleet's capacity and healing plugins, and of its binding's `automaticScaleIn`.
pub fn capacity_and_healing_digest(policies: &Policies) -> String {
    Fingerprint::of(&(&policies.capacity.identity, &policies.healing.identity, policies.automatic_scale_in)).short()
}
