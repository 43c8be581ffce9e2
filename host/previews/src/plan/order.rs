//! Runs the steps of a preview's reconcile in order.

use celld_api::{
    fleet::ConditionType,
    preview::{PreviewPhase, PreviewReason},
};
use celld_model::{Options, Step, Stop};

use super::{
    action::{Action, Report},
    ending,
    lifetime::Lifetime,
    planner::{Flow, PhaseReport, Planner, blocked},
    sleep, start,
    state::PreviewState,
    status,
    validation::ValidationResults,
};

/// Returns the next action for a preview or, when there is none, the report that ends the reconcile.
pub fn next(state: &PreviewState, results: &ValidationResults, options: &Options) -> Step<Action, Report> {
    let planner = Planner { state, results, options, preview: &state.preview, lifetime: &Lifetime::of(state) };
    if planner.is_deleted() && !planner.has_finalizer() {
        return Step::Gone;
    }
    match plan_preview(planner) {
        Ok(report) => Step::Report(report),
        Err(action) => Step::Act(*action),
    }
}

fn plan_preview(planner: Planner<'_>) -> Result<Report, Box<Action>> {
    let phase = match run_steps(planner) {
        Ok(phase) | Err(Stop::Wait(phase)) => phase,
        Err(Stop::Act(action)) => return Err(action),
    };
    // Clients stop waiting at these phases, and a cache may only be lagging, so a live read confirms the phase first.
    let old = planner.status().and_then(|status| status.condition(ConditionType::Ready));
    let is_final = matches!(phase.phase, PreviewPhase::Blocked | PreviewPhase::Deleting | PreviewPhase::Expired);
    if is_final && !planner.state.is_live && old.is_none_or(|old| old.reason != phase.reason) {
        return Err(Action::ReadLive.into());
    }
    let sleep = sleep::decide(planner, &phase)?;
    status::report(planner, phase, &sleep)
}

fn run_steps(planner: Planner<'_>) -> Flow<PhaseReport> {
    if planner.state.child.is_some() && planner.state.own_child().is_none() && !planner.is_deleted() {
        let name = planner.preview.fleet_name();
        return blocked(
            PreviewReason::OwnershipConflict,
            format!("The fleet {name} is not this preview's; create another preview"),
        );
    }
    if planner.is_deleted() || planner.lifetime.is_over {
        return ending::run(planner);
    }
    start::run(planner)
}
