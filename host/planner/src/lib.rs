//! Decides what to do about one fleet, given its state and the results of its plugins. Every function here is pure.
//!
//! [`next`] names one action at a time. The controller carries it out, notes the result in the state and asks again,
//! until only a report is left. `order.rs` has the order of the steps.

pub mod reservation;
pub mod rollout;
pub mod seeding;
pub mod status;

mod apply;
mod disks;
mod merge;
mod order;
mod planner;
mod route;
mod steps;
mod waits;

pub use apply::{Applied, apply};
pub use order::next;
pub use route::leads_to_router;
