//! Rolls a change of policy out to one fleet after another.
//!
//! Each fleet keeps its own progress in `status.rollout`, so nothing is lost when the operator stops at any point.
//!
//! | File | Decides |
//! |---|---|
//! | `schedule.rs` | Which fleets get a slot, given the states of all of them |
//! | `update.rs` | Whether one fleet's objects may be updated now |
//! | `plugins.rs` | Which capacity and healing plugins serve a fleet |
//! | `machine.rs`, `progress.rs` | How far a fleet has come with the change that it has taken |

mod machine;
mod pending;
mod plugins;
mod progress;
mod schedule;
mod update;

pub use self::{
    plugins::choose_plugins_and_update_permit,
    schedule::{Entry, Schedule, state_in_schedule},
    update::{PendingUpdate, SkipReason, UpdateDecision},
};
pub(crate) use self::{
    progress::assess,
    update::{decide_update, status_with_slot},
};
