//! Calls the plugins of each role for one reconcile of a fleet.

use celld_api::fleet::Layout;
use celld_catalog::Policies;
use celld_manifest::path;
use celld_model::{FleetState, Observed, Options, PolicyError, Rendered, Violation};
use celld_sandbox::{Role, healing::Verdict, validation::Operation};

use crate::{
    capacity, healing, record,
    render::render,
    results::PolicyResults,
    revision::RenderRevision,
    validate::{Finding, Request, validate},
};

/// Asks each role in turn. A fleet that is not valid is still healed, and is neither rendered nor sized. This blocks.
pub fn evaluate(state: &FleetState, policies: &Policies, options: &Options) -> PolicyResults {
    let fleet = &*state.observed.fleet;
    let mut results = PolicyResults::without_calls(fleet, policies, options);
    if fleet.metadata.deletion_timestamp.is_some() {
        results.builtin_rendering = render_missing_network_policy(&state.observed, policies, options);
        return results;
    }
    let (found, errors) = errors(&state.observed, policies);
    (results.routing_errors, results.validation_errors) = found.into_iter().partition(is_about_routing);
    results.plugin_errors.extend(errors.into_iter().map(|error| (Role::Validation, error)));

    if results.validation_errors.is_empty() && results.plugin_errors.is_empty() {
        let is_in_transition = state.observed.is_in_mesh_transition();
        let rendered = render(policies, fleet, options, is_in_transition);
        let error =
            rendered.as_ref().map_or_else(|error| Some(error.clone()), |rendered| rendered.routing_error.clone());
        results.plugin_errors.extend(error.map(|error| (Role::Render, error)));
        results.rendered = rendered.ok();
        // The steps of a transition follow the Pods, and are neither an edit nor a change of policy.
        let steady =
            is_in_transition.then(|| record::unrecorded(|| render(policies, fleet, options, false).ok())).flatten();
        let revision = |rendered| RenderRevision::of(fleet, policies, options, steady.as_ref().unwrap_or(rendered));
        results.revision = results.rendered.as_ref().map(revision);
    }

    if results.rendered.is_none() {
        results.builtin_rendering = render_missing_network_policy(&state.observed, policies, options);
    }

    let is_valid =
        results.validation_errors.is_empty() && results.plugin_errors.iter().all(|(role, _)| *role != Role::Validation);
    results.capacity = capacity::evaluate(state, policies, options, is_valid);
    results
        .plugin_errors
        .extend(results.capacity.latest.clone().and_then(Result::err).map(|error| (Role::Capacity, error)));

    if let Some(workload) =
        state.observed.workload().filter(|_| fleet.layout() != Layout::Deployment && !fleet.is_paused())
    {
        match healing::ask(&policies.healing, state, &results, workload, options) {
            Ok(decision) => {
                if let Verdict::ForceDelete(ordinal) | Verdict::Restart(ordinal) | Verdict::ReplaceDisk(ordinal) =
                    decision.verdict
                {
                    results.target_pod_uid =
                        state.observed.member(ordinal.cast_signed()).map(|pod| pod.version.uid.clone());
                }
                results.healing = Some(decision);
            }
            Err(error) => results.plugin_errors.push((Role::Healing, error)),
        }
    }
    // A capacity plugin's error stands until it is next asked.
    let fresh = results.plugin_errors.iter().filter(|(role, _)| *role != Role::Capacity || results.capacity.is_fresh);
    for (role, error) in fresh.filter(|(_, error)| matches!(error, PolicyError::Refused { .. })) {
        let refused = policies.by_role().find(|(own, policy)| own == role && policy.name == error.plugin());
        refused.inspect(|(_, policy)| policy.meter.refused(*role));
    }
    results
}

/// The one case in which the built-in stands in for another plugin: without a NetworkPolicy, port 8081 is open.
fn render_missing_network_policy(
    observed: &Observed,
    policies: &Policies,
    options: &Options,
) -> Option<Result<Rendered, PolicyError>> {
    if !observed.lacks_network_policy() {
        return None;
    }
    let builtin = Policies { render: vec![policies.baseline.clone()], ..policies.clone() };
    Some(record::unrecorded(|| render(&builtin, &observed.fleet, options, observed.is_in_mesh_transition())))
}

/// The findings that keep a stored fleet from being rendered, and the errors of plugins that gave none.
pub fn faults(observed: &Observed, policies: &Policies) -> (Vec<Finding>, Vec<PolicyError>) {
    let (mut findings, errors) = errors(observed, policies);
    findings.retain(|finding| !is_about_routing(finding));
    (findings, errors)
}

fn is_about_routing(finding: &Finding) -> bool {
    path::is_within(&finding.field, "spec.routing")
}

fn errors(observed: &Observed, policies: &Policies) -> (Vec<Finding>, Vec<PolicyError>) {
    let related = observed.related.iter().map(|fleet| &**fleet);
    let request = Request::for_fleet(observed.now, Operation::Reconcile, &observed.fleet, None, related);
    let (mut findings, errors) = validate(&policies.validation, &request);
    findings.retain(|finding| finding.is_error);
    (findings, errors)
}

/// Why the repair that the caches allowed is not allowed by what has been read live.
pub fn live_recheck_violation(results: &PolicyResults, state: &FleetState, options: &Options) -> Option<Violation> {
    let (decision, workload) =
        results.healing.as_ref().zip(state.observed.workload()).filter(|_| state.scratch.live.is_some())?;
    celld_guard::check_repair(
        &state.observed.fleet,
        &healing::facts(state, results, workload, options),
        decision.verdict,
        None,
    )
    .err()
}
