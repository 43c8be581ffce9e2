//! Derives a preview's phase from the status of its fleet and of its seed.

use celld_api::{
    CelldFleet,
    fleet::{Condition, ConditionStatus, ConditionType, FleetReason, FleetStatus},
    preview::{
        PreviewPhase::{self, Deleting, Initializing, Pending, Ready},
        PreviewReason,
    },
    reservation::SeedPhase,
};
use celld_model::{Stop, difference};
use celld_planner::seeding::{self, GateError};

use super::planner::{Flow, PhaseReport, Planner, blocked, stop};

pub fn report_fleet(planner: Planner<'_>, child: &CelldFleet, derived: &CelldFleet) -> Flow<PhaseReport> {
    let name = child.name();
    if child.metadata.deletion_timestamp.is_some() {
        return stop(Deleting, PreviewReason::FleetDeleting, format!("Someone is deleting the fleet {name}"));
    }
    if child.spec != derived.spec {
        let found = serde_json::json!(child.spec);
        let wanted = serde_json::json!(derived.spec);
        let fields: Vec<_> =
            difference::between(Some(&wanted), Some(&found)).iter().map(|change| change.field("spec")).collect();
        return blocked(
            PreviewReason::FleetDrift,
            format!("The fleet {name} has been edited at {}; undo that", fields.join(", ")),
        );
    }
    let current = |kind| {
        let condition = child.status.as_ref()?.condition(kind);
        condition.filter(|condition| condition.observed_generation == child.metadata.generation)
    };
    let blocker = child.status.as_ref().and_then(FleetStatus::lasting_blocker);
    if let Some(blocker) = blocker.filter(|blocker| blocker.observed_generation == child.metadata.generation) {
        return repeat_condition(PreviewPhase::Blocked, blocker);
    }
    if planner.preview.spec.seed.is_some() {
        await_seed(planner, child)?;
    }
    if child.status.as_ref().is_none_or(|status| status.conditions.is_empty()) {
        return stop(Pending, PreviewReason::FleetCreated, format!("Created the fleet {name}"));
    }
    for kind in [ConditionType::Ready, ConditionType::RoutingReady] {
        match current(kind) {
            Some(condition) if condition.status == ConditionStatus::True => {}
            // The fleet has not yet seen that its gate is open, or that it has been woken.
            Some(condition)
                if !condition.has_reason(FleetReason::SeedInitializing)
                    && !condition.has_reason(FleetReason::Sleeping) =>
            {
                return repeat_condition(Pending, condition);
            }
            _ => return stop(Pending, PreviewReason::AwaitingFleet, format!("Waiting for the fleet {name} to report")),
        }
    }
    stop(
        Ready,
        PreviewReason::InfrastructureReady,
        "The fleet and its route are ready; the application, DNS and TLS are not checked",
    )
}

fn await_seed(planner: Planner<'_>, child: &CelldFleet) -> Flow {
    let pending =
        || stop(Initializing, PreviewReason::SeedPending, "Waiting for an executor to import the selected cells");
    let Some(stored) = planner.state.seed() else { return pending() };
    let status = stored.status.clone().unwrap_or_default();
    if status.canceled == Some(true) || matches!(status.phase, Some(SeedPhase::Failed | SeedPhase::Canceled)) {
        let cause = status.message.unwrap_or_else(|| "its executor gave no reason".to_owned());
        return blocked(
            PreviewReason::SeedFailed,
            format!("The seed did not succeed, and is not tried again; create another preview: {cause}"),
        );
    }
    if seeding::is_open(child, stored) {
        return Ok(());
    }
    match seeding::open_gate_value(child, stored, planner.state.now) {
        Ok(_) | Err(GateError::Unfinished | GateError::PastDeadline) => pending(),
        Err(why) => blocked(PreviewReason::SeedInitializing, format!("No member starts, because the seed {why}")),
    }
}

/// Ends the plan with the reason and the message of a condition of the preview's fleet.
fn repeat_condition<T>(phase: PreviewPhase, condition: &Condition) -> Flow<T> {
    Err(Stop::Wait(PhaseReport { phase, reason: condition.reason.clone(), message: condition.message.clone() }))
}
