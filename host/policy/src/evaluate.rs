//! Calls the plugins of each role for one reconcile of a fleet.

use celld_api::fleet::Layout;
use celld_catalog::Policies;
use celld_manifest::path;
use celld_model::{FleetState, Observed, Options, PolicyError, Rendered, facts::image_digest};
use celld_sandbox::{Role, healing::Verdict, validation::Operation};

use crate::{
    capacity,
    digests::{RenderDigests, is_spec_edited},
    healing,
    record::Recorder,
    render::render,
    results::PolicyResults,
    spec::{check_stored_spec, without_refused_egress},
    validate::{Finding, FleetExtra, Request, validate},
};

/// Calls the validation, render, capacity and healing plugins, in that order. This blocks.
///
/// A fleet that is not valid is neither rendered nor scaled, but is still healed. No plugin can affect a fleet's
/// deletion.
pub fn evaluate(state: &FleetState, policies: &Policies, options: &Options, recorder: &mut Recorder) -> PolicyResults {
    let observed = &state.observed;
    let mut results = PolicyResults::without_calls(&observed.fleet, policies, options);
    if observed.fleet.metadata.deletion_timestamp.is_some() {
        results.builtin_rendering = render_missing_network_policy(observed, policies, options);
        return results;
    }

    let validation = validate_stored_fleet(observed, policies, recorder);
    let is_valid = validation.errors.is_empty() && validation.plugin_errors.is_empty();
    results.validation_errors = validation.errors;
    results.routing_errors = validation.routing_errors;
    results.plugin_errors.extend(validation.plugin_errors.into_iter().map(|error| (Role::Validation, error)));

    if is_valid {
        add_rendering(&mut results, observed, policies, options, recorder);
    }
    if results.rendered.is_none() {
        results.builtin_rendering = render_missing_network_policy(observed, policies, options);
    }

    results.capacity = capacity::evaluate(state, policies, options, is_valid, recorder);
    if let Some(Err(error)) = &results.capacity.latest {
        results.plugin_errors.push((Role::Capacity, error.clone()));
    }

    add_healing_verdict(&mut results, state, policies, options, recorder);
    count_refusals(&results, policies);
    results
}

/// What the validation plugins and the guard found in a stored fleet. Warnings are left out.
pub struct StoredFleetValidation {
    /// The errors that keep the fleet from being rendered.
    pub errors: Vec<Finding>,
    /// The errors under `spec.routing`, which block only the route.
    pub routing_errors: Vec<Finding>,
    /// The errors of the plugins that returned no answer.
    pub plugin_errors: Vec<PolicyError>,
}

/// Calls the validation plugins about a fleet as it is stored. This blocks.
pub fn validate_stored_fleet(
    observed: &Observed,
    policies: &Policies,
    recorder: &mut Recorder,
) -> StoredFleetValidation {
    let related = observed.related.iter().map(|fleet| &**fleet);
    let mut request = Request::for_fleet(observed.now, Operation::Reconcile, &observed.fleet, None, related);
    let workload_image = observed.workload_image();
    let wanted_digest = observed.fleet.spec.runtime_image.as_deref().and_then(image_digest);
    request.extra = FleetExtra {
        applied_image: applied_image(observed),
        workload_image: workload_image.filter(|image| image_digest(image) != wanted_digest),
        is_stopped: observed.workload().is_some_and(|it| it.replicas() == 0 && it.stopped_replicas().is_some()),
        ..FleetExtra::default()
    }
    .encode();
    let (findings, plugin_errors) = validate(&policies.validation, &request, recorder);
    let (routing_errors, errors) = findings
        .into_iter()
        .filter(|finding| finding.is_error)
        .chain(check_stored_spec(observed, &policies.consent))
        .partition(|finding| path::is_within(&finding.field, "spec.routing"));
    StoredFleetValidation { errors, routing_errors, plugin_errors }
}

