//! Decides whether the members of a deleted fleet go on serving.

use celld_api::names::{DELETION_PROTECTION, ORPHAN_FINALIZER};
use celld_policy::healing;

use crate::planner::Planner;

/// Returns true if the members of a fleet that is being deleted go on serving, so that its route must stay.
pub fn keeps_members(planner: Planner<'_>) -> bool {
    planner.fleet.annotation(DELETION_PROTECTION).is_some()
        || is_orphaning(planner)
        || healing::risk(planner.state).is_some()
}

pub fn is_orphaning(planner: Planner<'_>) -> bool {
    planner.observed.was_deleted_as_orphan
        || planner.fleet.metadata.finalizers.iter().flatten().any(|name| name == ORPHAN_FINALIZER)
}
