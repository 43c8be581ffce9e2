//! Previews: short-lived fleets of one member, made from the pool of a parent fleet.
//!
//! A preview's fleet is an ordinary fleet, which the controller of fleets serves. No crate for fleets depends on this one.

pub mod plan;

mod controller;

pub use controller::start;
