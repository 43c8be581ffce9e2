//! Runs a render pipeline, and has the guard check its output.

use celld_api::CelldFleet;
use celld_catalog::{Policies, Policy};
use celld_model::{Options, PolicyError, Rendered, reservation};
use celld_sandbox::{Role, render as wit};

use crate::{
    call::{call, fleet_json},
    record::Recorder,
};

/// Renders a fleet's objects. `mesh_transition` says whether the fleet is joining or leaving a mesh. This blocks.
pub fn render(
    policies: &Policies,
    fleet: &CelldFleet,
    options: &Options,
    mesh_transition: bool,
    recorder: &mut Recorder,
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
        call(policy, &input, recorder)
    };

    let baseline = stage(&policies.baseline, run(&policies.baseline, Vec::new())?);
    let mut stages: Vec<celld_guard::Stage<'_>> = Vec::new();
    for policy in &policies.render {
        let documents = match stages.last() {
            None if policy.is_builtin() => baseline.documents.clone(),
            previous => run(policy, previous.map(|stage| stage.documents.clone()).unwrap_or_default())?,
        };
        stages.push(stage(policy, documents));
    }
    let rendered = celld_guard::check_render(fleet, options, mesh_transition, &baseline, &stages);
    let error = match &rendered {
        Ok(rendered) => rendered.routing_error.as_ref(),
        Err(error) => Some(error),
    };
    if let Some(error) = error {
        recorder.record_refusal(Role::Render, error);
    }
    rendered
}

fn stage(policy: &Policy, documents: Vec<String>) -> celld_guard::Stage<'_> {
    celld_guard::Stage { plugin: &policy.name, is_builtin: policy.is_builtin(), grants: &policy.allow, documents }
}
