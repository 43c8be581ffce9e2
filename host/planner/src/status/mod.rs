//! Builds a fleet's status, and the gauges for its metrics.

mod application;
mod capacity;
mod conditions;
mod events;
mod gauges;
mod report;

pub use self::{
    application::next_sampling_if_unchanged,
    conditions::{Conditions, MESSAGE_BYTES},
    gauges::{FleetGauges, FleetLoad, load},
    report::{POLL, Report, report},
};
