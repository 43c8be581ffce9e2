//! How a change of policy reaches one fleet after another.
//!
//! Each fleet keeps its own progress in `status.rollout`, and runs its own clocks. The [`Schedule`] adds those up, and
//! gives each fleet its [`RolloutPermit`]. So nothing is lost when the operator stops at any point.

mod progress;
mod revision;
mod schedule;
mod update;

use std::time::Duration;

use celld_api::fleet::RolloutStatus;
use celld_catalog::Policies;

pub use self::revision::operator_digest;
pub use self::schedule::{Entry, Schedule};
pub(crate) use self::{
    progress::assess,
    revision::{RenderRevision, capacity_and_healing_digest, is_spec_edited},
    update::{ChangeSource, UpdateDecision, change_source, decide_update},
};
use crate::Snapshot;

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

/// Keeps a fleet on its earlier capacity and healing plugins until its wave opens. `earlier` has what each earlier
/// configuration would give it.
pub fn choose(snapshot: &mut Snapshot, current: Policies, earlier: impl IntoIterator<Item = Policies>) -> Policies {
    let Some(RolloutStatus { state, record, .. }) = rollout_status(snapshot) else { return current };
    if capacity_and_healing_digest(&current) == record.deciders {
        return current;
    }
    let serving =
        earlier.into_iter().enumerate().find(|(_, policies)| capacity_and_healing_digest(policies) == record.deciders);
    let Some((index, Policies { capacity, healing, automatic_scale_in, .. })) = serving else { return current };
    if snapshot.permit.blocked_by.is_none() || state.halts() {
        snapshot.permit.policy_source = PolicySource::Swapping;
        return current;
    }
    snapshot.permit.policy_source = PolicySource::Earlier(index);
    Policies { capacity, healing, automatic_scale_in, ..current }
}

/// When a change to the fleet's objects began that is still rolling, soaking or stalled.
pub(crate) fn unfinished_change_since(snapshot: &Snapshot) -> Option<jiff::Timestamp> {
    rollout_status(snapshot).filter(|status| status.record.changed)?.since.as_ref()?.parse().ok()
}

/// What the fleet's status last said.
pub(crate) fn rollout_status(snapshot: &Snapshot) -> Option<&RolloutStatus> {
    snapshot.fleet.status.as_ref()?.rollout.as_ref()
}
