//! Tests that need no cluster: the sandbox, the guard, the built-ins and the commands.

#![allow(clippy::unwrap_used, clippy::needless_pass_by_value)]

#[path = "../support/mod.rs"]
mod support;

mod capacity;
mod configuration;
mod files;
mod flags;
mod generated;
mod guard;
mod guard_properties;
mod healing;
mod member_state;
mod rendering;
mod reservation;
mod sandbox;
mod simulate;
mod validation;
