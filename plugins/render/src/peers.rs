//! The peers and the ports that NetworkPolicy rules are made of.

use celld_sdk::{
    api::{
        CelldFleet,
        fleet::{Port, Protocol},
    },
    k8s::{
        api::networking::v1::{IPBlock, NetworkPolicyPeer, NetworkPolicyPort},
        apimachinery::pkg::util::intstr::IntOrString,
    },
};

use crate::metadata::{self, matching, pair};

pub fn members(fleet: &CelldFleet) -> NetworkPolicyPeer {
    NetworkPolicyPeer { pod_selector: Some(metadata::members(fleet)), ..Default::default() }
}

pub fn namespace(name: &str) -> NetworkPolicyPeer {
    NetworkPolicyPeer {
        namespace_selector: Some(matching(pair("kubernetes.io/metadata.name", name))),
        ..Default::default()
    }
}

pub fn pods_in(name: &str, key: &str, value: &str) -> NetworkPolicyPeer {
    NetworkPolicyPeer { pod_selector: Some(matching(pair(key, value))), ..namespace(name) }
}

pub fn ip_block(cidr: &str) -> NetworkPolicyPeer {
    ip_block_except(cidr, &[])
}

pub fn ip_block_except(cidr: &str, exceptions: &[&str]) -> NetworkPolicyPeer {
    let except = (!exceptions.is_empty()).then(|| exceptions.iter().map(ToString::to_string).collect());
    NetworkPolicyPeer { ip_block: Some(IPBlock { cidr: cidr.to_owned(), except }), ..Default::default() }
}

pub fn tcp(number: impl Into<i32>) -> NetworkPolicyPort {
    port(Port::tcp(number))
}

pub fn port(Port { port, protocol }: Port) -> NetworkPolicyPort {
    let protocol = if protocol == Protocol::Udp { "UDP" } else { "TCP" };
    NetworkPolicyPort { protocol: Some(protocol.to_owned()), port: Some(IntOrString::Int(port)), end_port: None }
}
