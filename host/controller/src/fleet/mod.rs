//! Reconciles fleets.

mod ownership;
mod plan;
mod queue;
mod reconcile;
mod sampling;
mod worker;

pub use worker::start_reconciling;
