//! Runs a render pipeline, and puts its output to the guard.

use std::collections::BTreeMap;

use celld_api::{CelldFleet, fleet::Part};
use celld_catalog::{Policies, Policy};
use celld_sandbox::{Role, render as wit};
use serde_json::Value;

use crate::{
    Fingerprint, Options, PolicyError,
    call::{call, fleet_json},
    guard, record, reservation,
};

/// Objects that the guard has passed.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// Each as a whole manifest.
    pub objects: BTreeMap<Part, Value>,
    /// Why the routing objects were refused, if they were. They are then left out, and hold up no other.
    pub routing_error: Option<PolicyError>,
    prints: BTreeMap<Part, Fingerprint>,
}

impl Rendered {
    pub(crate) fn new(objects: BTreeMap<Part, Value>, routing_error: Option<PolicyError>) -> Self {
        let prints = objects.iter().map(|(part, object)| (*part, Fingerprint::desired(object))).collect();
        Self { objects, routing_error, prints }
    }

    /// An object with its fingerprint.
    pub(crate) fn get(&self, part: Part) -> Option<(&Value, Fingerprint)> {
        self.objects.get(&part).zip(self.prints.get(&part).copied())
    }

    pub(crate) fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        self.prints.values().copied()
    }
}

/// Renders a fleet. `mesh_transition` says whether it is joining or leaving a mesh.
pub fn render(
    policies: &Policies,
    fleet: &CelldFleet,
    options: &Options,
    mesh_transition: bool,
) -> Result<Rendered, PolicyError> {
    let extra = if options.is_behind_router(fleet) {
        r#"{"router":"routes"}"#
    } else if fleet.spec.previews.is_some() && options.has_router(fleet.namespace()) {
        r#"{"router":"calls"}"#
    } else {
        "{}"
    };
    let mut input = wit::Input {
        settings: String::new(),
        fleet: fleet_json(fleet),
        operator: wit::OperatorFacts {
            namespace: options.namespace.clone(),
            service_account: options.service_account.clone(),
            local_test: options.local_test,
            claim_access_mode: options.claim_access_mode().to_owned(),
        },
        reservation: reservation::name_for(fleet),
        mesh_transition,
        objects: Vec::new(),
        extra: extra.to_owned(),
    };
    let mut run = |policy: &Policy, objects: Vec<String>| {
        input.settings.clone_from(&policy.settings);
        input.objects = objects;
        call(policy, &input)
    };

    let baseline = guard::Stage { policy: &policies.baseline, documents: run(&policies.baseline, Vec::new())? };
    let mut stages: Vec<guard::Stage<'_>> = Vec::new();
    for policy in &policies.render {
        let documents = match stages.last() {
            None if policy.is_builtin() => baseline.documents.clone(),
            previous => run(policy, previous.map(|stage| stage.documents.clone()).unwrap_or_default())?,
        };
        stages.push(guard::Stage { policy, documents });
    }
    let rendered = guard::render(fleet, options, mesh_transition, &baseline, &stages);
    if let Some(error) = rendered.as_ref().map_or_else(Some, |rendered| rendered.routing_error.as_ref()) {
        record::note_refusal(Role::Render, error);
    }
    rendered
}

/// The objects of one stage's answer, held to no rule but that they are the fleet's.
pub fn objects_of(fleet: &CelldFleet, documents: &[String]) -> Result<BTreeMap<Part, Value>, guard::Violation> {
    guard::read(fleet, documents).map(|output| output.objects)
}
