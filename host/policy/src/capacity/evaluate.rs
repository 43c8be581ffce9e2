//! Calls the capacity plugin when there is load that it has not seen.

use celld_api::names::CAPACITY_STATE;
use celld_catalog::Policies;
use celld_model::{CapacityMemory, FleetState, Options, SavedState, facts::Child, reservation};
use celld_sandbox::capacity::State;
use serde_json::value::RawValue;

use super::{
    control::{ReplicaControl, ReplicaSource},
    request::{CapacityRequest, call_capacity},
};
use crate::record::Recorder;

/// Calls the capacity plugin, if it controls the count and there are load samples that it has not seen. Returns the
/// updated capacity memory. This blocks.
pub fn evaluate(
    state: &FleetState,
    policies: &Policies,
    options: &Options,
    is_valid: bool,
    recorder: &mut Recorder,
) -> CapacityMemory {
    let samples =
        state.memory.samples.as_ref().filter(|new| new.has_load && Some(new.at) != state.memory.capacity.seen);
    let seen = samples.map(|samples| samples.at).or(state.memory.capacity.seen);
    let mut memory = CapacityMemory { is_fresh: false, seen, ..state.memory.capacity.clone() };
    // A new plugin is called at once, so that a rollout soon knows whether the plugin works.
    if memory.plugin != policies.capacity.identity {
        memory = CapacityMemory { plugin: policies.capacity.identity.clone(), latest: None, due: None, ..memory };
    }
    if state.observed.is_in_full_stop() {
        return CapacityMemory { due: None, latest: None, ..memory };
    }
    let Some(applied) = state.observed.workload().map(Child::replicas) else {
        return CapacityMemory { due: None, ..memory };
    };
    let ReplicaControl { source: ReplicaSource::Policy, history: Some(history) } =
        ReplicaControl::of(&state.observed, applied)
    else {
        return CapacityMemory { due: None, latest: None, ..memory };
    };
    if !is_valid || state.observed.fleet.is_paused() {
        return CapacityMemory { due: None, ..memory };
    }
    memory.due.get_or_insert(state.observed.now);
    let last_action = history.last_action(applied);
    let Some(samples) = samples else { return memory };

    let plugin = &policies.capacity.name;
    let stored =
        || serde_json::from_str(reservation::annotation(state.observed.own_reservation()?, CAPACITY_STATE)?).ok();
    let saved: Option<SavedState> = memory.state.clone().or_else(stored).filter(|state| state.plugin == *plugin);
    let request = CapacityRequest {
        fleet: &state.observed.fleet,
        now: samples.at,
        applied,
        samples: samples.members.iter().map(|member| member.sample(&state.observed)).collect(),
        signals: samples.signals.clone(),
        interrupted: saved.as_ref().is_some_and(|state| state.epoch != history.epoch),
        state: saved.and_then(|state| Some(State { format: state.format?, data: state.data?.get().to_owned() })),
        last_action,
        extra: history.extra(),
        scale_in: policies.automatic_scale_in.unwrap_or(options.automatic_scale_in),
    };
    memory.due = Some(request.next_sample());
    let mut answer = call_capacity(&policies.capacity, request, recorder);
    if let Ok(answer) = &mut answer {
        let (format, data) =
            answer.state.take().map(|state| (state.format, RawValue::from_string(state.data).ok())).unzip();
        memory.state = Some(SavedState { plugin: plugin.clone(), epoch: history.epoch, format, data: data.flatten() });
        memory.wants_save |= answer.save;
        memory.due = Some(answer.ask_again_at);
    }
    CapacityMemory { latest: Some(answer), is_fresh: true, ..memory }
}
