//! Calls a capacity plugin once, and has the guard check its answer. The operator and the simulator both use this.

use celld_api::{CelldFleet, fleet::CapacityStatus};
use celld_catalog::Policy;
use celld_model::{CapacityResult, PolicyError};
use celld_sandbox::{
    Role,
    capacity::{Action, Input, Sample, Signal, State},
};
use jiff::{SignedDuration, Timestamp};

use crate::{
    call::{call, fleet_json, refusal, wake_time},
    record::{Guarded, Recorder},
};

/// All that a capacity decision depends on.
pub struct CapacityRequest<'a> {
    /// The fleet, which has `spec.capacity`.
    pub fleet: &'a CelldFleet,
    /// When the samples were complete.
    pub now: Timestamp,
    /// The workload's replica count.
    pub applied: i32,
    /// One sample for each Pod.
    pub samples: Vec<Sample>,
    /// The plugin's signals.
    pub signals: Vec<Signal>,
    /// The state that the plugin last returned.
    pub state: Option<State>,
    /// The latest change of count.
    pub last_action: Option<Action>,
    /// True if something else has controlled the count since the plugin returned its state.
    pub interrupted: bool,
    /// True if Automatic mode may remove members.
    pub scale_in: bool,
    /// Further facts, as a JSON object.
    pub extra: String,
}

impl CapacityRequest<'_> {
    pub(super) fn next_sample(&self) -> Timestamp {
        let seconds = self.fleet.spec.capacity.as_ref().map_or(0, |policy| policy.sample_interval_seconds);
        self.now + SignedDuration::from_secs(seconds.max(5).into())
    }
}

/// Calls a capacity plugin, and has the guard limit its verdict. This blocks.
pub fn call_capacity(
    policy: &Policy,
    request: CapacityRequest<'_>,
    recorder: &mut Recorder,
) -> Result<CapacityResult, PolicyError> {
    let next_sample = request.next_sample();
    let CapacityRequest { fleet, now, applied, samples, signals, state, last_action, interrupted, scale_in, extra } =
        request;
    let parameters = fleet.spec.capacity.as_ref().ok_or_else(|| PolicyError::Unavailable {
        plugin: policy.name.clone(),
        reason: "the fleet has no spec.capacity; add one".to_owned(),
    })?;
    let input = Input {
        settings: policy.settings.clone(),
        fleet: fleet_json(fleet),
        now: now.as_millisecond(),
        applied: applied.unsigned_abs(),
        samples,
        signals,
        state,
        last_action,
        interrupted,
        extra,
    };
    let decision = call(policy, &input, recorder)?;
    celld_guard::check_reason_and_state(&decision.reason, decision.state.as_ref().map(|state| state.data.as_str()))
        .map_err(|violation| refusal(policy, Role::Capacity, violation, recorder))?;

    let since_action = last_action.map(|action| input.now - action.at);
    let ready = input.samples.iter().filter(|sample| sample.ready && sample.controlled).count();
    let members = celld_guard::Members { applied, ready: ready.try_into().unwrap_or(i32::MAX) };
    let count_decision = celld_guard::limit_count(parameters, decision.verdict, members, since_action, scale_in);
    recorder.record_guard(Role::Capacity, &policy.name, Guarded { refused: None, notes: count_decision.notes.clone() });
    let plugin_message =
        Some(celld_text::clean(&decision.message, celld_text::MESSAGE_BYTES)).filter(|message| !message.is_empty());
    let count = |pick: fn(&celld_sandbox::capacity::Coverage) -> u32| {
        decision.coverage.as_ref().map_or(0, |coverage| pick(coverage).min(1000).cast_signed())
    };
    let status = CapacityStatus {
        mode: Some(parameters.mode.as_str().to_owned()),
        message: Some(
            plugin_message.into_iter().chain(count_decision.notes.iter().cloned()).collect::<Vec<_>>().join("; "),
        ),
        desired_replicas: count_decision.recommended,
        useful_replicas: count(|coverage| coverage.useful),
        pending_replicas: count(|coverage| coverage.pending),
        covered_replicas: count(|coverage| coverage.covered),
        reason: Some(decision.reason),
    };
    let ask_again_at = decision.wake_at.map_or(next_sample, |at| wake_time(now, at).min(next_sample));
    Ok(CapacityResult {
        applied,
        verdict: decision.verdict,
        decision: count_decision,
        status,
        state: decision.state,
        save: decision.save,
        ask_again_at,
    })
}
