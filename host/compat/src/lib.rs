//! Everything that exists because this operator replaces the Go operator, `ewhauser/celld-operator`, in place: the
//! formats that it stored, the marks that it left, and its way of writing flags.
//!
//! Two parts cannot be here. `plugins/capacity/src/inherited.rs` must run inside the capacity plugin, and the dry run of a
//! takeover, in `tools/forecast/src/takeover.rs`, runs the whole planner.

pub mod current_operation;
pub mod go_flags;
pub mod leftovers;
pub mod managed_annotations;
pub mod spec_hash;

mod go_json;

/// The name of the Go operator's Lease. Both operators use it, so that they never act at once during a switch.
pub const LEASE_NAME: &str = "celld-operator.celld.eric.dev";
