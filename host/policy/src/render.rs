//! Runs a render pipeline, and has the guard check its output.

use celld_api::CelldFleet;
use celld_catalog::{Policies, Policy};
use celld_guard::InUse;
use celld_model::{Observed, Options, PolicyError, Rendered, reservation};
use celld_sandbox::{Role, render as wit};
use serde_json::{Value, json};

use crate::{
    call::{call, fleet_json},
    digests::renderer_digest,
    record::Recorder,
};

/// Renders the objects of a fleet that has none yet. This blocks.
pub fn render_new(policies: &Policies, fleet: &CelldFleet, options: &Options) -> Result<Rendered, PolicyError> {
    run_pipeline(policies, fleet, options, false, InUse::default(), &mut Recorder::disabled())
}

/// Renders a fleet's objects. `mesh_transition` says whether the fleet is joining or leaving a mesh. This blocks.
pub fn render(
    policies: &Policies,
    observed: &Observed,
    options: &Options,
    mesh_transition: bool,
    recorder: &mut Recorder,
) -> Result<Rendered, PolicyError> {
    let record = observed.rollout_status().map(|status| &status.record);
    let in_use = InUse {
        objects: Some(&observed.children),
        applied_digests: record
            .map(|record| [record.objects.as_str(), record.previous_objects.as_str()])
            .unwrap_or_default(),
        has_this_pipeline: record.is_some_and(|record| record.renderer == renderer_digest(policies, options)),
    };
    run_pipeline(policies, &observed.fleet, options, mesh_transition, in_use, recorder)
}

fn run_pipeline(
    policies: &Policies,
    fleet: &CelldFleet,
    options: &Options,
    mesh_transition: bool,
    in_use: InUse<'_>,
    recorder: &mut Recorder,
) -> Result<Rendered, PolicyError> {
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
        extra: extra(fleet, options).to_string(),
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
    let rendered = celld_guard::check_render(fleet, options, mesh_transition, &baseline, &stages, in_use);
    let error = match &rendered {
        Ok(rendered) => rendered.routing_error.as_ref(),
        Err(error) => Some(error),
    };
    if let Some(error) = error {
        recorder.record_refusal(Role::Render, error);
    }
    rendered
}

/// Returns the further facts that `wit/render.wit` lists. A fact that has its default value is left out.
fn extra(fleet: &CelldFleet, options: &Options) -> Value {
    let mut extra = json!({});
    if options.is_behind_router(fleet) {
        extra["router"] = "routes".into();
        extra["wakeSeconds"] = options.router_wake_timeout.as_secs().max(1).into();
    } else if fleet.spec.previews.is_some() && options.has_router(fleet.namespace()) {
        extra["router"] = "calls".into();
    }
    if options.ipv6 {
        extra["ipv6"] = true.into();
    }
    if options.public_pod_addresses {
        extra["publicPodAddresses"] = true.into();
    }
    extra
}

fn stage(policy: &Policy, documents: Vec<String>) -> celld_guard::Stage<'_> {
    celld_guard::Stage { plugin: &policy.name, is_builtin: policy.is_builtin(), grants: &policy.allow, documents }
}
