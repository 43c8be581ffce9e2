//! Decides which fleets may begin a change, given the rollout states of all fleets.

use std::collections::BTreeSet;

use celld_api::{CelldFleet, fleet::RolloutState};
use celld_catalog::config::Rollout;
use celld_model::{PolicySource, RolloutPermit, WaitingFor};

/// What the schedule needs to know about one fleet.
#[derive(Clone, Copy)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Entry<'a> {
    /// The fleet's namespace and name order it within its wave.
    pub fleet: &'a CelldFleet,
    /// The index of the fleet's wave. For a fleet that has moved into a skipped wave, it is the index of that wave.
    pub wave: usize,
    /// The state decides whether the fleet uses a slot, halts the rollout or holds up later waves.
    pub state: RolloutState,
    /// True if the fleet has been reconciled under the active configuration. If not, it may have a change to take.
    pub is_reconciled: bool,
    /// True if the fleet is waiting to make a change to its objects.
    pub wants_slot: bool,
    /// True if that change returns the fleet to its previous pipeline.
    pub is_revert: bool,
    /// True if the fleet's last change was a revert that began while the fleet was Ready.
    pub began_with_revert: bool,
    /// True if a slot is reserved for the fleet, and the fleet has not taken it yet.
    pub is_slot_reserved: bool,
}

/// The decisions of the rollout that apply to all fleets.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// The `namespace/name` of the fleet that halts the rollout, if one does.
    pub halted_by: Option<String>,
    /// The namespaces in which a Ready fleet has stalled because of a revert.
    failed_reverts: BTreeSet<String>,
    /// The index of the first unfinished wave. Fleets of later waves wait.
    pub open_wave: usize,
    /// The UIDs of the fleets that move to the open wave now, because every fleet of that wave is skipped.
    pub newly_moved: Vec<String>,
    /// The UIDs of the fleets that get a slot now, in addition to the fleets that already have one.
    pub new_slots: Vec<String>,
}

/// Returns the state with which a fleet counts in the schedule. A paused or stopped fleet counts as skipped, and so
/// does not halt the rollout.
pub fn state_in_schedule(fleet: &CelldFleet, state: RolloutState) -> RolloutState {
    if state.halts() && (fleet.is_paused() || fleet.is_stopped()) { RolloutState::Skipped } else { state }
}

impl Schedule {
    /// Computes the schedule. Fleets get slots in order of wave, namespace and name.
    pub fn of(rules: &Rollout, mut entries: Vec<Entry<'_>>) -> Self {
        entries.sort_by_key(|entry| (entry.wave, entry.fleet.namespace(), entry.fleet.name()));
        for entry in &mut entries {
            entry.state = state_in_schedule(entry.fleet, entry.state);
        }
        let halting = entries.iter().filter(|entry| entry.state.halts());
        let halted_by = halting.map(|entry| format!("{}/{}", entry.fleet.namespace(), entry.fleet.name())).min();
        let first_unfinished = entries.iter().find(|entry| !entry.is_reconciled || !entry.state.is_settled());
        let open_wave = first_unfinished.map_or(rules.waves.len(), |entry| entry.wave);
        let failed_reverts = entries.iter().filter(|entry| entry.state.halts() && entry.began_with_revert);
        let failed_reverts = failed_reverts.map(|entry| entry.fleet.namespace().to_owned()).collect();
        let mut schedule = Self { halted_by, failed_reverts, open_wave, ..Self::default() };
        schedule.move_into_skipped_wave(rules, &mut entries);

        // A stalled fleet's slot is free for reverts. No other change gets a slot during a halt.
        let taken =
            entries.iter().filter(|entry| entry.is_slot_reserved || entry.state == RolloutState::Rolling).count();
        let free = rules.max_concurrent.get().saturating_sub(taken);
        let waiting = entries.iter().filter(|entry| entry.is_reconciled && entry.wants_slot && !entry.is_slot_reserved);
        let next = waiting.filter(|entry| schedule.obstacle(rules, entry.fleet, entry.wave, entry.is_revert).is_none());
        schedule.new_slots = next.take(free).map(|entry| entry.fleet.uid().to_owned()).collect();
        schedule
    }

    /// A wave with a soak proves nothing if all its fleets are skipped. That wave then stays open, and the first fleets
    /// that wait for the change move into it.
    fn move_into_skipped_wave(&mut self, rules: &Rollout, entries: &mut [Entry<'_>]) {
        let size_if_all_skipped = |wave: usize| {
            let members: Vec<_> = entries.iter().filter(|entry| entry.wave == wave).collect();
            if members.iter().all(|entry| entry.state == RolloutState::Skipped) { members.len() } else { 0 }
        };
        let soaking_waves = (0..self.open_wave).filter(|wave| !rules.soak(*wave).is_zero());
        let Some((skipped_wave, size)) =
            soaking_waves.map(|wave| (wave, size_if_all_skipped(wave))).find(|(_, size)| *size > 0)
        else {
            return;
        };
        let next_wave = std::mem::replace(&mut self.open_wave, skipped_wave);
        let is_candidate = |entry: &&mut Entry<'_>| {
            entry.wave == next_wave && entry.is_reconciled && entry.state == RolloutState::Waiting
        };
        for entry in entries.iter_mut().filter(is_candidate).take(size.min(rules.max_concurrent.get())) {
            entry.wave = skipped_wave;
            self.newly_moved.push(entry.fleet.uid().to_owned());
        }
    }

    /// Returns what keeps a fleet of this wave from beginning a change, other than the lack of a slot.
    pub fn obstacle(&self, rules: &Rollout, fleet: &CelldFleet, wave: usize, is_revert: bool) -> Option<WaitingFor> {
        // A revert that fails in one namespace may have met that tenant's quota. If it fails in two, the previous
        // pipeline itself no longer works.
        let has_revert_failed = self.failed_reverts.contains(fleet.namespace()) || self.failed_reverts.len() > 1;
        match &self.halted_by {
            Some(halting_fleet) if !is_revert || has_revert_failed => Some(WaitingFor::Halted(halting_fleet.clone())),
            _ if rules.paused => Some(WaitingFor::Paused),
            None if self.open_wave < wave => {
                rules.wave_name(self.open_wave).map(|name| WaitingFor::Wave(name.to_owned()))
            }
            // The halting fleet may never finish its wave, so a revert does not wait for that.
            _ => None,
        }
    }

    /// Returns the permit of a fleet of this wave that has no slot. `configuration` is the ID of the configuration that
    /// has these rules.
    pub fn permit(&self, rules: &Rollout, configuration: &str, fleet: &CelldFleet, wave: usize) -> RolloutPermit {
        RolloutPermit {
            configuration: configuration.to_owned(),
            wave: rules.wave_name(wave).map(str::to_owned),
            soak: rules.soak(wave),
            deadline: rules.progress_deadline.0,
            waiting_for: self.obstacle(rules, fleet, wave, false),
            revert_waiting_for: self.obstacle(rules, fleet, wave, true),
            moved_to_earlier_wave: false,
            is_slot_reserved: false,
            policy_source: PolicySource::Current,
        }
    }
}
