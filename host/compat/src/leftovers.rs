//! What the Go operator leaves on a fleet, and how to recognise it.

use celld_api::{CelldFleet, fleet::ConditionType};
use serde_json::Value;

/// The types of conditions that the Go operator wrote, and that mean nothing here.
pub const OBSOLETE_CONDITIONS: [&str; 3] = ["LifecycleBlocked", "ProductionQualified", "DiskCleanupPending"];

/// Returns true if a fleet with no `status.rollout` may be taken to have worked under the Go operator.
///
/// A workload with the strategy `OnDelete` leaves its restarts to the launcher of early Go releases. Such a fleet may be
/// stuck until it gets a template without the launcher.
pub fn has_worked(fleet: &CelldFleet, workload_spec: Option<&Value>) -> bool {
    let has_run = fleet.status.as_ref().is_some_and(|status| status.applied_replicas > 0);
    let uses_launcher = workload_spec.is_some_and(|spec| spec["updateStrategy"]["type"] == "OnDelete");
    has_run && !uses_launcher
}

/// Returns true if this operator has yet to take the fleet over. After a switch back, the Go operator leaves this
/// operator's fields of the status in place, but does not keep them current.
pub fn awaits_takeover(fleet: &CelldFleet) -> bool {
    let Some(status) = &fleet.status else { return true };
    let own_generation =
        status.condition(ConditionType::PolicyReady).and_then(|condition| condition.observed_generation);
    status.rollout.is_none() || own_generation != Some(status.observed_generation)
}
