//! Keeps the rollout's schedule current, assigns its slots, and triggers the fleets whose rollout permit has changed.
//!
//! All of the coordinator's state can be rebuilt from the fleets' statuses.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use celld_api::{
    CelldFleet,
    fleet::{RolloutState, RolloutStatus},
};
use celld_catalog::{
    UnchangedFleets,
    config::{Namespaces, Rollout, Subject},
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

/// Computing the schedule reads every fleet, and after a new configuration every fleet triggers it.
const MIN_SCHEDULE_INTERVAL: Duration = Duration::from_millis(50);

pub struct Coordinator {
    options: Options,
    active_config: watch::Receiver<Arc<ActiveConfig>>,
    caches: Arc<Caches>,
    triggers: Arc<Triggers<FleetKey>>,
    metrics: Metrics,
    state: Mutex<State>,
    changed: Notify,
    earlier_in_use: watch::Sender<EarlierInUse>,
    unchanged_fleets: watch::Sender<Option<UnchangedFleets>>,
}

#[derive(Default)]
struct State {
    /// The result of each fleet's last reconcile, by the fleet's UID.
    last_reconciles: HashMap<String, LastReconcile>,
    /// Maps the UID of each fleet that has been assigned a slot to the fingerprint of the slot's configuration.
    slots: HashMap<String, String>,
    /// Maps the UID of each fleet that has moved into a skipped wave to the fingerprint of the configuration, and the
    /// index of that wave.
    moved_fleets: HashMap<String, (String, usize)>,
    /// The schedule, with the fingerprint of the configuration that it was computed for.
    schedule: Option<(String, Schedule)>,
}

#[derive(PartialEq)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent facts")]
struct LastReconcile {
    permit: RolloutPermit,
    state: RolloutState,
    wants_slot: bool,
    is_revert: bool,
    began_with_revert: bool,
    /// A pause or a stop changes what a stalled fleet means for the others, so it must lead to a new schedule.
    is_paused_or_stopped: bool,
    /// The fingerprint of the earlier configuration that still serves the fleet, if one does.
    served_by: Option<String>,
}

fn wants_slot(status: &RolloutStatus) -> bool {
    status.state == RolloutState::Waiting && !status.record.pending.is_empty()
}

impl State {
    /// Returns the index of the skipped wave that the fleet has moved into under this configuration.
    fn moved_to_wave(&self, configuration: &str, fleet: &CelldFleet) -> Option<usize> {
        self.moved_fleets.get(fleet.uid()).filter(|(id, _)| id == configuration).map(|(_, wave)| *wave)
    }

    fn wave_of(&self, active_config: &ActiveConfig, namespaces: &Namespaces, fleet: &CelldFleet) -> usize {
        let own_wave = || active_config.catalog.config.rollout.wave_of(namespaces.subject(&fleet.metadata));
        self.moved_to_wave(&active_config.id, fleet).unwrap_or_else(own_wave)
    }

    /// Restores a move into a skipped wave that an earlier process made, from a status that is for the active configuration.
    fn restore_moved_fleet(&mut self, rules: &Rollout, configuration: &str, uid: &str, stored: &RolloutStatus) {
        let wave = rules.waves.iter().position(|wave| Some(&wave.name) == stored.wave.as_ref());
        if stored.record.moved_to_earlier_wave
            && let Some(wave) = wave
        {
            self.moved_fleets.insert(uid.to_owned(), (configuration.to_owned(), wave));
        }
    }
}

impl Coordinator {
    /// Creates the coordinator, which sends to `earlier_in_use` when an earlier configuration no longer serves any
    /// fleet, and to `unchanged_fleets` when a fleet needs no write for the active configuration.
    pub fn new(
        options: Options,
        active_config: watch::Receiver<Arc<ActiveConfig>>,
        caches: Arc<Caches>,
        triggers: Arc<Triggers<FleetKey>>,
        metrics: Metrics,
        earlier_in_use: watch::Sender<EarlierInUse>,
        unchanged_fleets: watch::Sender<Option<UnchangedFleets>>,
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
            unchanged_fleets,
        }
    }

    pub async fn run(self: Arc<Self>) {
        loop {
            self.changed.notified().await;
            self.update_schedule(&mut self.state.lock());
            tokio::time::sleep(MIN_SCHEDULE_INTERVAL).await;
        }
    }

    pub fn permit(&self, active_config: &ActiveConfig, fleet: &CelldFleet) -> RolloutPermit {
        let mut state = self.state.lock();
        if state.schedule.as_ref().is_none_or(|(id, _)| *id != active_config.id) {
            self.update_schedule(&mut state);
        }
        let wave = state.wave_of(active_config, &self.caches.namespace_labels.snapshot(), fleet);
        let empty = Schedule::default();
        let schedule = state.schedule.as_ref().map_or(&empty, |(_, schedule)| schedule);
        RolloutPermit {
            is_slot_reserved: state.slots.get(fleet.uid()) == Some(&active_config.id),
            moved_to_earlier_wave: state.moved_to_wave(&active_config.id, fleet).is_some(),
            ..schedule.permit(&active_config.catalog.config.rollout, &active_config.id, fleet, wave)
        }
    }

    /// Records the result of a reconcile. Call this once the fleet's status is stored.
    pub fn report(
        &self,
        fleet: &CelldFleet,
        active_config: &ActiveConfig,
        permit: &RolloutPermit,
        status: &RolloutStatus,
    ) {
        let stored = fleet.status.as_ref().and_then(|status| status.rollout.as_ref());
        let is_stored = stored.is_some_and(|stored| stored.is_for_configuration(&active_config.id));
        if !is_stored && status.is_for_configuration(&active_config.id) {
            self.add_unchanged_fleet(&active_config.id, fleet);
        }
        let uid = fleet.uid();
        let served_by = if let PolicySource::Earlier(index) = permit.policy_source {
            active_config.earlier.get(index)
        } else {
            None
        };
        let last = LastReconcile {
            permit: permit.clone(),
            state: status.state,
            wants_slot: wants_slot(status),
            is_revert: status.record.reverts,
            began_with_revert: status.record.began_with_revert,
            is_paused_or_stopped: fleet.is_paused() || fleet.is_stopped(),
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

    /// Records that a fleet has been reconciled under a configuration that its stored status does not name.
    fn add_unchanged_fleet(&self, configuration: &str, fleet: &CelldFleet) {
        self.unchanged_fleets.send_if_modified(|unchanged| {
            // A slow reconcile under an earlier configuration must not replace the list.
            let is_active = self.active_config.borrow().id == configuration;
            is_active && unchanged.get_or_insert_default().add(configuration, fleet)
        });
    }

    pub fn forget(&self, uid: &str) {
        let mut state = self.state.lock();
        state.last_reconciles.remove(uid);
        state.slots.remove(uid);
        state.moved_fleets.remove(uid);
        self.changed.notify_one();
    }

    fn update_schedule(&self, state: &mut State) {
        let active_config = self.active_config.borrow().clone();
        let rules = &active_config.catalog.config.rollout;
        // The digest reads only the built-in renderer, which is the same for every fleet, so any namespace will do.
        let this_operator = operator_digest(&active_config.catalog.select(Subject::default()), &self.options);
        let namespaces = self.caches.namespace_labels.snapshot();
        let mut fleets = self.caches.all_fleets();
        fleets
            .retain(|fleet| fleet.metadata.deletion_timestamp.is_none() && self.options.other_release(fleet).is_none());
        state.moved_fleets.retain(|_, (id, _)| *id == active_config.id);

        let mut entries = Vec::new();
        for fleet in &fleets {
            let mut entry = Entry {
                fleet,
                wave: 0,
                state: RolloutState::Current,
                is_reconciled: false,
                wants_slot: false,
                is_revert: false,
                began_with_revert: false,
                is_slot_reserved: state.slots.contains_key(fleet.uid()),
            };
            if let Some(last) = state.last_reconciles.get(fleet.uid()) {
                entry.state = last.state;
                entry.is_reconciled = last.permit.configuration == active_config.id;
                entry.wants_slot = last.wants_slot;
                entry.is_revert = last.is_revert;
                entry.began_with_revert = last.began_with_revert;
            } else if let Some(stored) = fleet.status.as_ref().and_then(|status| status.rollout.as_ref()) {
                entry.state = stored.state;
                entry.is_reconciled =
                    stored.is_for_configuration(&active_config.id) && stored.record.operator == this_operator;
                entry.wants_slot = wants_slot(stored);
                entry.is_revert = stored.record.reverts;
                entry.began_with_revert = stored.record.began_with_revert;
                if entry.is_reconciled {
                    state.restore_moved_fleet(rules, &active_config.id, fleet.uid(), stored);
                }
            }
            entry.wave = state.wave_of(&active_config, &namespaces, fleet);
            entries.push(entry);
        }
        let schedule = Schedule::of(rules, entries);

        for uid in &schedule.newly_moved {
            state.moved_fleets.insert(uid.clone(), (active_config.id.clone(), schedule.open_wave));
        }
        for uid in &schedule.new_slots {
            state.slots.insert(uid.clone(), active_config.id.clone());
            self.triggers.notify(uid);
        }
        let last_reconciles = || fleets.iter().map(|fleet| (fleet, state.last_reconciles.get(fleet.uid())));
        for (fleet, last) in last_reconciles() {
            let Some(last) = last.filter(|last| last.state != RolloutState::Current) else { continue };
            let wave = state.wave_of(&active_config, &namespaces, fleet);
            let has_changed = |is_revert| {
                last.permit.obstacle(is_revert) != schedule.obstacle(rules, fleet, wave, is_revert).as_ref()
            };
            if has_changed(false) || has_changed(true) {
                self.triggers.notify(fleet.uid());
            }
        }
        self.release_earlier_configurations(&active_config, last_reconciles().map(|(_, last)| last));
        self.metrics.process.lock().is_halted = schedule.halted_by.is_some();
        state.schedule = Some((active_config.id.clone(), schedule));
    }

    /// Says which earlier configurations still serve a fleet, once that is fewer than are loaded.
    fn release_earlier_configurations<'a>(
        &self,
        active_config: &ActiveConfig,
        last_reconciles: impl Iterator<Item = Option<&'a LastReconcile>>,
    ) {
        // This is `None` until every fleet has been reconciled under the active configuration.
        let all_reconciled: Option<Vec<_>> =
            last_reconciles.map(|last| last.filter(|last| last.permit.configuration == active_config.id)).collect();
        let earlier: Option<BTreeSet<_>> = all_reconciled
            .map(|last_reconciles| last_reconciles.iter().filter_map(|last| last.served_by.clone()).collect());
        if let Some(earlier) = earlier.filter(|earlier| earlier.len() < active_config.earlier.len()) {
            let earlier_in_use = EarlierInUse { active_id: active_config.id.clone(), earlier };
            self.earlier_in_use.send_if_modified(|old| std::mem::replace(old, earlier_in_use) != *old);
        }
    }
}
