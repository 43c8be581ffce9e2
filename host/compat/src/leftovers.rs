//! What the Go operator leaves on a fleet, and how to recognise it.

use celld_api::{
    CelldFleet,
    fleet::{ConditionType, DiskStatus, FleetStatus},
};
use serde_json::Value;
use sha2::{Digest, Sha256};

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

/// Returns true if this operator has yet to take the fleet over. Call [`forget_stale_status`] first.
pub fn awaits_takeover(fleet: &CelldFleet) -> bool {
    fleet.status.as_ref().is_none_or(|status| status.rollout.is_none())
}

/// Returns the digest of a status's Ready condition, which `status.rollout.record` stores. The Go operator words that
/// condition differently, so its first write changes the digest.
pub fn ready_condition_digest(status: &FleetStatus) -> String {
    let Some(ready) = status.condition(ConditionType::Ready) else { return String::new() };
    hex::encode(&Sha256::digest(format!("{}: {}", ready.reason, ready.message))[..8])
}

/// Returns true if the Go operator has written the status since this operator last did. After a switch back, the Go
/// operator leaves this operator's fields of the status in place, but does not keep them current.
pub fn has_stale_status(fleet: &CelldFleet) -> bool {
    let Some(status) = &fleet.status else { return false };
    let Some(policy_ready) = status.condition(ConditionType::PolicyReady) else { return false };
    let recorded = status.rollout.as_ref().map_or("", |rollout| &rollout.record.ready_condition);
    policy_ready.observed_generation.unwrap_or_default() != status.observed_generation
        || !recorded.is_empty() && recorded != ready_condition_digest(status)
}

/// Removes this operator's fields from a status that the Go operator has written since. The fleet is then taken over as
/// if for the first time. The time of the last disk replacement stays, since it can only delay the next.
pub fn forget_stale_status(fleet: &mut CelldFleet) {
    if !has_stale_status(fleet) {
        return;
    }
    let Some(status) = &mut fleet.status else { return };
    status.conditions.retain(|condition| condition.type_ != ConditionType::PolicyReady.as_ref());
    status.rollout = None;
    status.policies.clear();
    let last_replacement = status.disks.take().and_then(|disks| disks.last_replacement);
    status.disks = last_replacement.map(|last| DiskStatus { last_replacement: Some(last), ..DiskStatus::default() });
}