/// Returns the image of the fleet's workload, if an edit names an image that neither the workload nor any member has.
/// Without the webhook, only this shows a validation plugin that the image is changing.
fn applied_image(observed: &Observed) -> Option<&str> {
    if !is_spec_edited(&observed.fleet, &observed.rollout_status()?.record) {
        return None;
    }
    let image = observed.workload()?.spec.image()?;
    // Only digests are compared, because a plugin or admission may rewrite the registry.
    let wanted = image_digest(observed.fleet.spec.runtime_image.as_deref()?);
    let is_running =
        image_digest(image) == wanted || observed.pods.iter().any(|pod| pod.image_digest.as_deref() == wanted);
    if is_running { None } else { Some(image) }
}

fn add_rendering(
    results: &mut PolicyResults,
    observed: &Observed,
    policies: &Policies,
    options: &Options,
    recorder: &mut Recorder,
) {
    let fleet = &observed.fleet;
    let is_in_mesh_transition = observed.is_in_mesh_transition();
    let rendered = match render(policies, observed, options, is_in_mesh_transition, recorder) {
        Ok(rendered) => rendered,
        Err(error) => {
            results.plugin_errors.push((Role::Render, error));
            return;
        }
    };
    if let Some(error) = &rendered.routing_error {
        results.plugin_errors.push((Role::Render, error.clone()));
    }
    // The objects change as Pods join or leave a mesh. That is neither an edit nor a change of policy, so the digests
    // are those of the objects after the transition.
    let after_transition = if is_in_mesh_transition {
        render(policies, observed, options, false, &mut Recorder::disabled()).ok()
    } else {
        None
    };
    results.digests = Some(RenderDigests::of(fleet, policies, options, after_transition.as_ref().unwrap_or(&rendered)));
    results.rendered = Some(rendered);
}

/// Runs the built-in renderer if the fleet has members but no NetworkPolicy, because port 8081 is then open. This is
/// the only case in which the built-in is used in place of another plugin.
fn render_missing_network_policy(
    observed: &Observed,
    policies: &Policies,
    options: &Options,
) -> Option<Result<Rendered, PolicyError>> {
    if !observed.lacks_network_policy() {
        return None;
    }
    let builtin = Policies { render: vec![policies.baseline.clone()], ..policies.clone() };
    let rendered = render(&builtin, observed, options, observed.is_in_mesh_transition(), &mut Recorder::disabled());
    Some(rendered.map(|rendered| without_refused_egress(rendered, &observed.fleet, &policies.consent)))
}

fn add_healing_verdict(
    results: &mut PolicyResults,
    state: &FleetState,
    policies: &Policies,
    options: &Options,
    recorder: &mut Recorder,
) {
    let observed = &state.observed;
    let Some(workload) = observed.workload() else { return };
    // A Deployment replaces its own members.
    if observed.fleet.layout() == Layout::Deployment || observed.fleet.is_paused() || observed.is_in_full_stop() {
        return;
    }
    match healing::evaluate(&policies.healing, state, results, workload, options, recorder) {
        Ok(decision) => {
            if let Verdict::ForceDelete(ordinal) | Verdict::Restart(ordinal) | Verdict::ReplaceDisk(ordinal) =
                decision.verdict
            {
                results.target_pod_uid = observed.member(ordinal.cast_signed()).map(|pod| pod.version.uid.clone());
            }
            results.healing = Some(decision);
        }
        Err(error) => results.plugin_errors.push((Role::Healing, error)),
    }
}

/// Adds the guard's refusals to the metrics of the plugins.
fn count_refusals(results: &PolicyResults, policies: &Policies) {
    for (role, error) in &results.plugin_errors {
        // The error of a capacity plugin stays in the results until its next call, and must be counted only once.
        let is_already_counted = *role == Role::Capacity && !results.capacity.is_fresh;
        if !is_already_counted
            && let PolicyError::Refused { plugin, .. } = error
            && let Some((_, policy)) = policies.by_role().find(|(own, policy)| own == role && policy.name == *plugin)
        {
            policy.call_stats.refused(*role);
        }
    }
}
