//! Creates a deleted NetworkPolicy again, whatever else blocks the fleet. Port 8081 is open without it.

use celld_api::{
    CelldFleet,
    fleet::{FleetReason, Part},
    names::{APPLICATION_PORT, CLIENT_OF, PEER_PORT},
};
use celld_model::{Action, Target, act, facts::Child};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use crate::{
    merge::merge,
    planner::{Flow, Planner, stop},
};

/// Creates a missing NetworkPolicy from the fleet's rendering, or from the built-in's if the fleet has none. If that
/// fails, creates a minimal policy.
pub fn restore(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, results, .. } = planner;
    let part = Part::NetworkPolicy;
    if !observed.lacks_network_policy() {
        return Ok(());
    }
    let rendered = match (&results.rendered, &results.builtin_rendering) {
        (Some(rendered), _) | (None, Some(Ok(rendered))) => rendered.get(part),
        (None, Some(Err(_))) => None,
        // The NetworkPolicy was deleted during this reconcile. Its watch starts another, which calls the built-in.
        (None, None) => return Ok(()),
    };
    planner.require_live()?;
    if let Some((rendered, desired)) = rendered
        && !state.scratch.refusals.contains_key(&Target::Part(part))
    {
        return act(Action::Create { part, object: Box::new(merge(part, rendered, None)), desired });
    }
    match state.scratch.refusals.get(&Target::MinimalPolicy) {
        None => act(Action::CreateMinimalPolicy(Box::new(minimal(planner.fleet)))),
        Some(refusal) => stop(
            FleetReason::InfrastructureBlocked,
            format!(
                "The NetworkPolicy is missing, so port 8081 is open. The API server refused to create it: {refusal}"
            ),
        ),
    }
}

/// Returns a NetworkPolicy that admits members to port 8081 and the fleet's clients to port 8080. It leaves egress
/// open, since only a render plugin knows what the members must reach. The next rendering replaces it.
fn minimal(fleet: &CelldFleet) -> Child {
    let members = json!({"matchLabels": fleet.owner_label()});
    let clients = json!({"matchLabels": {CLIENT_OF: fleet.name()}});
    let spec = json!({
        "podSelector": members,
        "policyTypes": ["Ingress"],
        "ingress": [
            {"from": [{"podSelector": members}], "ports": [{"port": PEER_PORT}]},
            {"from": [{"podSelector": clients}], "ports": [{"port": APPLICATION_PORT}]},
        ],
    });
    let metadata = ObjectMeta {
        name: Some(Part::NetworkPolicy.name(fleet)),
        namespace: Some(fleet.namespace().to_owned()),
        labels: Some(fleet.owner_label()),
        ..ObjectMeta::default()
    };
    Child { metadata, spec: spec.into(), ..Child::default() }
}
