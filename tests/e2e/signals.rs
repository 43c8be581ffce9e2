//! Tests a capacity plugin that follows a signal from a real Prometheus.

use std::net::TcpListener;

use anyhow::ensure;
use celld_testbed::{Cluster, Prometheus};
use serde_json::json;

use crate::{
    capacity::policy,
    clusters::{eventually, start_operator},
    fleet::Fleet,
    support::{Folder, items, merged, text},
};

#[test]
fn a_signal_is_evaluated_for_each_fleet_and_is_unknown_when_it_has_no_value() {
    let cluster = Cluster::from_pool().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    // Prometheus scrapes the operator's own gauges, so the count of the fleet `model` is a real series.
    let gauges = TcpListener::bind("127.0.0.4:0").unwrap().local_addr().unwrap().to_string();
    let query = r#"sum(celld_fleet_ready_replicas{namespace="$namespace", fleet="model-${fleet}"})"#;
    let prometheus = Prometheus::scraping(&gauges).unwrap();
    let (header, password) = Prometheus::HEADER;
    let folder = Folder::new();
    let config = folder.configure(&json!({
        "prometheus": {"url": prometheus.url, "headers": {header: password}},
        "plugins": {"follower": {"file": "configurable.wasm", "settings": {"followSignal": "model"}, "signals": {"model": query}}},
        "bindings": [{"capacity": "follower"}],
    }));
    let _operator = start_operator(
        &cluster,
        &["--config", config.to_str().unwrap(), "--metrics-bind-address", &gauges, "--automatic-scale-in"],
    );

    let spec = merged(policy("Automatic"), json!({"capacity": {"scaleOutStep": 5}}));
    let (shop, chat) = (Fleet::create(&api, "shop", spec.clone()), Fleet::create(&api, "chat", spec));
    let model = Fleet::running(&api, "model-shop", json!({"replicas": 5}));
    shop.has_members(5);
    let status = chat.status_where("no series", |status| {
        text(&status["capacity"]["message"]).contains("the query matches no series")
    });
    assert_eq!(status["appliedReplicas"], 3);

    // The live fleet is simulated from the operator's own metrics, with the signal and the configuration's header.
    let manifest = cluster.kubectl(&["get", "-n", "fleets", "celldfleet", "shop", "-o", "yaml"], "").unwrap();
    let simulate = |flags: &str| {
        let line = format!("simulate -f - -o json --prometheus {} --since 10m --step 1s {flags}", prometheus.url);
        let run = folder.pipe(&line, &manifest);
        ensure!(run.code == 0, "{run:?}");
        let report = run.ends(0, &["so the run starts then"]).json();
        Ok(items(&report["steps"]).iter().map(|step| step["recommended"].as_i64().unwrap()).max())
    };
    // The run starts with the first sample of the fleet's load, so the signal stays at five until Prometheus has one.
    eventually("a simulation that follows the signal", || {
        let highest = simulate("--config config.yaml")?;
        ensure!(highest == Some(5), "{highest:?}");
        Ok(())
    });
    model.scale(4);
    shop.has_members(4);

    let cells = json!({"builtin": "cells-per-member", "settings": {"perMember": 1}});
    let server = json!({"url": prometheus.url, "headers": {header: password}});
    let config = json!({"prometheus": server, "plugins": {"cells": cells}, "bindings": [{"capacity": "cells"}]});
    folder.write("cells.yaml", config.to_string());
    // Each member has three cells, and the fleet has had at least three members.
    assert!(simulate("--config cells.yaml").unwrap() >= Some(9));
}
