//! Which fleets may begin a change, given where all of them stand.

use std::time::Duration;

use celld_api::{CelldFleet, fleet::RolloutState};
use celld_catalog::config::Rollout;
use celld_model::{BlockedBy, PolicySource, RolloutPermit};

/// One fleet, as the schedule sees it.
pub struct Entry<'a> {
    /// The fleet.
    pub fleet: &'a CelldFleet,
    /// Where it stands.
    pub state: RolloutState,
    /// Whether it has been looked at under the configuration in force. If not, it may have a change to take.
    pub is_seen: bool,
    /// Whether it waits with a change to its objects.
    pub wants_slot: bool,
    /// Whether a slot is kept for it already.
    pub has_slot: bool,
}

/// What holds for all fleets.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// The namespace and name of the fleet that halts the others.
    pub halted_by: Option<String>,
    /// The first wave that is unfinished.
    pub open_wave: usize,
    /// The UIDs of the fleets to keep a slot for, beside those that have one.
    pub new_slots: Vec<String>,
}

impl Schedule {
    /// Within a wave, fleets go by namespace and name.
    pub fn of(rules: &Rollout, entries: &[Entry<'_>]) -> Self {
        let halting = entries.iter().filter(|entry| entry.state.halts());
        let halted_by = halting.map(|entry| format!("{}/{}", entry.fleet.namespace(), entry.fleet.name())).min();
        let unfinished = entries.iter().filter(|entry| !entry.is_seen || !entry.state.is_settled());
        let open_wave = unfinished.map(|entry| rules.wave_of(entry.fleet)).min().unwrap_or(rules.waves.len());
        let mut schedule = Self { halted_by, open_wave, new_slots: Vec::new() };

        let taken = entries.iter().filter(|entry| entry.has_slot || entry.state.holds_a_slot()).count();
        let waiting = entries.iter().filter(|entry| entry.is_seen && entry.wants_slot && !entry.has_slot);
        let mut next: Vec<_> =
            waiting.map(|entry| entry.fleet).filter(|fleet| schedule.blocked_by(rules, fleet).is_none()).collect();
        next.sort_by_key(|fleet| (fleet.namespace(), fleet.name()));
        let free = rules.max_concurrent.get().saturating_sub(taken);
        schedule.new_slots = next.iter().take(free).map(|fleet| fleet.uid().to_owned()).collect();
        schedule
    }

    /// Why a fleet may not begin a change, slots aside.
    pub fn blocked_by(&self, rules: &Rollout, fleet: &CelldFleet) -> Option<BlockedBy> {
        let earlier_wave = rules.wave_name(self.open_wave).filter(|_| self.open_wave < rules.wave_of(fleet));
        let halted = self.halted_by.clone().map(BlockedBy::Halted);
        halted
            .or(rules.paused.then_some(BlockedBy::Paused))
            .or_else(|| earlier_wave.map(|name| BlockedBy::Wave(name.to_owned())))
    }

    /// A fleet's turn under the configuration with these rules and this identity.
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
