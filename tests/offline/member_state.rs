//! Tests what the operator takes from a member's `/state` and from Metrics Server, and what it refuses.

use celld_model::samples::{MemberState, PodMetricsList, StateError};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{merged, yaml};

fn reply(patch: Value) -> String {
    let base = yaml(
        "{owned_cells: 5, occupied: 3, capacity_waiting: 1, activation_waiting: 0, restoring: 0, residents: [a, b], later_field: {a: 1},
          node_load: {sampled_ms: 9, pressured: false, memory_headroom: true, draining: false, rebalance_paused: false,
                      resident_cells: 3, rss_bytes: 1048577, in_use_bytes: 5},
          deployment: {version: v, prefix: p, generation: 4, swapping: 1, cells: {a: 4, b: 3, c: 1}},
          shutdown: {schema_version: 1, runtime_generation: g}}",
    );
    merged(base, patch).to_string()
}

fn read(text: &str) -> Result<MemberState, StateError> {
    MemberState::read(text.as_bytes(), Timestamp::UNIX_EPOCH)
}

#[test]
fn one_reply_serves_capacity_and_the_application() {
    let state = read(&reply(json!({}))).unwrap();
    let (runtime, deployment) = (state.runtime.unwrap(), state.deployment.unwrap());
    assert_eq!(
        (runtime.memory_mib, runtime.capacity_waiting, deployment.pending_cells, deployment.swapping_cells),
        (2, 1, 2, 1)
    );
    let kept: Value = serde_json::from_str(&runtime.state).unwrap();
    assert!(
        kept["later_field"]["a"] == 1 && kept.get("residents").is_none() && kept["deployment"].get("cells").is_none()
    );
}

#[test]
fn a_reply_of_stock_celld_has_no_shutdown_object_and_serves_both() {
    let state = read(&reply(json!({"shutdown": null}))).unwrap();
    assert_eq!((state.runtime.unwrap().resident_cells, state.deployment.unwrap().runtime_generation), (3, None));
    let older_build = read(&reply(json!({"shutdown": null, "node_load": null}))).unwrap();
    assert_eq!(older_build.runtime.unwrap_err(), StateError::Unsupported);
}

#[test]
fn each_reader_refuses_on_its_own() {
    let accepted = |text: String| read(&text).map(|state| (state.runtime.is_ok(), state.deployment.is_ok())).unwrap();
    for patch in [
        "{shutdown: {schema_version: 2}}",
        "{shutdown: {schema_version: null}}",
        "{occupied: null}",
        "{restoring: -1}",
        "{node_load: {pressured: 'no'}}",
        "{node_load: {rss_bytes: 1125899906842625}}",
    ] {
        assert_eq!(accepted(reply(yaml(patch))), (false, true), "{patch}");
    }
    for patch in [
        "{version: ''}",
        "{generation: 0}",
        "{cells: {a: 5}}",
        "{cells: {a: '4'}}",
        "{cells: {a: 1.5}}",
        "{cells: {a: [1]}}",
        "{cells: []}",
        "{cells: null}",
    ] {
        assert_eq!(accepted(reply(json!({"deployment": yaml(patch)}))), (true, false), "{patch}");
    }
    assert_eq!(read(&reply(json!({"deployment": null}))).unwrap().deployment, Err(StateError::Unsupported));
}

#[test]
fn a_reply_must_be_exactly_one_sound_object() {
    let nested = |depth: usize| format!("{{\"a\":{}1{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert!(read(&nested(64)).is_ok());
    for text in [
        format!("{} {{}}", reply(json!({}))),
        "[]".into(),
        r#"{"residents":[{"a":1,"\u0061":2}]}"#.into(),
        nested(65),
        reply(json!({}))[..99].into(),
    ] {
        assert!(read(&text).is_err(), "{text}");
    }
}

#[test]
fn a_hundred_thousand_cells_are_counted_and_not_kept() {
    let names: Vec<_> = (0..100_000).map(|cell| format!("\"Room:{cell:064x}\"")).collect();
    let (list, cells) = (names.join(","), names.join(":3,"));
    let text = reply(
        json!({"residents": "LIST", "published": "LIST", "a_new_list": "LIST", "deployment": {"cells": "CELLS"}}),
    );
    let state =
        read(&text.replace("\"LIST\"", &format!("[{list}]")).replace("\"CELLS\"", &format!("{{{cells}:3}}"))).unwrap();
    assert_eq!(state.deployment.unwrap().pending_cells, 100_000);
    assert!(state.runtime.unwrap().state.len() < 1000);
}

#[test]
fn metrics_are_the_celld_containers_alone_and_round_up() {
    let usage = |patch: &str| {
        let item = yaml(
            "{metadata: {name: p, namespace: n1}, timestamp: '2030-01-01T00:00:00Z', window: 1m0.5s,
              containers: [{name: proxy, usage: {cpu: '9', memory: 9Gi}}, {name: celld, usage: {cpu: 1000001n, memory: 1025Ki}}]}",
        );
        let list = json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetricsList", "items": [merged(item, yaml(patch))]});
        serde_json::from_value::<PodMetricsList>(list).unwrap().usage("n1", "p", Timestamp::UNIX_EPOCH)
    };
    let sound = usage("{}").unwrap();
    assert_eq!((sound.cpu_millicores, sound.memory_mib, sound.window_ms), (2, 2, 60_500));
    for patch in [
        "{metadata: {namespace: other}}",
        "{window: 0s}",
        "{containers: [{name: celld, usage: {cpu: -1m, memory: '1'}}]}",
        "{containers: [{name: celld, usage: {cpu: '1'}}]}",
    ] {
        assert!(usage(patch).is_err(), "{patch}");
    }
}
