//! The healing role: the facts about a fleet's members, the timers, and the call of the healing plugin.

mod extra;
mod input;
mod symptoms;
mod timers;
mod verdict;

pub use self::{
    input::{facts, restarts_countdown, risk},
    timers::{has_outlasted_grace, is_countdown_announced, observed_since, update_timers},
    verdict::{call_healing, evaluate},
};
