//! Decides what to do about one fleet, given its state and the results of its plugins. Every function here is pure.
//!
//! [`next`] returns one action at a time. The controller carries the action out, records the response in the state and
//! calls [`next`] again, until it returns a report. `order.rs` has the order of the steps.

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
