//! Calls a healing plugin, and has the guard check its verdict.

use celld_api::CelldFleet;
use celld_catalog::Policy;
use celld_model::{FleetState, HealingAnnotation, Options, PolicyError, facts::Child};
use celld_sandbox::{
    Role,
    healing::{Decision, Input},
};
use jiff::Timestamp;

use super::input::facts;
use crate::{
    call::{call, fleet_json, refusal},
    record::Recorder,
    results::PolicyResults,
};

/// Builds the healing input from a fleet's state, and passes it to [`call_healing`]. This blocks.
pub fn evaluate(
    policy: &Policy,
    state: &FleetState,
    results: &PolicyResults,
    workload: &Child,
    options: &Options,
    recorder: &mut Recorder,
) -> Result<Decision, PolicyError> {
    let restarted_at = HealingAnnotation::of(workload).restarted_at.map(Timestamp::as_millisecond);
    call_healing(policy, &state.observed.fleet, facts(state, results, workload, options), restarted_at, recorder)
}

/// Calls a healing plugin, and has the guard check its verdict against the facts that the plugin was given.
/// `restarted_at` is when a healthy member was last restarted. This blocks.
pub fn call_healing(
    policy: &Policy,
    fleet: &CelldFleet,
    facts: Input,
    restarted_at: Option<i64>,
    recorder: &mut Recorder,
) -> Result<Decision, PolicyError> {
    let input = Input { settings: policy.settings.clone(), fleet: fleet_json(fleet), ..facts };
    let decision = call(policy, &input, recorder)?;
    celld_guard::check_reason_and_state(&decision.reason, None)
        .and_then(|()| celld_guard::check_repair(fleet, &input, decision.verdict, restarted_at))
        .map_err(|violation| refusal(policy, Role::Healing, violation, recorder))?;
    Ok(Decision { message: celld_text::clean(&decision.message, celld_text::MESSAGE_BYTES), ..decision })
}
