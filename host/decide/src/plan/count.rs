//! Chooses the count to move toward, and keeps the record of who chose it.

use celld_api::names::{CAPACITY_STATE, CURRENT_OPERATION};
use jiff::SignedDuration;

use super::{Flow, Pass, act, children, scale, stop};
use crate::{
    Action, Event, Subject,
    capacity::{Control, Course, Record, Stored},
    facts::Child,
    outcome::Reason,
};

/// The least time between two saves that a plugin asks for.
const SAVE_GAP: SignedDuration = SignedDuration::from_mins(1);

pub fn step(pass: Pass<'_>, workload: &Child) -> Flow {
    let (snapshot, applied) = (pass.snapshot, workload.replicas());
    let Course { control, record } = Course::of(snapshot, applied);
    let memory = &snapshot.capacity;
    let answer = memory.answer(applied).filter(|_| control == Control::Policy);
    let target = match control {
        Control::Spec if pass.is_asleep() => 0,
        Control::Spec => pass.fleet.spec.replicas,
        Control::Manual(target) => target,
        Control::Policy => answer.filter(|_| memory.is_fresh).and_then(|answer| answer.ruling.next).unwrap_or(applied),
    };
    store(pass, record.as_ref(), false)?;

    let Some(count) = scale::next_count(pass, workload, target)? else {
        let is_save_due = memory.wants_save && memory.saved_at.is_none_or(|at| snapshot.now >= at + SAVE_GAP);
        store(pass, record.as_ref(), is_save_due)?;
        let doubt =
            answer.filter(|answer| answer.ruling.is_uncertain).and_then(|answer| answer.status.message.as_ref());
        return doubt.map_or(Ok(()), |message| stop(Reason::CapacityUncertain, message));
    };
    if let Some(record) = record.filter(|_| control != Control::Spec) {
        let is_manual = control != Control::Policy;
        store(pass, Some(&record.stepping(snapshot.now, applied, count, is_manual)), !is_manual)?;
        // A person's count does not wait for the record. A policy's does, or it could outrun its cooldown.
        if let Some(refusal) = snapshot.refusals.get(&Subject::History).filter(|_| !is_manual) {
            return stop(
                Reason::InfrastructureBlocked,
                format!("The count holds, as the API server refused the capacity history: {refusal}"),
            );
        }
    }
    let mut object = Box::new(workload.clone());
    object.spec.edit(|spec| spec["replicas"] = count.into());
    act(Action::Scale { workload: object, desired: children::in_sync(pass, workload) })
}

/// Writes the record, and the plugin's state if asked, unless they are stored already.
fn store(pass: Pass<'_>, record: Option<&Record>, with_state: bool) -> Flow {
    let snapshot = pass.snapshot;
    let stored = Stored::of(snapshot);
    let mut changes = Vec::new();
    if stored.needs_rewrite || stored.record.as_ref() != record {
        changes.push((CURRENT_OPERATION, record.map(|record| record.encode(pass.fleet.uid()))));
    }
    let stored_state =
        snapshot.own_reservation().and_then(|stored| crate::reservation::annotation(stored, CAPACITY_STATE));
    let state = with_state.then(|| snapshot.capacity.annotation()).flatten();
    changes.extend(state.filter(|state| stored_state != Some(state)).map(|state| (CAPACITY_STATE, Some(state))));
    if changes.is_empty() || snapshot.refusals.contains_key(&Subject::History) {
        return Ok(());
    }
    let event = stored.abandoned.map(|kind| Event {
        is_warning: false,
        reason: "OperationSuperseded".to_owned(),
        note: format!(
            "Dropped the record of a {} operation that an earlier operator left",
            celld_sandbox::text::clean(&kind, 64)
        ),
    });
    act(Action::Noted { action: Box::new(Action::Remember(changes)), event, repair: None })
}
