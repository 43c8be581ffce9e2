//! The Service for the application and the one for peers.

use celld_sdk::{
    api::{CelldFleet, names},
    k8s::{
        api::core::v1::{Service, ServicePort, ServiceSpec},
        apimachinery::pkg::util::intstr::IntOrString,
    },
};

use crate::metadata;

pub fn application(fleet: &CelldFleet) -> Service {
    service(fleet, fleet.name(), spec(fleet, port("application", names::APPLICATION_PORT)))
}

pub fn peers(fleet: &CelldFleet) -> Service {
    // Without the hint, a mesh would sniff the peer protocol and treat it as HTTP.
    let port = ServicePort { app_protocol: Some("tcp".to_owned()), ..port("peer", names::PEER_PORT) };
    let spec = ServiceSpec {
        cluster_ip: Some("None".to_owned()),
        // A restarted member recovers from its peers before either side is Ready.
        publish_not_ready_addresses: Some(true),
        ..spec(fleet, port)
    };
    service(fleet, &fleet.peer_service_name(), spec)
}

fn service(fleet: &CelldFleet, name: &str, spec: ServiceSpec) -> Service {
    Service { metadata: metadata::child(fleet, name), spec: Some(spec), status: None }
}

fn spec(fleet: &CelldFleet, port: ServicePort) -> ServiceSpec {
    ServiceSpec {
        type_: Some("ClusterIP".to_owned()),
        selector: Some(fleet.owner_label()),
        ports: Some(vec![port]),
        ..Default::default()
    }
}

fn port(name: &str, port: i32) -> ServicePort {
    ServicePort { name: Some(name.to_owned()), port, target_port: Some(IntOrString::Int(port)), ..Default::default() }
}
