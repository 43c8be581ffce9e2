//! A fleet's status.

mod application;
mod capacity;
mod conditions;
mod gauges;
mod report;

pub use self::{
    conditions::{Conditions, MESSAGE_BYTES},
    gauges::FleetGauges,
    report::{POLL, Report, report},
};
