//! What the plugins say about a fleet, once the guard has seen it.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{Part, PolicyState, PolicyStatus},
};
use celld_catalog::{Policies, Policy};
use celld_model::{CapacityMemory, Comparison, Drift, FleetState, Options, PolicyError, Rendered};
use celld_sandbox::{Role, healing::Decision};

use crate::{
    effect::Effect,
    revision::{RenderRevision, capacity_and_healing_digest},
    validate::Finding,
};

/// The plugins' answers for one pass.
#[derive(Clone, Debug, Default)]
pub struct PolicyResults {
    /// The errors that validation found, routing aside.
    pub validation_errors: Vec<Finding>,
    /// Those under `spec.routing`.
    pub routing_errors: Vec<Finding>,
    /// The desired objects. Without them, the live ones count as desired.
    pub rendered: Option<Rendered>,
    /// The plugins whose answers cannot be used.
    pub plugin_errors: Vec<(Role, PolicyError)>,
    /// The plugins in force, each as it was when loaded.
    pub policies: Vec<PolicyStatus>,
    /// Identifies the objects, and what rendered them.
    pub revision: Option<RenderRevision>,
    /// Identifies the capacity and healing plugins.
    pub capacity_and_healing_digest: String,
    /// The healing plugin's verdict, and the UID of the Pod that it is about.
    pub healing: Option<Decision>,
    pub target_pod_uid: Option<String>,
    /// Whether the fleet's binding sets `replaceDisksWithoutEvidence`.
    pub replace_disks_without_evidence: bool,
    /// The built-in renderer's answer, if the NetworkPolicy is missing and the fleet's own pipeline gave no objects.
    pub builtin_rendering: Option<Result<Rendered, PolicyError>>,
    /// What is now known of the capacity policy, for the snapshot.
    pub capacity: CapacityMemory,
}

impl PolicyResults {
    /// How a live object compares with its rendering, if that is known for these versions of both.
    pub fn comparison<'a>(&self, state: &'a FleetState, part: Part) -> Option<&'a Comparison> {
        self.drift(state, part)?;
        state.memory.comparisons.get(&part)
    }

    pub fn drift<'a>(&self, state: &'a FleetState, part: Part) -> Option<&'a Drift> {
        let (_, desired) = self.rendered.as_ref()?.get(part)?;
        state.memory.comparisons.get(&part)?.drift(desired, state.observed.children.get(&part)?)
    }

    /// Whether every live object is known to be as it is rendered.
    pub fn is_in_sync(&self, state: &FleetState) -> bool {
        // A route that cannot be made at all says so in its own condition, and holds up nothing else.
        let is_taken = |part: &Part| self.drift(state, *part).map_or(part.is_routing(), |drift| *drift == Drift::None);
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
            capacity_and_healing_digest: capacity_and_healing_digest(policies),
            replace_disks_without_evidence: policies.replace_disks_without_evidence,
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
