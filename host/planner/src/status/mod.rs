//! Builds a fleet's status, and the gauges for its metrics.

mod application;
mod capacity;
mod conditions;
mod events;
mod gauges;
mod report;

pub use self::{
    conditions::{Conditions, MESSAGE_BYTES},
    gauges::{FleetGauges, FleetLoad},
    report::{POLL, Report, report},
};
