//! What a preview's fleet and its seed say of the preview.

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
        let [found, wanted] = [child, derived].map(|fleet| serde_json::json!(fleet.spec));
        let fields: Vec<_> =
            difference::between(Some(&wanted), Some(&found)).iter().map(|it| it.field("spec")).collect();
        return blocked(
            PreviewReason::FleetDrift,
            format!("The fleet {name} has been edited at {}; undo that", fields.join(", ")),
        );
    }
    let current = |kind| {
        let condition = child.status.as_ref()?.condition(kind);
        condition.filter(|condition| condition.observed_generation == child.metadata.generation)
    };
    let holds = |condition: &&Condition| condition.status == ConditionStatus::True;
    let blocker = child.status.as_ref().and_then(FleetStatus::lasting_blocker);
    if let Some(blocker) = blocker.filter(|blocker| blocker.observed_generation == child.metadata.generation) {
        return repeat_condition(PreviewPhase::Blocked, blocker);
    }
    if planner.preview.spec.seed.is_some() {
        await_seed(planner, child)?;
    }
    if child.status.is_none() {
        return stop(Pending, PreviewReason::FleetCreated, format!("Created the fleet {name}"));
    }
    for kind in [ConditionType::Ready, ConditionType::RoutingReady] {
        match current(kind) {
            Some(condition) if holds(&condition) => {}
            // The fleet has not yet seen that its gate is open, or that it has been woken.
            Some(it) if !it.has_reason(FleetReason::SeedInitializing) && !it.has_reason(FleetReason::Sleeping) => {
                return repeat_condition(Pending, it);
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
        let said = status.message.unwrap_or_else(|| "its executor gave no reason".to_owned());
        return blocked(
            PreviewReason::SeedFailed,
            format!("The seed did not succeed, and is not tried again; create another preview: {said}"),
        );
    }
    match seeding::open_gate_value(child, stored, planner.state.now) {
        _ if seeding::is_open(child, stored) => Ok(()),
        Ok(_) | Err(GateError::Unfinished | GateError::Late) => pending(),
        Err(why) => blocked(PreviewReason::SeedInitializing, format!("No member starts, as the seed {why}")),
    }
}

/// Gives the preview the reason and the message of one of its fleet's conditions.
fn repeat_condition<T>(phase: PreviewPhase, condition: &Condition) -> Flow<T> {
    Err(Stop::Report(PhaseReport { phase, reason: condition.reason.clone(), message: condition.message.clone() }))
}
