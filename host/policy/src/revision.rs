//! Digests of what a fleet's objects were rendered from, and as.

use celld_api::{
    CelldFleet,
    fleet::{Part, RolloutRecord},
};
use celld_catalog::Policies;
use celld_model::{Fingerprint, Options, Rendered};
use serde_json::json;

/// One rendering. The fields are those of [`RolloutRecord`].
#[derive(Clone, Debug)]
pub struct RenderRevision {
    pub operator: String,
    pub spec: String,
    pub generation: i64,
    pub renderer: String,
    pub objects: String,
    pub template: String,
}

impl RenderRevision {
    pub fn of(fleet: &CelldFleet, policies: &Policies, options: &Options, rendered: &Rendered) -> Self {
        let stages = policies
            .render
            .iter()
            .map(|stage| (stage.loaded.as_ref().ok().map(|loaded| loaded.digest), &stage.settings));
        let objects: Vec<_> = rendered.fingerprints().map(Fingerprint::short).collect();
        let operator = operator_digest(policies, options);
        Self {
            spec: spec_digest(fleet),
            renderer: Fingerprint::of(&(stages.collect::<Vec<_>>(), &operator)).short(),
            objects: Fingerprint::of(&objects).short(),
            template: Fingerprint::of(&rendered.objects.get(&Part::Workload).map(|object| &object["spec"]["template"]))
                .short(),
            generation: fleet.metadata.generation.unwrap_or_default(),
            operator,
        }
    }

    /// Notes that the fleet has taken this rendering.
    pub fn write_to(&self, record: &mut RolloutRecord) {
        let Self { operator, spec, generation, renderer, objects, template } = self.clone();
        let is_other_pipeline = renderer != record.renderer && objects != record.objects && !record.renderer.is_empty();
        if is_other_pipeline {
            (record.previous, record.proven) = (record.renderer.clone(), false);
        }
        let (pending, edited) = Default::default();
        *record = RolloutRecord {
            operator,
            spec,
            generation,
            renderer,
            objects,
            template,
            pending,
            edited,
            ..record.clone()
        };
    }
}

/// Neither an autoscaler nor a pause may take a fleet out of its turn, so their fields are left out.
fn spec_digest(fleet: &CelldFleet) -> String {
    let mut spec = json!(fleet.spec);
    (spec["replicas"], spec["capacity"]) = Default::default();
    spec["maintenance"] = spec["maintenance"]["restartToken"].take();
    Fingerprint::of(&spec).short()
}

/// Whether the fleet's owner has edited its spec since this record was made.
pub fn is_spec_edited(fleet: &CelldFleet, record: &RolloutRecord) -> bool {
    fleet.metadata.generation != Some(record.generation) && spec_digest(fleet) != record.spec
}

/// Of the operator's version, its built-in renderer, and the flags that shape objects.
pub fn operator_digest(policies: &Policies, options: &Options) -> String {
    let builtin = policies.baseline.loaded.as_ref().ok().map(|loaded| loaded.digest);
    let flags = (
        &options.namespace,
        &options.service_account,
        options.local_test,
        options.local_rwop,
        &options.router_namespaces,
    );
    Fingerprint::of(&(env!("CARGO_PKG_VERSION"), builtin, flags)).short()
}

/// Of all that sizes and heals a fleet.
pub fn capacity_and_healing_digest(policies: &Policies) -> String {
    Fingerprint::of(&(&policies.capacity.identity, &policies.healing.identity, policies.automatic_scale_in)).short()
}
