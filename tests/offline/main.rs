//! Tests that need no cluster: the sandbox, the guard, the built-ins and the commands.

#![allow(clippy::unwrap_used, clippy::needless_pass_by_value)]

#[path = "../support/mod.rs"]
mod support;

mod builtins;
mod cache;
mod capacity;
mod cases;
mod chart;
mod chart_values;
mod clusters;
mod compatibility;
mod configuration;
mod deploy;
mod disk_rules;
mod files;
mod flags;
mod flawed_fleets;
mod fuzzed;
mod generated;
mod guard;
mod guard_properties;
mod healing;
mod javascript;
mod manual;
mod member_state;
mod monitoring;
mod patch;
mod plan;
mod planner;
mod previews;
mod projects;
mod publishing;
mod pulling;
mod python;
mod rebind;
mod references;
mod registry_access;
mod release;
mod rendering;
mod replay;
mod reservation;
mod sandbox;
mod sdk;
mod sharing;
mod simulate;
mod simulate_prometheus;
mod spec_rules;
mod stores;
mod traces;
mod validation;
mod watches;
mod yaml_readers;
