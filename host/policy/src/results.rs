//! The plugins' answers about a fleet, after the guard has checked them.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{Part, PolicyState, PolicyStatus},
};
use celld_catalog::{Policies, Policy, config::Consent};
use celld_model::{CapacityMemory, Comparison, Drift, FleetState, Options, PolicyError, Rendered};
use celld_sandbox::{Role, healing::Decision};

use crate::{
    digests::{RenderDigests, capacity_and_healing_digest},
    effect::Effect,
    validate::Finding,
};

/// The plugin results of one reconcile.
#[derive(Clone, Debug, Default)]
pub struct PolicyResults {
    /// The validation errors outside `spec.routing`.
    pub validation_errors: Vec<Finding>,
    /// The validation errors under `spec.routing`.
    pub routing_errors: Vec<Finding>,
    /// The desired objects. If there are none, the live objects count as desired.
    pub rendered: Option<Rendered>,
    /// The plugins whose answers cannot be used.
    pub plugin_errors: Vec<(Role, PolicyError)>,
    /// The status of each active plugin, before the errors of this reconcile are taken into account.
    pub policies: Vec<PolicyStatus>,
    /// The digests of the rendered objects, and of what rendered them.
    pub digests: Option<RenderDigests>,
    /// The rollout compares this digest with the stored one, to see whether the capacity or healing plugin has changed.
    pub capacity_and_healing_digest: String,
    /// The healing plugin's decision, if the plugin was called and the guard accepted its answer.
    pub healing: Option<Decision>,
    /// The UID of the Pod that the healing verdict is about.
    pub target_pod_uid: Option<String>,
    /// True if the fleet's binding sets `replaceDisksWithoutEvidence`.
    pub replace_disks_without_evidence: bool,
    /// The administrator's consent, from the configuration that the plugins come from.
    pub consent: Arc<Consent>,
    /// The built-in renderer's answer, if the NetworkPolicy is missing and the fleet's own pipeline returned no
    /// objects.
    pub builtin_rendering: Option<Result<Rendered, PolicyError>>,
    /// The capacity memory after this reconcile's call. The caller copies it into the fleet's state.
    pub capacity: CapacityMemory,
}

impl PolicyResults {
    /// Returns how a live object compares with its rendering, if that is known for the current versions of both.
    pub fn comparison<'a>(&self, state: &'a FleetState, part: Part) -> Option<&'a Comparison> {
        self.drift(state, part)?;
        state.memory.comparisons.get(&part)
    }

    /// Returns how a live object differs from its rendering, if that is known for the current versions of both.
    pub fn drift<'a>(&self, state: &'a FleetState, part: Part) -> Option<&'a Drift> {
        let (_, desired) = self.rendered.as_ref()?.get(part)?;
        state.memory.comparisons.get(&part)?.drift(desired, state.observed.children.get(&part)?)
    }

    /// Returns true if every live object is known to be as it is rendered.
    pub fn is_in_sync(&self, state: &FleetState) -> bool {
        // A route that cannot be created is reported in its own condition, and blocks nothing else.
        let matches_rendering = |part: &Part| match self.drift(state, *part) {
            Some(drift) => *drift == Drift::None,
            None => part.is_routing(),
        };
        self.rendered.as_ref().is_some_and(|rendered| rendered.objects.keys().all(matches_rendering))
    }

    /// Returns results that list the active plugins, but hold no answers.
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
            capacity_and_healing_digest: capacity_and_healing_digest(policies),
            replace_disks_without_evidence: policies.replace_disks_without_evidence,
            consent: policies.consent.clone(),
            ..Self::default()
        }
    }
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
