//! The NetworkPolicies for the traffic to and from the members.

use celld_sdk::{
    Result,
    api::{
        CelldFleet,
        fleet::RoutingSource,
        names::{self, APPLICATION_PORT, PEER_PORT},
    },
    k8s::api::networking::v1::{NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicySpec},
    render::Input,
};

use crate::{
    egress,
    metadata::{self, matching, pair},
    peers::{ip_block, members, namespace, pods_in, tcp},
};

pub fn render(input: &Input) -> Result<NetworkPolicy> {
    let fleet = &input.fleet;
    let operator = pods_in(&input.operator.namespace, "app.kubernetes.io/name", "celld-operator");
    let local_pods =
        |key, value| NetworkPolicyPeer { pod_selector: Some(matching(pair(key, value))), ..Default::default() };
    let mut clients = vec![local_pods(names::CLIENT_OF, fleet.name())];
    if input.router.is_some() {
        clients.push(local_pods("app.kubernetes.io/name", names::ROUTER));
    }
    let ingress = vec![
        NetworkPolicyIngressRule { from: Some(vec![members(fleet), operator]), ports: Some(vec![tcp(PEER_PORT)]) },
        NetworkPolicyIngressRule { from: Some(clients), ports: Some(vec![tcp(APPLICATION_PORT)]) },
    ];
    let spec = NetworkPolicySpec {
        pod_selector: Some(metadata::members(fleet)),
        policy_types: Some(vec!["Ingress".to_owned(), "Egress".to_owned()]),
        ingress: Some(ingress),
        egress: Some(egress::rules(input)?),
    };
    Ok(NetworkPolicy { metadata: metadata::child(fleet, fleet.name()), spec: Some(spec) })
}

/// Lets the proxies and the load balancers of a route reach the application, and nothing else.
pub fn for_routing(fleet: &CelldFleet, source: &RoutingSource) -> NetworkPolicy {
    let mut callers = Vec::new();
    if !source.pod_labels.is_empty() {
        let pod_selector = Some(matching(source.pod_labels.clone()));
        callers.push(NetworkPolicyPeer { pod_selector, ..namespace(&source.namespace) });
    }
    callers.extend(source.cidrs.iter().map(|cidr| ip_block(cidr)));
    // A rule with no peers would admit everyone.
    let rule = (!callers.is_empty())
        .then(|| NetworkPolicyIngressRule { from: Some(callers), ports: Some(vec![tcp(APPLICATION_PORT)]) });
    let spec = NetworkPolicySpec {
        pod_selector: Some(metadata::members(fleet)),
        policy_types: Some(vec!["Ingress".to_owned()]),
        ingress: rule.map(|rule| vec![rule]),
        egress: None,
    };
    NetworkPolicy { metadata: metadata::child(fleet, &fleet.routing_name()), spec: Some(spec) }
}
