//! Chooses the count to move toward, and keeps the record of who chose it.

use celld_api::{
    fleet::{EventReason, FleetReason},
    names::{CAPACITY_STATE, CURRENT_OPERATION},
};
use celld_events::Event;
use celld_model::{Action, Target, act, facts::Child};
use celld_policy::capacity::{CapacityHistory, ReplicaControl, ReplicaSource, StoredHistory};
use jiff::SignedDuration;

use super::{children, scale};
use crate::{
    planner::{Flow, Planner, stop},
    reservation,
};

/// The least time between two saves that a plugin asks for.
const SAVE_GAP: SignedDuration = SignedDuration::from_mins(1);

pub fn step(planner: Planner<'_>, workload: &Child) -> Flow {
    let Planner { state, observed, .. } = planner;
    let applied = workload.replicas();
    let ReplicaControl { source, history } = ReplicaControl::of(observed, applied);
    let memory = &state.memory.capacity;
    let answer = memory.answer(applied).filter(|_| source == ReplicaSource::Policy);
    let target = match source {
        ReplicaSource::Spec if planner.is_asleep() => 0,
        ReplicaSource::Spec => planner.fleet.spec.replicas,
        ReplicaSource::Manual(target) => target,
        ReplicaSource::Policy => {
            answer.filter(|_| memory.is_fresh).and_then(|answer| answer.decision.next).unwrap_or(applied)
        }
    };
    store(planner, history.as_ref(), false)?;

    let Some(count) = scale::next_count(planner, workload, target)? else {
        let is_save_due = memory.wants_save && memory.saved_at.is_none_or(|at| observed.now >= at + SAVE_GAP);
        store(planner, history.as_ref(), is_save_due)?;
        let doubt =
            answer.filter(|answer| answer.decision.is_uncertain).and_then(|answer| answer.status.message.as_ref());
        return doubt.map_or(Ok(()), |message| stop(FleetReason::CapacityUncertain, message));
    };
    if let Some(history) = history.filter(|_| source != ReplicaSource::Spec) {
        let is_manual = source != ReplicaSource::Policy;
        store(planner, Some(&history.stepping(observed.now, applied, count, is_manual)), !is_manual)?;
        // A person's count does not wait for the record. A policy's does, or it could outrun its cooldown.
        if let Some(refusal) = state.scratch.refusals.get(&Target::History).filter(|_| !is_manual) {
            return stop(
                FleetReason::InfrastructureBlocked,
                format!("The count holds, as the API server refused the capacity history: {refusal}"),
            );
        }
    }
    let mut object = Box::new(workload.clone());
    object.spec.edit(|spec| spec["replicas"] = count.into());
    act(Action::Scale { workload: object, desired: children::in_sync(planner, workload) })
}

/// Writes the record, and the plugin's state if asked, unless they are stored already.
fn store(planner: Planner<'_>, history: Option<&CapacityHistory>, with_state: bool) -> Flow {
    let Planner { state, observed, .. } = planner;
    let stored = StoredHistory::of(observed);
    let mut changes = Vec::new();
    if stored.needs_rewrite || stored.history.as_ref() != history {
        changes.push((CURRENT_OPERATION, history.map(|history| history.encode(planner.fleet.uid()))));
    }
    let stored_state = observed.own_reservation().and_then(|stored| reservation::annotation(stored, CAPACITY_STATE));
    let new_state = with_state.then(|| state.memory.capacity.annotation()).flatten();
    changes.extend(new_state.filter(|state| stored_state != Some(state)).map(|state| (CAPACITY_STATE, Some(state))));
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
    act(Action::WithEvent { action: Box::new(Action::SaveCapacityHistory(changes)), event, repair: None })
}
