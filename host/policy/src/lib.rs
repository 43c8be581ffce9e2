//! Calls a fleet's plugins, and has the guard check each answer. [`evaluate`] does that for one reconcile.
//!
//! Nothing here makes a request to the API server. A call blocks, counts towards the plugin's metrics, and logs what
//! the plugin logged.

pub mod capacity;
pub mod healing;
pub mod record;
pub mod shadow;

mod call;
mod change_source;
mod digests;
mod effect;
mod evaluate;
mod render;
mod results;
mod spec;
mod validate;

pub use call::{call, wake_time};
pub use celld_guard::RESERVED_VALUE;
pub use change_source::{ChangeSource, change_source};
pub use digests::{RenderDigests, capacity_and_healing_digest, operator_digest};
pub use effect::Effect;
pub use evaluate::{StoredFleetValidation, evaluate, validate_stored_fleet};
pub use render::{render, render_new};
pub use results::PolicyResults;
pub use spec::check_spec;
pub use validate::{
    Finding, Request, fleet_for_validation, fleets_to_compare_with, is_related, summarize_findings, validate,
};
