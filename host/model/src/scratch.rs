//! What one reconcile of a fleet has done so far.

use std::collections::{BTreeMap, BTreeSet};

use celld_api::fleet::Part;

use crate::action::Target;

/// The results of the requests of one reconcile. It starts empty, and the planner reads it so that it does not repeat a
/// request.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    /// The objects whose creation a dry run has accepted.
    pub accepted: BTreeSet<Part>,
    /// True if the Event that names what a deletion leaves behind has been published.
    pub has_reported_kept_objects: bool,
    /// The latest live read covered the claims of all ordinals below this number. It is `None` until the fleet's
    /// objects have been read from the API server, and again after a write that calls for a new read.
    pub live_read_claims_below: Option<i32>,
    /// The requests that the API server has refused, each with its message.
    pub refusals: BTreeMap<Target, String>,
    /// The message for the repair that has been made. A reconcile makes at most one.
    pub repaired: Option<String>,
}
