//! Plans and reconciles previews, which are short-lived fleets of one member, made from the pool of a parent fleet.
//!
//! A preview's fleet, also called its child, is an ordinary fleet that the fleet controller serves. No crate for fleets
//! depends on this one.

pub mod plan;

mod controller;

pub use controller::start;
