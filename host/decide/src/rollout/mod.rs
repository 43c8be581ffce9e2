//! How a change of policy reaches one fleet after another.
//!
//! Each fleet keeps its own progress in `status.rollout`, and runs its own clocks. The [`Schedule`] adds those up, and
//! gives each fleet its [`Turn`]. So nothing is lost when the operator stops at any point.

mod gate;
mod progress;
mod schedule;
mod stamp;

use std::time::Duration;

use celld_api::fleet::RolloutStatus;
use celld_catalog::Policies;

pub use self::schedule::{Entry, Schedule};
pub use self::stamp::operator_digest;
pub(crate) use self::{
    gate::{Admission, Cause, admit, cause},
    progress::assess,
    stamp::{Stamp, deciders, is_spec_edited},
};
use crate::Snapshot;

/// What the rollout means for one fleet in one pass.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Turn {
    /// Identifies the configuration in force.
    pub configuration: String,
    /// The name of the fleet's wave.
    pub wave: Option<String>,
    /// That wave's soak.
    pub soak: Duration,
    /// `rollout.progressDeadline`.
    pub deadline: Duration,
    /// Why the fleet may not begin a change, slots aside.
    pub closed: Option<Closed>,
    /// Whether a slot is kept for it.
    pub has_slot: bool,
    /// Which capacity and healing plugins serve it.
    pub deciders: Deciders,
}

/// Why a wave may not go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Closed {
    /// This fleet has stalled.
    Halted(String),
    /// `rollout.paused` is set.
    Paused,
    /// This earlier wave is unfinished.
    Wave(String),
}

/// Where a fleet's capacity and healing plugins come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Deciders {
    /// The configuration in force.
    #[default]
    Current,
    /// The same, from this pass on.
    Swapping,
    /// The earlier configuration with this index.
    Earlier(usize),
}

/// Keeps a fleet on its earlier capacity and healing plugins until its wave opens. `earlier` has what each earlier
/// configuration would give it.
pub fn choose(snapshot: &mut Snapshot, current: Policies, earlier: impl IntoIterator<Item = Policies>) -> Policies {
    let Some(RolloutStatus { state, record, .. }) = standing(snapshot) else { return current };
    if deciders(&current) == record.deciders {
        return current;
    }
    let serving = earlier.into_iter().enumerate().find(|(_, policies)| deciders(policies) == record.deciders);
    let Some((index, Policies { capacity, healing, automatic_scale_in, .. })) = serving else { return current };
    if snapshot.turn.closed.is_none() || state.halts() {
        snapshot.turn.deciders = Deciders::Swapping;
        return current;
    }
    snapshot.turn.deciders = Deciders::Earlier(index);
    Policies { capacity, healing, automatic_scale_in, ..current }
}

/// When a change to the fleet's objects began that is still rolling, soaking or stalled.
pub(crate) fn on_trial_since(snapshot: &Snapshot) -> Option<jiff::Timestamp> {
    standing(snapshot).filter(|status| status.record.changed)?.since.as_ref()?.parse().ok()
}

/// What the fleet's status last said.
pub(crate) fn standing(snapshot: &Snapshot) -> Option<&RolloutStatus> {
    snapshot.fleet.status.as_ref()?.rollout.as_ref()
}
