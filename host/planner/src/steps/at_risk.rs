//! Tells a person how to rescue the disks while the guard forbids the operator to remove any member's Pod.

use celld_api::fleet::FleetReason;
use celld_model::Outcome;
use celld_policy::healing;

use crate::planner::Planner;

/// Returns an outcome that explains why no member's Pod is removed, and what a person can do.
pub fn disks_at_risk(planner: Planner<'_>) -> Option<Outcome> {
    let risk = healing::risk(planner.state)?;
    let namespace = planner.fleet.namespace();
    let member = risk.members.first()?;
    Some(Outcome::new(
        FleetReason::DisksAtRisk,
        format!(
            "The operator removes no member's Pod, because {risk}. To rescue the disks, keep the Pods running. Restore any \
        missing PersistentVolume, set persistentVolumeReclaimPolicy to Retain on the others, and follow \"Rescue \
        deleted claims\" in docs/recover.md. To discard the disks, run `kubectl delete pvc/data-{member} pod/{member} -n \
        {namespace} --wait=false`, and wait until that member is Ready. Do the same for each of these members: {}",
            risk.members.join(", ")
        ),
    ))
}
