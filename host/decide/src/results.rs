//! What the plugins say about a fleet, once the guard has seen it.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{Layout, Part, PolicyState, PolicyStatus},
};
use celld_catalog::{Policies, Policy};
use celld_manifest::path;
use celld_sandbox::{
    Role,
    healing::{Decision, Verdict},
    validation::Operation,
};

use crate::{
    CapacityMemory, Comparison, Effect, Finding, Options, PolicyError, Rendered, Request, Snapshot,
    compare::Drift,
    guard::{self, Violation},
    healing, record, render,
    rollout::{self, RenderRevision},
    validate,
};

/// The plugins' answers for one pass.
#[derive(Clone, Debug, Default)]
pub struct PolicyResults {
    /// The errors that validation found, routing aside.
    pub(crate) validation_errors: Vec<Finding>,
    /// Those under `spec.routing`.
    pub(crate) routing_errors: Vec<Finding>,
    /// The desired objects. Without them, the live ones count as desired.
    pub(crate) rendered: Option<Rendered>,
    /// The plugins whose answers cannot be used.
    pub(crate) plugin_errors: Vec<(Role, PolicyError)>,
    /// The plugins in force, each as it was when loaded.
    pub(crate) policies: Vec<PolicyStatus>,
    /// Identifies the objects, and what rendered them.
    pub(crate) revision: Option<RenderRevision>,
    /// Identifies the capacity and healing plugins.
    pub(crate) capacity_and_healing_digest: String,
    /// The healing plugin's verdict, and the UID of the Pod that it is about.
    pub(crate) healing: Option<Decision>,
    pub(crate) target_pod_uid: Option<String>,
    /// Whether the fleet's binding sets `replaceDisksWithoutEvidence`.
    pub(crate) replace_disks_without_evidence: bool,
    /// The built-in renderer's answer, if the NetworkPolicy is missing and the fleet's own pipeline gave no objects.
    pub(crate) builtin_rendering: Option<Result<Rendered, PolicyError>>,
    /// What is now known of the capacity policy, for the snapshot.
    pub capacity: CapacityMemory,
}

impl PolicyResults {
    /// Why the repair that the caches allowed is not allowed by what has been read live.
    pub fn live_recheck_violation(&self, snapshot: &Snapshot, options: &Options) -> Option<Violation> {
        let (decision, workload) =
            self.healing.as_ref().zip(snapshot.workload()).filter(|_| snapshot.live.is_some())?;
        guard::check_repair(&snapshot.fleet, &healing::facts(snapshot, self, workload, options), decision.verdict, None)
            .err()
    }

    /// How a live object compares with its rendering, if that is known for these versions of both.
    pub(crate) fn comparison<'a>(&self, snapshot: &'a Snapshot, part: Part) -> Option<&'a Comparison> {
        self.drift(snapshot, part)?;
        snapshot.comparisons.get(&part)
    }

    pub(crate) fn drift<'a>(&self, snapshot: &'a Snapshot, part: Part) -> Option<&'a Drift> {
        let (_, desired) = self.rendered.as_ref()?.get(part)?;
        snapshot.comparisons.get(&part)?.drift(desired, snapshot.children.get(&part)?)
    }

    /// Whether every live object is known to be as it is rendered.
    pub(crate) fn is_in_sync(&self, snapshot: &Snapshot) -> bool {
        // A route that cannot be made at all says so in its own condition, and holds up nothing else.
        let is_taken =
            |part: &Part| self.drift(snapshot, *part).map_or(part.is_routing(), |drift| *drift == Drift::None);
        self.rendered.as_ref().is_some_and(|rendered| rendered.objects.keys().all(is_taken))
    }

    /// Names the plugins in force, and holds no answer of theirs.
    pub fn without_calls(fleet: &CelldFleet, policies: &Policies, options: &Options) -> Self {
        let scale_in = policies.automatic_scale_in.unwrap_or(options.automatic_scale_in);
        let describe = |(role, policy): (Role, &Arc<Policy>)| {
            let effect = match role {
                _ if policy.is_builtin() => Effect::Full,
                Role::Healing if let Some(why) = Effect::ignored_healing_setting(fleet, policies) => {
                    Effect::Partial(why)
                }
                _ => Effect::of(role, fleet, scale_in),
            };
            describe(role, policy, effect)
        };
        Self {
            policies: policies.by_role().map(describe).collect(),
            capacity_and_healing_digest: rollout::capacity_and_healing_digest(policies),
            replace_disks_without_evidence: policies.replace_disks_without_evidence,
            ..Self::default()
        }
    }
}

