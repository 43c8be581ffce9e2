//! Keeps the rollout's schedule current, hands out its slots, and wakes the fleets whose turn has come.
//!
//! All that it holds can be read again from the fleets' statuses.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use celld_api::{
    CelldFleet,
    fleet::{RolloutState, RolloutStatus},
};
use celld_decide::rollout::{self, Deciders, Entry, Schedule, Turn};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::{
    Operator,
    policies::{InForce, Needed},
};

pub struct Coordinator {
    state: Mutex<State>,
    changed: Notify,
    needed: watch::Sender<Needed>,
}

#[derive(Default)]
struct State {
    /// How each fleet's last pass ended, by its UID.
    passes: HashMap<String, Pass>,
    /// The fleets that a slot is kept for, each with the configuration that it is for.
    slots: HashMap<String, String>,
    /// With the configuration that it was made under.
    schedule: Option<(String, Schedule)>,
}

#[derive(PartialEq)]
struct Pass {
    turn: Turn,
    state: RolloutState,
    wants_slot: bool,
    /// The earlier configuration that still serves the fleet.
    served_by: Option<String>,
}

fn wants_slot(status: &RolloutStatus) -> bool {
    status.state == RolloutState::Waiting && !status.record.pending.is_empty()
}

impl Coordinator {
    /// `needed` is told when no fleet needs an earlier configuration any more.
    pub fn new(needed: watch::Sender<Needed>) -> Self {
        Self { state: Mutex::default(), changed: Notify::new(), needed }
    }

    pub async fn run(operator: Arc<Operator>) {
        loop {
            operator.coordinator.changed.notified().await;
            operator.coordinator.revise(&operator, &mut operator.coordinator.state.lock());
        }
    }

    pub fn turn(&self, operator: &Operator, in_force: &InForce, fleet: &CelldFleet) -> Turn {
        let mut state = self.state.lock();
        if state.schedule.as_ref().is_none_or(|(id, _)| *id != in_force.id) {
            self.revise(operator, &mut state);
        }
        let (has_slot, unmade) = (state.slots.get(fleet.uid()) == Some(&in_force.id), Schedule::default());
        let schedule = state.schedule.as_ref().map_or(&unmade, |(_, schedule)| schedule);
        schedule.turn(&in_force.catalog.config.rollout, &in_force.id, fleet, has_slot)
    }

    /// Takes the end of a pass, once its status is stored.
    pub fn report(&self, uid: &str, in_force: &InForce, turn: &Turn, status: &RolloutStatus) {
        let served_by = if let Deciders::Earlier(index) = turn.deciders { in_force.earlier.get(index) } else { None };
        let pass = Pass {
            turn: turn.clone(),
            state: status.state,
            wants_slot: wants_slot(status),
            served_by: served_by.map(|(id, _)| id.clone()),
        };
        let mut state = self.state.lock();
        // A slot that the fleet has taken now counts through its state, and one that it has passed up is free.
        let is_spent =
            state.slots.get(uid).is_some_and(|id| turn.has_slot || !pass.wants_slot || *id != turn.configuration);
        if is_spent {
            state.slots.remove(uid);
        }
        if is_spent || state.passes.get(uid) != Some(&pass) {
            state.passes.insert(uid.to_owned(), pass);
            self.changed.notify_one();
        }
    }

    pub fn forget(&self, uid: &str) {
        let mut state = self.state.lock();
        state.passes.remove(uid);
        state.slots.remove(uid);
        self.changed.notify_one();
    }

    fn revise(&self, operator: &Operator, state: &mut State) {
        let in_force = operator.in_force.borrow().clone();
        let rules = &in_force.catalog.config.rollout;
        let version = rollout::operator_digest(&in_force.catalog.select("", None), &operator.options);
        let mut fleets = operator.caches.all_fleets();
        fleets.retain(|fleet| fleet.metadata.deletion_timestamp.is_none());
        let entries = fleets.iter().map(|fleet| {
            let has_slot = state.slots.contains_key(fleet.uid());
            let stored = fleet.status.as_ref().and_then(|status| status.rollout.as_ref());
            let (state, is_seen, wants_slot) = match (state.passes.get(fleet.uid()), stored) {
                (Some(pass), _) => (pass.state, pass.turn.configuration == in_force.id, pass.wants_slot),
                (None, Some(stored)) => {
                    let is_seen =
                        stored.configuration.as_ref() == Some(&in_force.id) && stored.record.operator == version;
                    (stored.state, is_seen, wants_slot(stored))
                }
                (None, None) => (RolloutState::Current, false, false),
            };
            Entry { fleet, state, is_seen, wants_slot, has_slot }
        });
        let schedule = Schedule::of(rules, &entries.collect::<Vec<_>>());

        for uid in &schedule.grants {
            state.slots.insert(uid.clone(), in_force.id.clone());
            operator.bells.ring(uid);
        }
        let passes = || fleets.iter().map(|fleet| (fleet, state.passes.get(fleet.uid())));
        for (fleet, pass) in passes() {
            if pass.is_some_and(|pass| {
                pass.state != RolloutState::Current && pass.turn.closed != schedule.closed(rules, fleet)
            }) {
                operator.bells.ring(fleet.uid());
            }
        }
        let seen: Option<Vec<_>> =
            passes().map(|(_, pass)| pass.filter(|pass| pass.turn.configuration == in_force.id)).collect();
        let earlier: Option<BTreeSet<_>> =
            seen.map(|passes| passes.iter().filter_map(|pass| pass.served_by.clone()).collect());
        if let Some(earlier) = earlier.filter(|earlier| earlier.len() < in_force.earlier.len()) {
            let needed = Needed { under: in_force.id.clone(), earlier };
            self.needed.send_if_modified(|old| std::mem::replace(old, needed) != *old);
        }
        operator.metrics.process.lock().is_halted = schedule.halted_by.is_some();
        state.schedule = Some((in_force.id.clone(), schedule));
    }
}
