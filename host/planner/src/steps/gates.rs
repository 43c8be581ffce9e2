//! Assigns each member of an Ordered fleet its zone, and removes its scheduling gate.

use celld_api::fleet::{FleetReason, Layout, PlacementMode};
use celld_model::{
    Action, Target, act,
    facts::{Child, PodFacts},
};

use super::storage;
use crate::planner::{Flow, Planner, stop};

pub fn release(planner: Planner<'_>) -> Flow {
    let Planner { observed, fleet, .. } = planner;
    if fleet.layout() != Layout::Ordered {
        return Ok(());
    }
    let Some(workload) = observed.workload() else { return Ok(()) };
    let mut blocked = None;
    for pod in observed.pods.iter().filter(|pod| pod.gated && !pod.is_terminating()) {
        match zone(planner, workload, pod) {
            Ok(zone) => return act(Action::RemoveSchedulingGate { pod: pod.version.clone(), zone }),
            Err(cause) => blocked.get_or_insert(format!("The Pod {} stays gated: {cause}", pod.version.name)),
        };
    }
    match blocked {
        Some(message) => stop(FleetReason::SchedulingBlocked, message),
        None => Ok(()),
    }
}

/// Returns the zone to pin a Pod to, or the reason why the Pod must stay gated.
fn zone(planner: Planner<'_>, workload: &Child, pod: &PodFacts) -> Result<Option<String>, String> {
    if let Some(refusal) = planner.state.scratch.refusals.get(&Target::Pod(pod.version.name.clone())) {
        return Err(format!("the API server refused the update: {refusal}"));
    }
    if storage::is_taken(planner) {
        return Err("the bucket is reserved for another fleet".to_owned());
    }
    let ordinal = if pod.node.is_none() { pod.ordinal(planner.fleet, workload) } else { None };
    let ordinal = ordinal.ok_or("it is not a member of the fleet's StatefulSet; delete it")?;
    let placement = &planner.fleet.spec.placement;
    if placement.mode == PlacementMode::Relaxed {
        return Ok(None);
    }
    let mut zone = zone_of(ordinal, &placement.zones);
    // A Pod that was made from the template of an earlier placement can only run in that placement's zones.
    if !pod.allowed_zones.is_empty() && zone.is_some_and(|zone| !pod.allowed_zones.contains(zone)) {
        zone = zone_of(ordinal, &pod.allowed_zones);
    }
    match (&pod.zone, zone) {
        (Some(pinned), Some(zone)) if pinned != zone => Err(format!(
            "it belongs in {zone}, and its node selector says {pinned}; remove whatever sets that selector"
        )),
        _ => Ok(zone.cloned()),
    }
}

fn zone_of(ordinal: i32, zones: &[String]) -> Option<&String> {
    zones.get(ordinal.unsigned_abs() as usize % zones.len().max(1))
}
