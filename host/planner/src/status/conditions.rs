//! The conditions of a fleet.

use celld_api::fleet::{Condition, ConditionStatus, FleetStatus, PolicyState, PolicyStatus};
use celld_compat::{current_operation::LIMIT_BYTES, leftovers::OBSOLETE_CONDITIONS};
use celld_model::{Observed, Outcome, ROUTING_READY};
use celld_policy::PolicyResults;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::application::Application;
use crate::route::RouteState;

/// The size of capacity history from which a condition warns of it.
const OPERATION_WARNING: usize = LIMIT_BYTES / 2;

const APPLICATION: &str = "ApplicationConverged";

pub fn build(
    observed: &Observed,
    results: &PolicyResults,
    (outcome, route): (&Outcome, Option<&RouteState>),
    status: &FleetStatus,
    application: Option<&Application>,
    operation_bytes: usize,
) -> Vec<Condition> {
    let fleet = &observed.fleet;
    let mut conditions = fleet.status.as_ref().map(|status| status.conditions.clone()).unwrap_or_default();
    conditions.retain(|condition| !OBSOLETE_CONDITIONS.contains(&condition.type_.as_str()));
    let mut set = |type_: &str, status: ConditionStatus, reason: &str, message: &str| {
        set_condition(&mut conditions, &fleet.metadata, observed.now, (type_, status, reason, message));
    };
    let reason = outcome.reason;
    for (type_, holds) in [
        ("Ready", status.ready_replicas > 0 && status.ready_replicas == status.applied_replicas),
        ("InfrastructureReady", reason.is_infrastructure_ready()),
        ("Progressing", reason.is_progressing()),
        ("Blocked", reason.is_blocked()),
        ("MaintenancePaused", fleet.is_paused()),
        ("Deleting", fleet.metadata.deletion_timestamp.is_some()),
    ] {
        set(type_, holds.into(), &format!("{reason:?}"), &outcome.message);
    }
    let usage = format!("The capacity history takes {operation_bytes} of {LIMIT_BYTES} bytes");
    set("OperationSizeWarning", (operation_bytes > OPERATION_WARNING).into(), "BoundedOperation", &usage);

    let (is_ready, reason, message) = policy_readiness(results, &status.policies);
    set("PolicyReady", is_ready.into(), reason, &message);

    if let Some(RouteState { reason, message }) = route {
        set(ROUTING_READY, reason.status(), &format!("{reason:?}"), &celld_text::clean(message, MESSAGE_BYTES));
    }

    let stored = fleet
        .status
        .as_ref()
        .and_then(|status| status.condition(APPLICATION))
        .map(|old| (old.status, old.reason.as_str()));
    if let Some((holds, reason)) = application.map(|application| (application.holds, application.reason)).or(stored) {
        set(
            APPLICATION,
            holds,
            reason,
            "Whether the members agree on one version of the application, which may not be the newest upload",
        );
    }
    conditions
}

/// Sets the condition of a type to a status, a reason and a message. Its time moves only with its status.
pub fn set_condition(
    conditions: &mut Vec<Condition>,
    owner: &ObjectMeta,
    now: Timestamp,
    (type_, status, reason, message): (&str, ConditionStatus, &str, &str),
) {
    let mut condition = Condition {
        type_: type_.to_owned(),
        status,
        observed_generation: owner.generation,
        last_transition_time: format!("{now:.0}"),
        reason: reason.to_owned(),
        message: message.to_owned(),
    };
    let Some(old) = conditions.iter_mut().find(|old| old.type_ == type_) else { return conditions.push(condition) };
    if old.status == condition.status {
        condition.last_transition_time.clone_from(&old.last_transition_time);
    }
    *old = condition;
}

fn policy_readiness(results: &PolicyResults, policies: &[PolicyStatus]) -> (bool, &'static str, String) {
    let troubled = policies.iter().find(|policy| policy.state.is_failure());
    let idle = policies.iter().find(|policy| policy.state == PolicyState::Idle);
    let reason = match troubled.or(idle).map_or(PolicyState::Active, |policy| policy.state) {
        PolicyState::Active | PolicyState::Waiting => "PoliciesActive",
        PolicyState::Idle => "PluginWithoutEffect",
        PolicyState::Unavailable => "PluginUnavailable",
        PolicyState::Failed => "PluginFailed",
        PolicyState::Refused => "GuardRefused",
    };
    let errors: Vec<_> = results.plugin_errors.iter().take(4).map(|(role, error)| format!("{role}: {error}")).collect();
    let notes = policies
        .iter()
        .filter_map(|policy| Some(format!("{}: plugin {}: {}", policy.role, policy.name, policy.message.as_ref()?)));
    let sentences = match troubled {
        None => ["Every plugin is loaded, and none has failed".to_owned()].into_iter().chain(notes).collect(),
        Some(policy) if errors.is_empty() => vec![format!("{}: plugin {} is not loaded", policy.role, policy.name)],
        Some(_) => errors,
    };
    (troubled.is_none(), reason, sentences.join(". "))
}

/// Well under the schema's limit, since six conditions repeat the message.
pub const MESSAGE_BYTES: usize = 4096;
