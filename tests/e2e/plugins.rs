//! Custom plugins on a live fleet, and what still works when they fail.

use anyhow::Context;
use celld_testbed::Cluster;
use serde_json::json;

use crate::{
    clusters::{eventually, namespace, operator_log, start_operator},
    fleet::{Fleet, condition},
    support::{self, Folder, assert_has, image, items, merged, ordered, persistent, text},
};

#[test]
fn a_stage_changes_the_objects_and_removing_it_undoes_that() {
    let fleet = Fleet::running(&namespace("stage"), "shop", persistent());
    let plain = fleet.workload()["spec"].clone();
    fleet.use_plugin(Some("spot"));
    let status = fleet
        .status_where("the stage", |status| items(&status["policies"]).iter().any(|policy| policy["name"] == "spot"));
    let digest = celld_catalog::ComponentDigest::of(celld_testbed::guests::CONFIGURABLE).to_string();
    assert!(
        items(&status["policies"])
            .contains(&json!({"role": "render", "name": "spot", "state": "Active", "digest": digest}))
    );
    fleet.settled();
    assert!(fleet.owned("pods").iter().all(|pod| pod["spec"]["tolerations"][0]["key"] == "spot"));
    assert_eq!(fleet.child("services")["metadata"]["labels"]["team"], "web");

    fleet.use_plugin(None);
    fleet.status_where("the plain template", |_| fleet.workload()["spec"] == plain);
    let service = fleet.child("services");
    assert!(service["metadata"]["labels"].get("team").is_none() && service["metadata"].get("annotations").is_none());
}

#[test]
fn under_every_failure_a_person_can_scale_pause_and_delete() {
    let api = namespace("failures");
    for (plugin, reason, policy_reason, words) in [
        ("panics", "PolicyBlocked", "PluginFailed", "no luck"),
        ("spins", "PolicyBlocked", "PluginFailed", "time limit of 100ms"),
        ("missing", "PolicyBlocked", "PluginUnavailable", "absent.wasm"),
        ("hook", "PolicyBlocked", "GuardRefused", "lifecycle"),
        ("broken-rules", "PolicyBlocked", "PluginFailed", "no luck"),
        ("house-rules", "InvalidConfiguration", "PoliciesActive", "the label team is missing"),
        ("unschedulable", "InfrastructureBlocked", "PoliciesActive", "not a label"),
    ] {
        let fleet = Fleet::running(&api, plugin, ordered());
        let template = fleet.workload()["spec"]["template"].clone();
        fleet.use_plugin(Some(plugin));
        assert_has(&fleet.wait_for_reason(reason), &[words]);

        fleet.edit(json!({"runtimeImage": image('b'), "replicas": 4}));
        assert_eq!(condition(&fleet.has_members(4), "PolicyReady")["reason"], policy_reason, "{plugin}");
        fleet.scale(3);
        fleet.has_members(3);
        assert_eq!(fleet.workload()["spec"]["template"], template, "{plugin}");
        fleet.edit(json!({"maintenance": {"paused": true}}));
        fleet.status_where("the pause", |status| condition(status, "MaintenancePaused")["status"] == "True");
        fleet.delete();
    }
}

#[test]
fn a_spinning_plugin_delays_only_its_own_fleets() {
    // The test has its own operator and kills it at the end, so the queued calls do not keep the processor busy.
    let cluster = Cluster::from_pool().unwrap();
    let folder = Folder::new();
    let api = cluster.fleet_namespace("spinning").unwrap();
    let limits = json!({"fuel": 1_000_000_000_000_u64, "timeout": "4s", "concurrency": 1});
    let config = folder.configure(&json!({
        "plugins": {"spins": {"file": "configurable.wasm", "settings": {"spin": -1}, "limits": limits}},
        "bindings": [{"match": {"labels": {"plugin": "spins"}}, "render": ["builtin", "spins"]}],
    }));
    let _operator = start_operator(&cluster, &["--config", config.to_str().unwrap()]);
    let create = |name: &str| {
        let manifest =
            merged(support::fleet("spinning", name, json!({})), json!({"metadata": {"labels": {"plugin": "spins"}}}));
        Fleet::from_manifest(&api, &manifest)
    };
    // One at a time and four seconds each, these keep their plugin busy for a minute.
    let stuck: Vec<_> = (0..15).map(|index| create(&format!("stuck{index}"))).collect();
    Fleet::running(&api, "healthy", json!({}));
    assert!(
        stuck.iter().any(|fleet| fleet.get()["status"].get("conditions").is_none()),
        "the healthy fleet waited for all the others"
    );
    let first = eventually("a call to time out", || {
        let is_blocked = |fleet: &&Fleet| condition(&fleet.get()["status"], "Blocked")["reason"] == "PolicyBlocked";
        stuck.iter().find(is_blocked).context("no fleet is blocked")
    });
    assert_has(&first.wait_for_reason("PolicyBlocked"), &["plugin spins", "time limit of 4s"]);
}

#[test]
fn a_guests_lines_reach_the_log_as_data_and_within_their_limit() {
    let manifest =
        merged(support::fleet("chatty", "shop", json!({})), json!({"metadata": {"labels": {"plugin": "chatty"}}}));
    Fleet::from_manifest(&namespace("chatty"), &manifest).settled();
    let log = operator_log();
    let lines = log
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let own: Vec<_> = lines.filter(|line| line["plugin"] == "chatty" && line["span"]["fleet"] == "shop").collect();
    assert_eq!(own[0]["message"], "line 0 [2J forged");
    assert_has(text(&own[4]["message"]), &["dropped 1996 lines", "limits.log"]);
}
