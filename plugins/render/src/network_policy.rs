//! The NetworkPolicies for the traffic to and from the members.

use celld_sdk::{
    Result,
    api::{
        CelldFleet,
        address::{HttpUrl, host_and_port},
        fleet::{Egress, RoutingSource},
        names::{self, APPLICATION_PORT, PEER_PORT},
    },
    k8s::{
        api::networking::v1::{
            IPBlock, NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicyPeer,
            NetworkPolicyPort, NetworkPolicySpec,
        },
        apimachinery::pkg::util::intstr::IntOrString,
    },
    render::Input,
};

use crate::metadata::{self, matching, pair};

/// The address at which the EKS Pod Identity agent serves credentials.
pub const POD_IDENTITY_AGENT: &str = "169.254.170.23/32";
const ISTIOD_PORT: i32 = 15012;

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
        NetworkPolicyIngressRule { from: Some(vec![members(input), operator]), ports: Some(vec![tcp(PEER_PORT)]) },
        NetworkPolicyIngressRule { from: Some(clients), ports: Some(vec![tcp(APPLICATION_PORT)]) },
    ];
    let spec = NetworkPolicySpec {
        pod_selector: Some(metadata::members(fleet)),
        policy_types: Some(vec!["Ingress".to_owned(), "Egress".to_owned()]),
        ingress: Some(ingress),
        egress: Some(egress(input)?),
    };
    Ok(NetworkPolicy { metadata: metadata::child(fleet, fleet.name()), spec: Some(spec) })
}

/// Lets the proxies of a route reach the application, and nothing else.
pub fn for_routing(fleet: &CelldFleet, source: &RoutingSource) -> NetworkPolicy {
    let proxies =
        NetworkPolicyPeer { pod_selector: Some(matching(source.pod_labels.clone())), ..namespace(&source.namespace) };
    let spec = NetworkPolicySpec {
        pod_selector: Some(metadata::members(fleet)),
        policy_types: Some(vec!["Ingress".to_owned()]),
        ingress: Some(vec![NetworkPolicyIngressRule {
            from: Some(vec![proxies]),
            ports: Some(vec![tcp(APPLICATION_PORT)]),
        }]),
        egress: None,
    };
    NetworkPolicy { metadata: metadata::child(fleet, &fleet.routing_name()), spec: Some(spec) }
}

fn egress(input: &Input) -> Result<Vec<NetworkPolicyEgressRule>> {
    let spec = &input.fleet.spec;
    let allow = |peer, ports| NetworkPolicyEgressRule { to: Some(vec![peer]), ports: Some(ports) };
    let mut rules = vec![
        allow(members(input), vec![tcp(PEER_PORT)]),
        allow(pods_in("kube-system", "k8s-app", "kube-dns"), vec![tcp(53), port("UDP", 53)]),
        // S3 and STS have no addresses that a policy could list.
        NetworkPolicyEgressRule { to: None, ports: Some(vec![tcp(443)]) },
        allow(ip_block(POD_IDENTITY_AGENT), vec![tcp(80)]),
    ];
    if input.operator.local_test {
        rules.push(allow(pods_in("celld-test-store", "app", "minio"), vec![tcp(9000)]));
    }
    let store = spec.storage.endpoint.as_ref().map(|endpoint| (&endpoint.url, &endpoint.egress));
    let collector = spec.telemetry.as_ref().map(|telemetry| (&telemetry.collector_url, &telemetry.egress));
    for (url, egress) in store.into_iter().chain(collector) {
        let port = HttpUrl::parse(url).map_err(|fault| format!("the URL {url} {fault}"))?.port;
        rules.push(allow(destination(egress), vec![tcp(port.into())]));
    }
    if let Some(kafka) = spec.export.as_ref().and_then(|export| export.kafka.as_ref()) {
        rules.push(allow(destination(&kafka.egress), broker_ports(&kafka.brokers)?));
    }
    if let Some(namespace) = istio_control_plane(input) {
        rules.push(allow(pods_in(namespace, "app", "istiod"), vec![tcp(ISTIOD_PORT)]));
    }
    Ok(rules)
}

fn broker_ports(brokers: &[String]) -> Result<Vec<NetworkPolicyPort>> {
    let mut ports = Vec::new();
    for broker in brokers {
        let (_, number) = host_and_port(broker).map_err(|fault| format!("the broker {broker} {fault}"))?;
        let port = tcp(number.into());
        if !ports.contains(&port) {
            ports.push(port);
        }
    }
    Ok(ports)
}

/// Returns the namespace of istiod, for as long as any member may have a proxy.
fn istio_control_plane(input: &Input) -> Option<&str> {
    match &input.fleet.spec.mesh {
        Some(mesh) => Some(mesh.istio.control_plane()),
        None if input.mesh_transition => input.fleet.annotation(names::ISTIO_CONTROL_PLANE),
        None => None,
    }
}

fn destination(egress: &Egress) -> NetworkPolicyPeer {
    match egress.cidr.as_deref() {
        Some(cidr) => ip_block(cidr),
        None => NetworkPolicyPeer {
            pod_selector: Some(matching(egress.pod_labels.clone().unwrap_or_default())),
            ..egress.namespace.as_deref().filter(|name| !name.is_empty()).map(namespace).unwrap_or_default()
        },
    }
}

fn members(input: &Input) -> NetworkPolicyPeer {
    NetworkPolicyPeer { pod_selector: Some(metadata::members(&input.fleet)), ..Default::default() }
}

fn namespace(name: &str) -> NetworkPolicyPeer {
    NetworkPolicyPeer {
        namespace_selector: Some(matching(pair("kubernetes.io/metadata.name", name))),
        ..Default::default()
    }
}

fn pods_in(name: &str, key: &str, value: &str) -> NetworkPolicyPeer {
    NetworkPolicyPeer { pod_selector: Some(matching(pair(key, value))), ..namespace(name) }
}

fn ip_block(cidr: &str) -> NetworkPolicyPeer {
    NetworkPolicyPeer { ip_block: Some(IPBlock { cidr: cidr.to_owned(), except: None }), ..Default::default() }
}

fn tcp(number: i32) -> NetworkPolicyPort {
    port("TCP", number)
}

fn port(protocol: &str, number: i32) -> NetworkPolicyPort {
    NetworkPolicyPort { protocol: Some(protocol.to_owned()), port: Some(IntOrString::Int(number)), end_port: None }
}
