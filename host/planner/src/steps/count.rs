//! Chooses the count to move toward, and keeps the capacity history, which records who chose it.

use celld_api::{
    fleet::{EventReason, FleetReason},
    names::{CAPACITY_STATE, CURRENT_OPERATION},
};
use celld_events::Event;
use celld_model::{Action, CapacityResult, Target, act, facts::Child};
use celld_policy::capacity::{CapacityHistory, ReplicaControl, ReplicaSource, StoredHistory};
use celld_sandbox::Role;
use jiff::SignedDuration;

use super::{full_stop, scale};
use crate::{
    planner::{Flow, Planner, stop},
    reservation,
};

/// The capacity plugin can have its state saved at most this often.
const SAVE_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

pub fn step(planner: Planner<'_>, workload: &Child) -> Flow {
    let Planner { state, observed, .. } = planner;
    if observed.is_in_full_stop() {
        return full_stop::start_unless_stopped(planner, workload);
    }
    let applied = workload.replicas();
    let ReplicaControl { source, history } = ReplicaControl::of(observed, applied);
    let memory = &state.memory.capacity;
    let answer = if source == ReplicaSource::Policy { memory.answer(applied) } else { None };
    let target = match source {
        ReplicaSource::Spec if planner.is_asleep() => 0,
        ReplicaSource::Spec => planner.fleet.spec.replicas,
        ReplicaSource::Manual(target) => target,
        ReplicaSource::Policy if memory.is_fresh => answer.and_then(|answer| answer.decision.next).unwrap_or(applied),
        ReplicaSource::Policy => applied,
    };
    save_history(planner, history.as_ref(), false)?;

    let Some(count) = scale::next_count(planner, workload, target)? else {
        let is_save_due = memory.wants_save && memory.saved_at.is_none_or(|at| observed.now >= at + SAVE_INTERVAL);
        save_history(planner, history.as_ref(), is_save_due)?;
        if let Some(answer) = answer
            && answer.decision.is_uncertain
            && let Some(message) = &answer.status.message
        {
            return stop(FleetReason::CapacityUncertain, message);
        }
        return Ok(());
    };
    if source != ReplicaSource::Spec
        && let Some(history) = history
    {
        let is_manual = source != ReplicaSource::Policy;
        save_history(planner, Some(&history.with_step(observed.now, applied, count, is_manual)), !is_manual)?;
        // A manual count does not wait for the history to be stored. A plugin's count does, or the plugin could scale
        // again within its cooldown.
        if !is_manual && let Some(refusal) = state.scratch.refusals.get(&Target::History) {
            return stop(
                FleetReason::InfrastructureBlocked,
                format!("The count stays the same, because the API server refused the capacity history: {refusal}"),
            );
        }
    }
    let cause = match answer {
        Some(answer) => plugin_cause(planner, answer),
        None if target == 0 => "the preview is idle".to_owned(),
        None => format!("spec.replicas is {target}"),
    };
    scale::write(planner, workload.clone(), count, &cause)
}

/// Names the capacity plugin that asked for a change of count, and quotes its reason.
fn plugin_cause(planner: Planner<'_>, answer: &CapacityResult) -> String {
    let plugin = planner.results.policies.iter().find(|policy| policy.role == Role::Capacity.to_string());
    let name = plugin.map_or("", |plugin| &plugin.name);
    let explanation = [&answer.status.reason, &answer.status.message].into_iter().flatten();
    let explanation: Vec<_> = explanation.map(String::as_str).filter(|text| !text.is_empty()).collect();
    format!("the capacity plugin {name} asked for it: {}", explanation.join(": "))
}

/// Writes the capacity history, and the plugin's state if `with_state` is true, unless they are stored already.
fn save_history(planner: Planner<'_>, history: Option<&CapacityHistory>, with_state: bool) -> Flow {
    let Planner { state, observed, .. } = planner;
    let stored = StoredHistory::of(observed);
    let mut changes = Vec::new();
    if stored.needs_rewrite || stored.history.as_ref() != history {
        changes.push((CURRENT_OPERATION, history.map(|history| history.encode(planner.fleet.uid()))));
    }
    let stored_state = observed.own_reservation().and_then(|stored| reservation::annotation(stored, CAPACITY_STATE));
    if with_state
        && let Some(new_state) = state.memory.capacity.annotation()
        && stored_state != Some(new_state.as_str())
    {
        changes.push((CAPACITY_STATE, Some(new_state)));
    }
    if changes.is_empty() || state.scratch.refusals.contains_key(&Target::History) {
        return Ok(());
    }
    let event = stored.abandoned.map(|kind| {
        let kind = celld_text::clean(&kind, 64);
        Event::normal(
            EventReason::OperationSuperseded,
            &format!("Dropped the record of a {kind} operation that an earlier operator left"),
        )
    });
    act(Action::WithMessages { action: Box::new(Action::SaveCapacityHistory(changes)), event, repair: None })
}
