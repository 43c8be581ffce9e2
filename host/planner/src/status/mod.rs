//! A fleet's status.

mod application;
mod capacity;
mod conditions;
mod gauges;
mod report;

pub use self::{
    conditions::{MESSAGE_BYTES, set_condition},
    gauges::FleetGauges,
    report::{POLL, Report, report},
};
