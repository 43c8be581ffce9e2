//! How a change of policy reaches one fleet after another.
//!
//! Each fleet keeps its own progress in `status.rollout`, and runs its own clocks. The [`Schedule`] adds those up, and
//! gives each fleet its [`RolloutPermit`]. So nothing is lost when the operator stops at any point.

mod plugins;
mod progress;
mod schedule;
mod update;

pub use self::{
    plugins::choose,
    schedule::{Entry, Schedule},
    update::{PendingUpdate, SkipReason, UpdateDecision},
};
pub(crate) use self::{
    progress::assess,
    update::{decide_update, status_with_slot},
};
