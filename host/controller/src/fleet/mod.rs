//! Reconciles fleets.

mod ownership;
mod plan;
mod queue;
mod reconcile;
mod worker;

pub use worker::start_reconciling;
