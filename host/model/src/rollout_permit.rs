//! What the rollout of a configuration lets one fleet do.

use std::time::Duration;

/// What the rollout means for one fleet in one pass.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RolloutPermit {
    /// Identifies the configuration in force.
    pub configuration: String,
    /// The name of the fleet's wave.
    pub wave: Option<String>,
    /// That wave's soak.
    pub soak: Duration,
    /// `rollout.progressDeadline`.
    pub deadline: Duration,
    /// Why the fleet may not begin a change, slots aside.
    pub blocked_by: Option<BlockedBy>,
    /// Whether a slot is kept for it.
    pub has_slot: bool,
    /// Which capacity and healing plugins serve it.
    pub policy_source: PolicySource,
}

/// Why a wave may not go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlockedBy {
    /// This fleet has stalled.
    Halted(String),
    /// `rollout.paused` is set.
    Paused,
    /// This earlier wave is unfinished.
    Wave(String),
}

/// Where a fleet's capacity and healing plugins come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PolicySource {
    /// The configuration in force.
    #[default]
    Current,
    /// The same, from this pass on.
    Swapping,
    /// The earlier configuration with this index.
    Earlier(usize),
}
