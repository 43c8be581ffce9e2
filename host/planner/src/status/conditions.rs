//! Builds the conditions of a fleet.

use celld_api::{
    Reason,
    fleet::{
        Condition, ConditionStatus, ConditionType, ExpansionReason, FleetStatus, OperationSizeReason, PolicyReason,
        PolicyState, PolicyStatus,
    },
};
use celld_compat::{current_operation::LIMIT_BYTES, leftovers::OBSOLETE_CONDITIONS};
use celld_model::{FleetState, Outcome};
use celld_policy::PolicyResults;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::application::Application;
use crate::{
    route::RouteState,
    steps::expansion::{self, Expansion},
};

/// A condition's message is cut to this size. Six conditions repeat the message, so this is well under the schema's
/// limit.
pub const MESSAGE_BYTES: usize = 4096;
/// A condition warns of a capacity history that is larger than this.
const HISTORY_WARNING_BYTES: usize = LIMIT_BYTES / 2;
/// The message of `PolicyReady` names at most this many errors.
const ERRORS_SHOWN: usize = 4;
/// That message is cut to this size, which has room for the guard's longest list of paths.
const ERROR_MESSAGE_BYTES: usize = 16 << 10;

/// The conditions of one object while a reconcile updates them.
pub struct Conditions {
    list: Vec<Condition>,
    generation: Option<i64>,
    now: Timestamp,
}

impl Conditions {
    /// Starts from the conditions that the object with this metadata has stored.
    pub fn new(stored: &[Condition], owner: &ObjectMeta, now: Timestamp) -> Self {
        Self { list: stored.to_vec(), generation: owner.generation, now }
    }

    /// Sets the condition of a type. Its `lastTransitionTime` moves only if its status changes.
    pub fn set(&mut self, type_: ConditionType, status: ConditionStatus, reason: impl AsRef<str>, message: &str) {
        let mut new = Condition {
            type_: type_.to_string(),
            status,
            observed_generation: self.generation,
            last_transition_time: self.now.into(),
            reason: reason.as_ref().to_owned(),
            message: message.to_owned(),
        };
        match self.list.iter_mut().find(|old| old.type_ == new.type_) {
            Some(old) => {
                if old.status == status {
                    new.last_transition_time = old.last_transition_time;
                }
                *old = new;
            }
            None => self.list.push(new),
        }
    }

    /// Returns the conditions to store.
    pub fn into_list(self) -> Vec<Condition> {
        self.list
    }

    /// Removes the condition of a type, if there is one.
    pub fn remove(&mut self, type_: &str) {
        self.list.retain(|condition| condition.type_ != type_);
    }
}

/// Returns the conditions for a new status. `status` already has its counts and its list of plugins.
pub fn build(
    state: &FleetState,
    results: &PolicyResults,
    outcome: &Outcome,
    route: Option<&RouteState>,
    status: &FleetStatus,
    application: Option<&Application>,
    operation_bytes: usize,
) -> Vec<Condition> {
    let observed = &state.observed;
    let fleet = &observed.fleet;
    let stored = fleet.status.as_ref();
    let mut conditions =
        Conditions::new(stored.map_or(&[], |status| &status.conditions), &fleet.metadata, observed.now);
    for obsolete in OBSOLETE_CONDITIONS {
        conditions.remove(obsolete);
    }

    let reason = outcome.reason;
    for (type_, is_true) in [
        (ConditionType::Ready, status.ready_replicas > 0 && status.ready_replicas == status.applied_replicas),
        (ConditionType::InfrastructureReady, reason.is_infrastructure_ready()),
        (ConditionType::Progressing, reason.is_progressing()),
        (ConditionType::Blocked, reason.is_blocked()),
        (ConditionType::MaintenancePaused, fleet.is_paused()),
        (ConditionType::Deleting, fleet.metadata.deletion_timestamp.is_some()),
    ] {
        conditions.set(type_, is_true.into(), reason, &outcome.message);
    }
    if outcome.is_recreating {
        conditions.set(ConditionType::Recreating, ConditionStatus::True, reason, &outcome.message);
    } else {
        conditions.remove(ConditionType::Recreating.as_str());
    }

    let usage = format!("The capacity history takes {operation_bytes} of {LIMIT_BYTES} bytes");
    conditions.set(
        ConditionType::OperationSizeWarning,
        (operation_bytes > HISTORY_WARNING_BYTES).into(),
        OperationSizeReason::BoundedOperation,
        &usage,
    );
    set_policy_ready(&mut conditions, results, &status.policies);
    if let Some(RouteState { reason, message }) = route {
        conditions.set(
            ConditionType::RoutingReady,
            reason.status(),
            reason,
            &celld_text::clean(message, MESSAGE_BYTES),
        );
    }

    if let Some(Expansion { reason, message }) = expansion::progress(state) {
        let is_done = reason == ExpansionReason::Expanded;
        conditions.set(
            ConditionType::DisksExpanded,
            is_done.into(),
            reason,
            &celld_text::clean(&message, MESSAGE_BYTES),
        );
    }

    let message = "Whether the members agree on one version of the application, which may not be the newest upload";
    if let Some(application) = application {
        conditions.set(ConditionType::ApplicationConverged, application.converged, application.reason, message);
    } else if let Some(old) = stored.and_then(|status| status.condition(ConditionType::ApplicationConverged)) {
        // There are no new samples, so only `observedGeneration` changes.
        conditions.set(ConditionType::ApplicationConverged, old.status, &old.reason, message);
    }
    conditions.into_list()
}

fn set_policy_ready(conditions: &mut Conditions, results: &PolicyResults, policies: &[PolicyStatus]) {
    let Some(failing) = policies.iter().find(|policy| policy.state.is_failure()) else {
        let has_idle_plugin = policies.iter().any(|policy| policy.state == PolicyState::Idle);
        let reason = if results.rendered.as_ref().is_some_and(|rendered| rendered.warning.is_some()) {
            PolicyReason::GuardWarning
        } else if has_idle_plugin {
            PolicyReason::PluginWithoutEffect
        } else {
            PolicyReason::PoliciesActive
        };
        let mut sentences = vec!["Every plugin is loaded, and none has failed".to_owned()];
        for policy in policies {
            if let Some(message) = &policy.message {
                sentences.push(format!("{}: plugin {}: {message}", policy.role, policy.name));
            }
        }
        conditions.set(ConditionType::PolicyReady, ConditionStatus::True, reason, &sentences.join(". "));
        return;
    };
    let reason = match failing.state {
        PolicyState::Unavailable => PolicyReason::PluginUnavailable,
        PolicyState::Refused => PolicyReason::GuardRefused,
        _ => PolicyReason::PluginFailed,
    };
    let errors = results.plugin_errors.iter().take(ERRORS_SHOWN);
    let mut sentences: Vec<_> = errors.map(|(role, error)| format!("{role}: {error}")).collect();
    if sentences.is_empty() {
        // A plugin that this reconcile did not call has no error, and can only be unloaded.
        sentences.push(format!("{}: plugin {} is not loaded", failing.role, failing.name));
    }
    let message = celld_text::clean(&sentences.join(". "), ERROR_MESSAGE_BYTES);
    conditions.set(ConditionType::PolicyReady, ConditionStatus::False, reason, &message);
}
