//! Decides which fleets may begin a change, given the rollout states of all fleets.

use std::time::Duration;

use celld_api::{CelldFleet, fleet::RolloutState};
use celld_catalog::config::Rollout;
use celld_model::{PolicySource, RolloutPermit, WaitingFor};

/// What the schedule needs to know about one fleet.
pub struct Entry<'a> {
    /// The fleet's labels and namespace select its wave, and its namespace and name order it within the wave.
    pub fleet: &'a CelldFleet,
    /// The state decides whether the fleet uses a slot, halts the rollout or holds up later waves.
    pub state: RolloutState,
    /// True if the fleet has been reconciled under the active configuration. If not, it may have a change to take.
    pub is_reconciled: bool,
    /// True if the fleet is waiting to make a change to its objects.
    pub wants_slot: bool,
    /// True if a slot is reserved for the fleet, and the fleet has not taken it yet.
    pub is_slot_reserved: bool,
}

/// The decisions of the rollout that apply to all fleets.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// The `namespace/name` of the fleet that halts the rollout, if one does.
    pub halted_by: Option<String>,
    /// The index of the first unfinished wave. Fleets of later waves wait.
    pub open_wave: usize,
    /// The UIDs of the fleets that get a slot now, in addition to the fleets that already have one.
    pub new_slots: Vec<String>,
}

impl Schedule {
    /// Computes the schedule. Within a wave, fleets get slots in order of namespace and name.
    pub fn of(rules: &Rollout, entries: &[Entry<'_>]) -> Self {
        let halting = entries.iter().filter(|entry| entry.state.halts());
        let halted_by = halting.map(|entry| format!("{}/{}", entry.fleet.namespace(), entry.fleet.name())).min();
        let unfinished = entries.iter().filter(|entry| !entry.is_reconciled || !entry.state.is_settled());
        let open_wave = unfinished.map(|entry| rules.wave_of(entry.fleet)).min().unwrap_or(rules.waves.len());
        let mut schedule = Self { halted_by, open_wave, new_slots: Vec::new() };

        let taken = entries.iter().filter(|entry| entry.is_slot_reserved || entry.state.holds_a_slot()).count();
        let waiting = entries.iter().filter(|entry| entry.is_reconciled && entry.wants_slot && !entry.is_slot_reserved);
        let mut next: Vec<_> =
            waiting.map(|entry| entry.fleet).filter(|fleet| schedule.waiting_for(rules, fleet).is_none()).collect();
        next.sort_by_key(|fleet| (fleet.namespace(), fleet.name()));
        let free = rules.max_concurrent.get().saturating_sub(taken);
        schedule.new_slots = next.iter().take(free).map(|fleet| fleet.uid().to_owned()).collect();
        schedule
    }

    /// Returns what keeps a fleet from beginning a change, other than the lack of a slot.
    pub fn waiting_for(&self, rules: &Rollout, fleet: &CelldFleet) -> Option<WaitingFor> {
        if let Some(halting_fleet) = &self.halted_by {
            return Some(WaitingFor::Halted(halting_fleet.clone()));
        }
        if rules.paused {
            return Some(WaitingFor::Paused);
        }
        if self.open_wave < rules.wave_of(fleet) {
            return rules.wave_name(self.open_wave).map(|name| WaitingFor::Wave(name.to_owned()));
        }
        None
    }

    /// Returns a fleet's rollout permit. `configuration` is the ID of the configuration that has these rules.
    pub fn permit(
        &self,
        rules: &Rollout,
        configuration: &str,
        fleet: &CelldFleet,
        is_slot_reserved: bool,
    ) -> RolloutPermit {
        let wave = rules.wave_of(fleet);
        RolloutPermit {
            configuration: configuration.to_owned(),
            wave: rules.wave_name(wave).map(str::to_owned),
            soak: rules.waves.get(wave).and_then(|wave| wave.soak).map_or(Duration::ZERO, |soak| soak.0),
            deadline: rules.progress_deadline.0,
            waiting_for: self.waiting_for(rules, fleet),
            is_slot_reserved,
            policy_source: PolicySource::Current,
        }
    }
}