/// Asks each role in turn. A fleet that is not valid is still healed, and is neither rendered nor sized. This blocks.
pub fn evaluate(snapshot: &Snapshot, policies: &Policies, options: &Options) -> PolicyResults {
    let fleet = &*snapshot.fleet;
    let mut results = PolicyResults::without_calls(fleet, policies, options);
    if fleet.metadata.deletion_timestamp.is_some() {
        results.builtin_rendering = render_missing_network_policy(snapshot, policies, options);
        return results;
    }
    let (found, errors) = errors(snapshot, policies);
    (results.routing_errors, results.validation_errors) = found.into_iter().partition(is_about_routing);
    results.plugin_errors.extend(errors.into_iter().map(|error| (Role::Validation, error)));

    if results.validation_errors.is_empty() && results.plugin_errors.is_empty() {
        let is_in_transition = snapshot.is_in_mesh_transition();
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
        results.builtin_rendering = render_missing_network_policy(snapshot, policies, options);
    }

    let is_valid =
        results.validation_errors.is_empty() && results.plugin_errors.iter().all(|(role, _)| *role != Role::Validation);
    results.capacity = CapacityMemory::evaluate(snapshot, policies, options, is_valid);
    results
        .plugin_errors
        .extend(results.capacity.latest.clone().and_then(Result::err).map(|error| (Role::Capacity, error)));

    if let Some(workload) = snapshot.workload().filter(|_| fleet.layout() != Layout::Deployment && !fleet.is_paused()) {
        match healing::ask(&policies.healing, snapshot, &results, workload, options) {
            Ok(decision) => {
                if let Verdict::ForceDelete(ordinal) | Verdict::Restart(ordinal) | Verdict::ReplaceDisk(ordinal) =
                    decision.verdict
                {
                    results.target_pod_uid = snapshot.member(ordinal.cast_signed()).map(|pod| pod.version.uid.clone());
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
    snapshot: &Snapshot,
    policies: &Policies,
    options: &Options,
) -> Option<Result<Rendered, PolicyError>> {
    if !snapshot.lacks_network_policy() {
        return None;
    }
    let builtin = Policies { render: vec![policies.baseline.clone()], ..policies.clone() };
    Some(record::unrecorded(|| render(&builtin, &snapshot.fleet, options, snapshot.is_in_mesh_transition())))
}

/// The findings that keep a stored fleet from being rendered, and the errors of plugins that gave none.
pub(crate) fn faults(snapshot: &Snapshot, policies: &Policies) -> (Vec<Finding>, Vec<PolicyError>) {
    let (mut findings, errors) = errors(snapshot, policies);
    findings.retain(|finding| !is_about_routing(finding));
    (findings, errors)
}

fn is_about_routing(finding: &Finding) -> bool {
    path::is_within(&finding.field, "spec.routing")
}

fn errors(snapshot: &Snapshot, policies: &Policies) -> (Vec<Finding>, Vec<PolicyError>) {
    let related = snapshot.related.iter().map(|fleet| &**fleet);
    let request = Request::for_fleet(snapshot.now, Operation::Reconcile, &snapshot.fleet, None, related);
    let (mut findings, errors) = validate(&policies.validation, &request);
    findings.retain(|finding| finding.is_error);
    (findings, errors)
}

fn describe(role: Role, policy: &Policy, effect: Effect) -> PolicyStatus {
    let digest = policy.loaded.as_ref().ok().map(|loaded| loaded.digest.to_string());
    let (state, message) = match effect {
        _ if digest.is_none() => (PolicyState::Unavailable, None),
        Effect::Full => (PolicyState::Active, None),
        Effect::Partial(why) => (PolicyState::Active, Some(why)),
        Effect::Absent(why) => (PolicyState::Idle, Some(why)),
    };
    PolicyStatus {
        role: role.to_string(),
        name: policy.name.clone(),
        digest,
        state,
        message: message.map(str::to_owned),
    }
}
