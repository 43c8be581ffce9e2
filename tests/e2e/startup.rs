//! Tests the operator's flags and start-up, on a cluster of their own.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
};

use anyhow::ensure;
use celld_testbed::Cluster;
use serde_json::json;

use crate::{
    clusters::{eventually, start_operator},
    fleet::{Fleet, condition},
    support::{Folder, PROGRAM, assert_has, image, ordered},
};

pub fn http_get(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn the_attestation_the_listeners_and_a_broken_configuration() {
    let cluster = Cluster::from_pool().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.2:0").unwrap());
    let [health, metrics] = listeners.map(|listener| listener.local_addr().unwrap().to_string());

    let flags =
        ["-network-policy-enforced=false", "-health-probe-bind-address", &health, "-metrics-bind-address", &metrics];
    let operator = cluster.start_operator(Path::new(PROGRAM), &flags).unwrap();
    let fleet = Fleet::create(&api, "shop", ordered());
    assert_has(&fleet.wait_for_reason("IsolationUnverified"), &["--network-policy-enforced"]);
    assert!(api.list("celldstoragereservations").unwrap().is_empty());
    assert_has(&(http_get(&health, "/healthz") + &http_get(&health, "/readyz")), &["200 OK"]);
    let labels = r#"{namespace="fleets",fleet="shop"}"#;
    assert_has(
        &http_get(&metrics, "/metrics"),
        &[&format!("\ncelld_fleet_blocked{labels} 1"), &format!("\ncelld_fleet_desired_replicas{labels} 3")],
    );
    Fleet::create(&api, "brief", json!({})).wait_for_reason("IsolationUnverified");
    api.delete("celldfleets", "brief").unwrap();
    eventually("its series to go", || {
        ensure!(!http_get(&metrics, "/metrics").contains("brief"));
        Ok(())
    });
    drop(operator);

    let operator = start_operator(&cluster, &[]);
    fleet.settled();
    drop(operator);

    // A configuration that is named and missing never means the built-ins.
    let _operator = start_operator(&cluster, &["--config", Folder::new().path().join("absent.yaml").to_str().unwrap()]);
    fleet.edit(json!({"runtimeImage": image('b'), "replicas": 4}));
    assert_has(&fleet.wait_for_reason("PolicyBlocked"), &["absent.yaml"]);
    assert_eq!(condition(&fleet.has_members(4), "PolicyReady")["reason"], "PluginUnavailable");
    assert_eq!(fleet.workload()["spec"]["template"]["spec"]["containers"][0]["image"], image('a'));
    fleet.delete();
}
