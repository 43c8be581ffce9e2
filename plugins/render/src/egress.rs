//! The rules for what members, and so their Workers, may call.

use celld_sdk::{
    Result,
    api::{
        address::{Cidr, GKE_METADATA_SERVERS, HttpUrl, NODE_DNS_NETWORKS, host_and_port},
        fleet::{Egress, Port, Protocol, Provider},
        names::{self, PEER_PORT},
    },
    k8s::api::networking::v1::{NetworkPolicyEgressRule, NetworkPolicyPeer, NetworkPolicyPort},
    render::Input,
};

use crate::{
    metadata::matching,
    peers::{self, ip_block, ip_block_except, pods_in, port, tcp},
};

const ISTIOD_PORT: i32 = 15012;

/// On IPv6, the DNS Service has a unique local address.
const NODE_DNS_NETWORK_IPV6: &str = "fc00::/7";

/// Returns the addresses at which the EKS Pod Identity agent serves credentials.
pub fn pod_identity_agent(input: &Input) -> &'static [&'static str] {
    const ADDRESSES: [&str; 2] = ["169.254.170.23/32", "fd00:ec2::23/128"];
    if input.is_ipv6 { &ADDRESSES } else { &ADDRESSES[..1] }
}

pub fn rules(input: &Input) -> Result<Vec<NetworkPolicyEgressRule>> {
    let spec = &input.fleet.spec;
    let agent = pod_identity_agent(input).iter().copied().map(ip_block).collect();
    let mut rules = vec![
        allow(peers::members(&input.fleet), vec![tcp(PEER_PORT)]),
        dns(input),
        // Object stores and token services have no addresses that a policy could list.
        NetworkPolicyEgressRule { to: None, ports: Some(vec![tcp(443)]) },
        NetworkPolicyEgressRule { to: Some(agent), ports: Some(vec![tcp(80)]) },
    ];
    if input.operator.local_test {
        rules.push(allow(pods_in("celld-test-store", "app", "minio"), vec![tcp(9000)]));
    }
    let store = spec.storage.store();
    if let Some(endpoint) = store.endpoint.filter(|endpoint| !endpoint.egress.is_absent()) {
        rules.push(allow(destination_without_metadata(&endpoint.egress), vec![url_port(&endpoint.url)?]));
    }
    if store.provider == Provider::Gcs && store.uses_workload_identity() {
        rules.extend(GKE_METADATA_SERVERS.map(|(address, port)| allow(ip_block(address), vec![tcp(port)])));
    }
    if let Some(telemetry) = &spec.telemetry {
        rules.push(allow(destination(&telemetry.egress), vec![url_port(&telemetry.collector_url)?]));
    }
    if let Some(kafka) = spec.export.as_ref().and_then(|export| export.kafka.as_ref()) {
        rules.push(allow(destination(&kafka.egress), broker_ports(&kafka.brokers)?));
    }
    if let Some(namespace) = istio_control_plane(input) {
        rules.push(allow(pods_in(namespace, "app", "istiod"), vec![tcp(ISTIOD_PORT)]));
    }
    for rule in &spec.egress {
        rules.push(allow(destination_without_metadata(&rule.to), rule.ports.iter().copied().map(port).collect()));
    }
    Ok(rules)
}

fn allow(peer: NetworkPolicyPeer, ports: Vec<NetworkPolicyPort>) -> NetworkPolicyEgressRule {
    NetworkPolicyEgressRule { to: Some(vec![peer]), ports: Some(ports) }
}

fn dns(input: &Input) -> NetworkPolicyEgressRule {
    let mut servers =
        vec![pods_in("kube-system", "k8s-app", "kube-dns"), pods_in("kube-system", "k8s-app", names::NODE_LOCAL_DNS)];
    servers.extend(NODE_DNS_NETWORKS.map(ip_block));
    if input.is_ipv6 {
        servers.push(network_without_metadata(NODE_DNS_NETWORK_IPV6));
    }
    let ports = vec![tcp(53), port(Port { port: 53, protocol: Protocol::Udp })];
    NetworkPolicyEgressRule { to: Some(servers), ports: Some(ports) }
}

fn url_port(url: &str) -> Result<NetworkPolicyPort> {
    Ok(tcp(HttpUrl::parse(url).map_err(|fault| format!("the URL {url} {fault}"))?.port))
}

fn broker_ports(brokers: &[String]) -> Result<Vec<NetworkPolicyPort>> {
    let mut ports = Vec::new();
    for broker in brokers {
        let (_, number) = host_and_port(broker).map_err(|fault| format!("the broker {broker} {fault}"))?;
        if !ports.contains(&tcp(number)) {
            ports.push(tcp(number));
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
            ..egress.namespace.as_deref().filter(|name| !name.is_empty()).map(peers::namespace).unwrap_or_default()
        },
    }
}

fn destination_without_metadata(egress: &Egress) -> NetworkPolicyPeer {
    egress.cidr.as_deref().map_or_else(|| destination(egress), network_without_metadata)
}

/// Returns the network without the nodes' metadata addresses, unless it is exactly such an address. The guard asks for
/// an administrator's consent to that.
fn network_without_metadata(cidr: &str) -> NetworkPolicyPeer {
    match Cidr::parse(cidr) {
        Some(network) if !network.is_single() => ip_block_except(cidr, &network.metadata_addresses()),
        _ => ip_block(cidr),
    }
}
