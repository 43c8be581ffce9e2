//! Computes `status.capacity`, and the count that the fleet is moving toward.

use celld_api::fleet::{CapacityReason, CapacityStatus, FleetStatus};
use celld_model::FleetState;
use celld_policy::capacity::{ReplicaControl, ReplicaSource, active_policy};

/// Returns `status.desiredReplicas` and `status.capacity`.
pub fn build(state: &FleetState, applied: i32, old: &FleetStatus) -> (i32, Option<CapacityStatus>) {
    let replicas = state.observed.fleet.spec.replicas;
    let Some(policy) = &state.observed.fleet.spec.capacity else { return (replicas, None) };
    let mode = Some(policy.mode.as_str().to_owned());
    let status_with = |desired_replicas, reason: CapacityReason, message| {
        Some(CapacityStatus {
            mode: mode.clone(),
            reason: Some(reason.to_string()),
            message: Some(message),
            desired_replicas,
            ..Default::default()
        })
    };
    if active_policy(&state.observed).is_none() {
        return (
            replicas,
            status_with(
                replicas,
                CapacityReason::ExternalOwner,
                format!("A writer of /scale asks for {replicas} members, and {applied} are applied"),
            ),
        );
    }
    if state.observed.workload().is_none() {
        return (replicas, None);
    }
    let is_shadow = policy.mode == celld_api::fleet::CapacityMode::Shadow;
    let (goal, status) = match (ReplicaControl::of(&state.observed, applied).source, &state.memory.capacity.latest) {
        (ReplicaSource::Manual(target), _) => (
            target,
            status_with(
                target,
                CapacityReason::ManualOverride,
                format!("Moving from {applied} to the {target} members of spec.replicas"),
            ),
        ),
        (_, Some(Ok(answer))) => (
            state.memory.capacity.answer(applied).map_or(applied, |answer| answer.decision.goal),
            Some(answer.status.clone()),
        ),
        (_, Some(Err(error))) => (
            applied,
            status_with(applied, CapacityReason::PolicyBlocked, format!("The count stays the same, because {error}")),
        ),
        // Until the plugin's first answer, the status keeps what the previous operator process reported.
        (_, None) => (applied, old.capacity.clone().filter(|old| old.mode == mode)),
    };
    (if is_shadow { replicas } else { goal }, status)
}
