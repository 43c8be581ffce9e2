//! Decides which fleets may begin a change, given the rollout states of all fleets.

use std::time::Duration;

use celld_api::{CelldFleet, fleet::RolloutState};
use celld_catalog::config::Rollout;
use celld_model::{BlockedBy, PolicySource, RolloutPermit};

/// Holds what the schedule needs to know about one fleet.
pub struct Entry<'a> {
    /// The entry describes this fleet.
    pub fleet: &'a CelldFleet,
    /// This is the fleet's state in the rollout.
    pub state: RolloutState,
    /// True if the fleet has been reconciled under the active configuration. If not, it may have a change to take.
    pub is_reconciled: bool,
    /// True if the fleet is waiting to make a change to its objects.
    pub wants_slot: bool,
    /// True if a slot is already kept for the fleet.
    pub has_slot: bool,
}

/// Holds the decisions of the rollout that apply to all fleets.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// This is the `namespace/name` of the fleet that halts the rollout, if one does.
    pub halted_by: Option<String>,
    /// This is the index of the first unfinished wave.
    pub open_wave: usize,
    /// These are the UIDs of the fleets that get a slot now, in addition to the fleets that already have one.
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

        let taken = entries.iter().filter(|entry| entry.has_slot || entry.state.holds_a_slot()).count();
        let waiting = entries.iter().filter(|entry| entry.is_reconciled && entry.wants_slot && !entry.has_slot);
        let mut next: Vec<_> =
            waiting.map(|entry| entry.fleet).filter(|fleet| schedule.blocked_by(rules, fleet).is_none()).collect();
        next.sort_by_key(|fleet| (fleet.namespace(), fleet.name()));
        let free = rules.max_concurrent.get().saturating_sub(taken);
        schedule.new_slots = next.iter().take(free).map(|fleet| fleet.uid().to_owned()).collect();
        schedule
    }

    /// Returns what keeps a fleet from beginning a change, other than the lack of a slot.
    pub fn blocked_by(&self, rules: &Rollout, fleet: &CelldFleet) -> Option<BlockedBy> {
        if let Some(halting_fleet) = &self.halted_by {
            return Some(BlockedBy::Halted(halting_fleet.clone()));
        }
        if rules.paused {
            return Some(BlockedBy::Paused);
        }
        if self.open_wave < rules.wave_of(fleet) {
            return rules.wave_name(self.open_wave).map(|name| BlockedBy::Wave(name.to_owned()));
        }
        None
    }

    /// Returns a fleet's rollout permit. `configuration` is the ID of the configuration that has these rules.
    pub fn permit(&self, rules: &Rollout, configuration: &str, fleet: &CelldFleet, has_slot: bool) -> RolloutPermit {
        let wave = rules.wave_of(fleet);
        RolloutPermit {
            configuration: configuration.to_owned(),
            wave: rules.wave_name(wave).map(str::to_owned),
            soak: rules.waves.get(wave).and_then(|wave| wave.soak).map_or(Duration::ZERO, |soak| soak.0),
            deadline: rules.progress_deadline.0,
            blocked_by: self.blocked_by(rules, fleet),
            has_slot,
            policy_source: PolicySource::Current,
        }
    }
}
