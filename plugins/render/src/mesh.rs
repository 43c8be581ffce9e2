//! The Istio policies that control access to the members.

use std::collections::BTreeMap;

use celld_sdk::{
    Result,
    api::{
        fleet::{ApplicationAccess, Kind, Part},
        names::{APPLICATION_PORT, PEER_PORT},
    },
    k8s::apimachinery::pkg::apis::meta::v1::LabelSelector,
    render::{Input, Objects},
};
use serde::Serialize;

use crate::metadata;

/// Renders the Istio policies. While the fleet joins or leaves the mesh, some members have no proxy and so no identity.
/// Port 8081 then accepts any caller that the NetworkPolicy allows.
pub fn render(input: &Input, objects: &mut Objects) -> Result<()> {
    let Input { fleet, operator, mesh_transition, .. } = input;
    if !Part::AuthorizationPolicy.is_wanted(fleet, *mesh_transition) {
        return Ok(());
    }
    let metadata = metadata::child(fleet, &Part::AuthorizationPolicy.name(fleet));
    let selector = &metadata::members(fleet);
    if *mesh_transition {
        let port_level_mtls = [(PEER_PORT.to_string(), metadata::pair("mode", "PERMISSIVE"))].into();
        objects.insert_custom(Kind::PEER_AUTHENTICATION, &metadata, &Authentication { selector, port_level_mtls })?;
    }
    let principals = [
        format!("*/ns/{}/sa/{}", fleet.namespace(), fleet.spec.service_account_name),
        format!("*/ns/{}/sa/{}", operator.namespace, operator.service_account),
    ];
    let rule = |port: i32, from| Rule { from, to: [To { operation: Operation { ports: [port.to_string()] } }] };
    let peer_callers = if *mesh_transition { None } else { Some([From { source: Source { principals } }]) };
    let mut rules = vec![rule(PEER_PORT, peer_callers)];
    if fleet.spec.mesh.as_ref().and_then(|mesh| mesh.istio.application_access) != Some(ApplicationAccess::Policies) {
        rules.push(rule(APPLICATION_PORT, None));
    }
    objects.insert_custom(Kind::AUTHORIZATION_POLICY, &metadata, &Authorization { selector, action: "ALLOW", rules })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Authentication<'a> {
    selector: &'a LabelSelector,
    port_level_mtls: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Serialize)]
struct Authorization<'a> {
    selector: &'a LabelSelector,
    action: &'a str,
    rules: Vec<Rule>,
}

#[derive(Serialize)]
struct Rule {
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<[From; 1]>,
    to: [To; 1],
}

#[derive(Serialize)]
struct From {
    source: Source,
}

#[derive(Serialize)]
struct Source {
    principals: [String; 2],
}

#[derive(Serialize)]
struct To {
    operation: Operation,
}

#[derive(Serialize)]
struct Operation {
    ports: [String; 1],
}
