//! What the rollout of a configuration lets one fleet do.

use std::time::Duration;

/// What the rollout allows one fleet to do in one reconcile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RolloutPermit {
    /// The ID of the active configuration.
    pub configuration: String,
    /// The name of the fleet's wave.
    pub wave: Option<String>,
    /// The soak time of the fleet's wave.
    pub soak: Duration,
    /// The configuration's `rollout.progressDeadline`.
    pub deadline: Duration,
    /// Why the fleet may not begin a change, even if it has a slot.
    pub waiting_for: Option<WaitingFor>,
    /// Why the fleet may not return to its previous plugins. This differs from `waiting_for` during a halt.
    pub revert_waiting_for: Option<WaitingFor>,
    /// True if the fleet has been moved to an earlier wave, because every fleet of that wave was skipped.
    pub moved_to_earlier_wave: bool,
    /// True if a slot is reserved for the fleet.
    pub is_slot_reserved: bool,
    /// The configuration that the fleet's capacity and healing plugins come from.
    pub policy_source: PolicySource,
}

impl RolloutPermit {
    /// Returns what keeps the fleet from beginning a change, other than the lack of a slot. `is_revert` is true if the
    /// change returns the fleet to its previous plugins.
    pub fn obstacle(&self, is_revert: bool) -> Option<&WaitingFor> {
        if is_revert { self.revert_waiting_for.as_ref() } else { self.waiting_for.as_ref() }
    }
}

/// What a fleet must wait for before it begins a change, other than a slot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WaitingFor {
    /// The fleet of this name is `Stalled` or `Recovering`.
    Halted(String),
    /// `rollout.paused` is set.
    Paused,
    /// The earlier wave of this name is unfinished.
    Wave(String),
}

/// Where a fleet's capacity and healing plugins come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PolicySource {
    /// The plugins come from the active configuration.
    #[default]
    Current,
    /// The fleet switches to the plugins of the active configuration in this reconcile.
    Swapping,
    /// The plugins come from the earlier configuration with this index.
    Earlier(usize),
}
