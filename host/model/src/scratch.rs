//! What one reconcile of a fleet has done so far.

use std::collections::{BTreeMap, BTreeSet};

use celld_api::fleet::Part;

use crate::action::Target;

/// Every reconcile starts with an empty one. The planner reads it so that it does not repeat a request.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    /// The objects whose creation a dry run has accepted.
    pub accepted: BTreeSet<Part>,
    /// Whether the Event has been published that names what a deletion leaves behind.
    pub has_reported_kept_objects: bool,
    /// Once the fleet's objects have been read from the API server, this is how many members' claims were read by name.
    pub live: Option<i32>,
    /// The requests that the API server has refused, each with its message.
    pub refusals: BTreeMap<Target, String>,
    /// The message for the repair that has been made. A reconcile makes at most one.
    pub repaired: Option<String>,
}
