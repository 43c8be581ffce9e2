//! Checks that nothing outside the fleet can reach port 8081, which has no authentication and can stop a member.

use std::collections::BTreeMap;

use celld_api::{
    CelldFleet,
    fleet::Part,
    names::{APPLICATION_PORT, CONTAINER, PEER_PORT, ROUTER},
};
use celld_model::{Options, Rule, Violation, ensure};
use serde_json::Value;

const EXPOSED: &str = "this would open port 8081 beyond the fleet; leave it out";

pub fn check(objects: &BTreeMap<Part, Value>) -> Result<(), Violation> {
    let spec = |part| objects.get(&part).map_or(&Value::Null, |object| &object["spec"]);

    let peers = spec(Part::PeerService);
    ensure(peers.get("type").is_none_or(|kind| kind == "ClusterIP"), Rule::PeerPort, "peerService.spec.type", EXPOSED)?;
    ensure(peers.get("externalIPs").is_none(), Rule::PeerPort, "peerService.spec.externalIPs", EXPOSED)?;

    let pod = &spec(Part::Workload)["template"]["spec"];
    ensure(pod["hostNetwork"] != true, Rule::PeerPort, "workload.spec.template.spec.hostNetwork", EXPOSED)?;
    let containers = list(&pod["containers"]).iter().chain(list(&pod["initContainers"]));
    let peer_ports: Vec<_> = containers
        .flat_map(|container| list(&container["ports"]))
        .filter(|port| port["containerPort"] == PEER_PORT)
        .collect();
    let on_host = peer_ports.iter().any(|port| port.get("hostPort").is_some_and(|number| number != 0));
    ensure(!on_host, Rule::PeerPort, "workload.spec.template.spec.containers[*].ports[*].hostPort", EXPOSED)?;

    // The rule is about the internal listener, whichever port it would be moved to.
    for container in list(&pod["containers"]).iter().filter(|container| container["name"] == CONTAINER) {
        let last = list(&container["env"]).iter().rfind(|variable| variable["name"] == "CELLD_INTERNAL_ADDR");
        let stays = last
            .and_then(|variable| variable["value"].as_str())
            .is_some_and(|address| address.ends_with(&format!(":{PEER_PORT}")));
        let field = "workload.spec.template.spec.containers[celld].env[CELLD_INTERNAL_ADDR]";
        ensure(
            stays,
            Rule::PeerPort,
            field,
            "the internal listener must stay on port 8081; keep it as the built-in renders it",
        )?;
    }

    // Routes lead to this Service, so it counts as external whatever its type.
    for (index, port) in list(&spec(Part::Service)["ports"]).iter().enumerate() {
        let target = port.get("targetPort").filter(|target| **target != 0 && **target != "").unwrap_or(&port["port"]);
        // During a rollout, the port name `peer` may still resolve in Pods of the built-in's template.
        let is_peer = *target == PEER_PORT || target == "peer" || peer_ports.iter().any(|peer| peer["name"] == *target);
        ensure(!is_peer, Rule::PeerPort, format!("service.spec.ports[{index}].targetPort"), EXPOSED)?;
    }
    Ok(())
}

/// Checks that a route leads only to port 8080 of the fleet's Service or, for a preview, of the router's Service. The
/// route's NetworkPolicy may admit only that port.
pub fn check_routing(fleet: &CelldFleet, options: &Options, part: Part, object: &Value) -> Result<(), Violation> {
    let spec = &object["spec"];
    let is_application = |name: &Value, port: &Value| {
        (name == fleet.name() || name == ROUTER && options.is_behind_router(fleet)) && *port == APPLICATION_PORT
    };
    let is_safe = match part {
        Part::Ingress => {
            let paths = list(&spec["rules"]).iter().flat_map(|rule| list(&rule["http"]["paths"]));
            let mut backends = paths.map(|path| &path["backend"]).chain(spec.get("defaultBackend"));
            backends.all(|backend| is_application(&backend["service"]["name"], &backend["service"]["port"]["number"]))
        }
        Part::HttpRoute => list(&spec["rules"]).iter().all(|rule| {
            let filters = list(&rule["backendRefs"]).iter().chain([rule]).flat_map(|owner| list(&owner["filters"]));
            let mirrors = filters
                .flat_map(|filter| [&filter["requestMirror"], &filter["externalAuth"]])
                .filter_map(|caller| caller.get("backendRef"));
            list(&rule["backendRefs"]).iter().chain(mirrors).all(|backend| {
                is_application(&backend["name"], &backend["port"])
                    && backend.get("kind").is_none_or(|kind| kind == "Service")
                    && backend.get("group").is_none_or(|group| group == "")
                    && backend.get("namespace").is_none_or(|namespace| namespace == fleet.namespace())
            })
        }),
        _ => list(&spec["ingress"]).iter().all(|rule| {
            let ports = list(&rule["ports"]);
            !ports.is_empty()
                && ports.iter().all(|port| port["port"] == APPLICATION_PORT && port.get("endPort").is_none())
        }),
    };
    ensure(
        is_safe,
        Rule::PeerPort,
        format!("{}.spec", part.key()),
        "routing may lead only to port 8080 of the fleet's own Service; use that",
    )
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
