//! Keeps the rollout's schedule current, assigns its slots, and triggers the fleets whose rollout permit has changed.
//!
//! All of the coordinator's state can be rebuilt from the fleets' statuses.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use celld_api::{
    CelldFleet,
    fleet::{RolloutState, RolloutStatus},
};
use celld_model::{Options, PolicySource, RolloutPermit};
use celld_planner::rollout::{Entry, Schedule};
use celld_policy::operator_digest;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::{
    cache::Caches,
    config::{ActiveConfig, EarlierInUse},
    metrics::Metrics,
    triggers::{FleetKey, Triggers},
};

pub struct Coordinator {
    options: Options,
    active_config: watch::Receiver<Arc<ActiveConfig>>,
    caches: Arc<Caches>,
    triggers: Arc<Triggers<FleetKey>>,
    metrics: Metrics,
    state: Mutex<State>,
    changed: Notify,
    earlier_in_use: watch::Sender<EarlierInUse>,
}

#[derive(Default)]
struct State {
    /// The result of each fleet's last reconcile, by the fleet's UID.
    last_reconciles: HashMap<String, LastReconcile>,
    /// Maps the UID of each fleet that has been assigned a slot to the fingerprint of the slot's configuration.
    slots: HashMap<String, String>,
    /// The schedule, with the fingerprint of the configuration that it was computed for.
    schedule: Option<(String, Schedule)>,
}

#[derive(PartialEq)]
struct LastReconcile {
    permit: RolloutPermit,
    state: RolloutState,
    wants_slot: bool,
    /// The fingerprint of the earlier configuration that still serves the fleet, if one does.
    served_by: Option<String>,
}

fn wants_slot(status: &RolloutStatus) -> bool {
    status.state == RolloutState::Waiting && !status.record.pending.is_empty()
}

impl Coordinator {
    /// Creates the coordinator, which sends to `earlier_in_use` when an earlier configuration no longer serves any
    /// fleet.
    pub fn new(
        options: Options,
        active_config: watch::Receiver<Arc<ActiveConfig>>,
        caches: Arc<Caches>,
        triggers: Arc<Triggers<FleetKey>>,
        metrics: Metrics,
        earlier_in_use: watch::Sender<EarlierInUse>,
    ) -> Self {
        Self {
            options,
            active_config,
            caches,
            triggers,
            metrics,
            state: Mutex::default(),
            changed: Notify::new(),
            earlier_in_use,
        }
    }

    pub async fn run(self: Arc<Self>) {
        loop {
            self.changed.notified().await;
            self.update_schedule(&mut self.state.lock());
        }
    }

    pub fn permit(&self, active_config: &ActiveConfig, fleet: &CelldFleet) -> RolloutPermit {
        let mut state = self.state.lock();
        if state.schedule.as_ref().is_none_or(|(id, _)| *id != active_config.id) {
            self.update_schedule(&mut state);
        }
        let is_slot_reserved = state.slots.get(fleet.uid()) == Some(&active_config.id);
        let empty = Schedule::default();
        let schedule = state.schedule.as_ref().map_or(&empty, |(_, schedule)| schedule);
        schedule.permit(&active_config.catalog.config.rollout, &active_config.id, fleet, is_slot_reserved)
    }

    /// Records the result of a reconcile. Call this once the fleet's status is stored.
    pub fn report(&self, uid: &str, active_config: &ActiveConfig, permit: &RolloutPermit, status: &RolloutStatus) {
        let served_by = if let PolicySource::Earlier(index) = permit.policy_source {
            active_config.earlier.get(index)
        } else {
            None
        };
        let last = LastReconcile {
            permit: permit.clone(),
            state: status.state,
            wants_slot: wants_slot(status),
            served_by: served_by.map(|(id, _)| id.clone()),
        };
        let mut state = self.state.lock();
        // A slot that the fleet has used now counts through the fleet's rollout state. A slot that the fleet did not
        // use is free again.
        let releases_slot = state
            .slots
            .get(uid)
            .is_some_and(|id| permit.is_slot_reserved || !last.wants_slot || *id != permit.configuration);
        if releases_slot {
            state.slots.remove(uid);
        }
        if releases_slot || state.last_reconciles.get(uid) != Some(&last) {
            state.last_reconciles.insert(uid.to_owned(), last);
            self.changed.notify_one();
        }
    }

    pub fn forget(&self, uid: &str) {
        let mut state = self.state.lock();
        state.last_reconciles.remove(uid);
        state.slots.remove(uid);
        self.changed.notify_one();
    }

    fn update_schedule(&self, state: &mut State) {
        let active_config = self.active_config.borrow().clone();
        let rules = &active_config.catalog.config.rollout;
        // The digest reads only the built-in renderer, which is the same for every fleet, so any namespace will do.
        let this_operator = operator_digest(&active_config.catalog.select("", None), &self.options);
        let mut fleets = self.caches.all_fleets();
        fleets.retain(|fleet| fleet.metadata.deletion_timestamp.is_none());
        let entries = fleets.iter().map(|fleet| {
            let is_slot_reserved = state.slots.contains_key(fleet.uid());
            let stored = fleet.status.as_ref().and_then(|status| status.rollout.as_ref());
            let (state, is_reconciled, wants_slot) = match (state.last_reconciles.get(fleet.uid()), stored) {
                (Some(last), _) => (last.state, last.permit.configuration == active_config.id, last.wants_slot),
                (None, Some(stored)) => {
                    let is_reconciled = stored.configuration.as_ref() == Some(&active_config.id)
                        && stored.record.operator == this_operator;
                    (stored.state, is_reconciled, wants_slot(stored))
                }
                (None, None) => (RolloutState::Current, false, false),
            };
            Entry { fleet, state, is_reconciled, wants_slot, is_slot_reserved }
        });
        let schedule = Schedule::of(rules, &entries.collect::<Vec<_>>());

        for uid in &schedule.new_slots {
            state.slots.insert(uid.clone(), active_config.id.clone());
            self.triggers.notify(uid);
        }
        let last_reconciles = || fleets.iter().map(|fleet| (fleet, state.last_reconciles.get(fleet.uid())));
        for (fleet, last) in last_reconciles() {
            if last.is_some_and(|last| {
                last.state != RolloutState::Current && last.permit.waiting_for != schedule.waiting_for(rules, fleet)
            }) {
                self.triggers.notify(fleet.uid());
            }
        }
        // This is `None` until every fleet has been reconciled under the active configuration.
        let all_reconciled: Option<Vec<_>> = last_reconciles()
            .map(|(_, last)| last.filter(|last| last.permit.configuration == active_config.id))
            .collect();
        let earlier: Option<BTreeSet<_>> = all_reconciled
            .map(|last_reconciles| last_reconciles.iter().filter_map(|last| last.served_by.clone()).collect());
        if let Some(earlier) = earlier.filter(|earlier| earlier.len() < active_config.earlier.len()) {
            let earlier_in_use = EarlierInUse { active_id: active_config.id.clone(), earlier };
            self.earlier_in_use.send_if_modified(|old| std::mem::replace(old, earlier_in_use) != *old);
        }
        self.metrics.process.lock().is_halted = schedule.halted_by.is_some();
        state.schedule = Some((active_config.id.clone(), schedule));
    }
}
