//! Measures what alerts and the dashboard need to know about a fleet, beyond its status.

use celld_api::names::{AT_MAXIMUM, CURRENT_OPERATION};
use celld_model::{FleetState, Options, samples::MemberState};
use celld_policy::{PolicyResults, healing};
use celld_sandbox::{capacity, healing::Verdict};
use jiff::Timestamp;

use super::application;
use crate::reservation;

/// The values for a fleet's metrics, as measured at the end of a reconcile.
#[derive(Clone, Debug, Default)]
pub struct FleetGauges {
    /// The size of the fleet's stored capacity history.
    pub operation_bytes: usize,
    /// A member that is down loses its disk at this time, unless it recovers.
    pub replacement_due: Option<Timestamp>,
    /// The name of the member that loses its disk at `replacement_due`.
    pub replaced_member: Option<String>,
    /// While a change of template is unfinished, this is when a member last turned Ready, was created or was due to
    /// stop.
    pub roll_progressed_at: Option<Timestamp>,
    /// True if the fleet has `maxReplicas` members and the capacity plugin wants more.
    pub is_saturated: bool,
    /// True if every member is stopped, and the fleet's owner wants them to run.
    pub is_waiting_to_start: bool,
    /// The load of the members, or `None` if none has reported its load lately.
    pub load: Option<FleetLoad>,
}

/// The figures from `/state`, added up over the members that have answered.
#[derive(Clone, Debug, Default)]
pub struct FleetLoad {
    /// The number of members that the other figures cover.
    pub members: u64,
    /// The number of cells in memory.
    pub resident_cells: u64,
    /// The number of open WebSockets, or `None` if no member reports it.
    pub websockets: Option<u64>,
    /// The number of activations that wait for their turn.
    pub waiting_activations: u64,
    /// The number of activations that wait because a member has no room for another cell.
    pub waiting_for_capacity: u64,
    /// The number of members that are short of memory.
    pub pressured_members: u64,
}

pub fn measure(state: &FleetState, results: &PolicyResults, options: &Options) -> FleetGauges {
    let history =
        state.observed.own_reservation().and_then(|stored| reservation::annotation(stored, CURRENT_OPERATION));
    let is_rolling = state.observed.workload().is_some_and(|workload| {
        let status = &workload.status;
        !workload.is_rolled_out()
            && (status.updated_replicas < status.replicas || status.current_revision != status.update_revision)
    });
    let pod_changes = state
        .observed
        .pods
        .iter()
        .map(|pod| pod.deletion_due.unwrap_or(if pod.ready { pod.ready_changed_at } else { pod.created_at }));
    let (replacement_due, replaced_member) = replacement_due(state, results, options).unzip();
    FleetGauges {
        operation_bytes: history.map_or(0, str::len),
        replacement_due,
        replaced_member,
        roll_progressed_at: if is_rolling { pod_changes.max() } else { None },
        is_saturated: is_saturated(state).unwrap_or_default(),
        is_waiting_to_start: state.observed.is_waiting_to_start(),
        // Without further samples, the last figures would be exported for ever.
        load: if application::next_sampling(state, results).is_some() { load(state) } else { None },
    }
}

/// Adds up the latest samples. Returns `None` if no member has reported its load.
pub fn load(state: &FleetState) -> Option<FleetLoad> {
    let mut load = FleetLoad::default();
    for member in state.memory.samples.as_ref()?.members.iter().filter(|member| member.is_current(&state.observed)) {
        let Ok(MemberState { runtime: Ok(runtime), websockets, .. }) = &member.state else { continue };
        // A member's figures are not trusted, and must not overflow.
        load.members += 1;
        load.resident_cells = load.resident_cells.saturating_add(runtime.resident_cells);
        load.waiting_activations = load.waiting_activations.saturating_add(runtime.activation_waiting);
        load.waiting_for_capacity = load.waiting_for_capacity.saturating_add(runtime.capacity_waiting);
        load.pressured_members += u64::from(runtime.pressured);
        if let Some(count) = websockets {
            load.websockets = Some(load.websockets.unwrap_or(0).saturating_add(*count));
        }
    }
    (load.members > 0).then_some(load)
}

/// Returns the time that the healing plugin waits for, and the member whose disk the guard would let it replace then.
/// Asking the guard makes this correct for any plugin.
fn replacement_due(state: &FleetState, results: &PolicyResults, options: &Options) -> Option<(Timestamp, String)> {
    let Verdict::WaitUntil(due) = results.healing.as_ref()?.verdict else { return None };
    let due = Timestamp::from_millisecond(due).ok()?;
    let mut facts = healing::facts(state, results, state.observed.workload()?, options);
    facts.now = due.as_millisecond();
    let is_allowed =
        |ordinal| celld_guard::check_repair(&state.observed.fleet, &facts, Verdict::ReplaceDisk(ordinal), None).is_ok();
    facts.members.iter().find(|member| is_allowed(member.ordinal)).map(|member| (due, member.name.clone()))
}

fn is_saturated(state: &FleetState) -> Option<bool> {
    let max_replicas = state.observed.fleet.spec.capacity.as_ref()?.max_replicas;
    let applied = state.observed.workload()?.replicas();
    let answer = state.memory.capacity.answer(applied)?;
    let wants_more =
        matches!(answer.verdict, capacity::Verdict::Target(count) if i64::from(count) > i64::from(max_replicas));
    Some(applied >= max_replicas && (wants_more || answer.status.reason.as_deref() == Some(AT_MAXIMUM)))
}
