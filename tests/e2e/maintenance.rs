//! Tests a full stop, a `StopAll` upgrade and the growth of disks. The campaign kills the operator at each of their writes.

use serde_json::{Value, json};

use crate::{
    clusters::{command, namespace, operator_log, shared},
    fleet::{CLAIMS, FLEETS, Fleet, condition},
    preview::single,
    support::{assert_has, merged, persistent, text},
};

fn version(tag: &str, digit: &str) -> Value {
    json!({"runtimeImage": format!("registry.example.com/celld:{tag}@sha256:{}", digit.repeat(64))})
}

#[test]
fn a_stopped_fleet_keeps_its_disks_and_count_and_its_disks_grow() {
    let api = namespace("stopped");
    let fleet = Fleet::running(&api, "shop", merged(persistent(), json!({"replicas": 4})));
    fleet.scale(3);
    let reservation = fleet.has_members(3)["reservation"].take();
    let disks = fleet.uids(CLAIMS);

    fleet.edit(json!({"maintenance": {"stopped": true}}));
    assert_has(&fleet.wait_for_reason("Stopped"), &["start 3 members"]);
    // A Pod's object outlasts its process by a moment.
    let has_ended = |pod: &Value| ["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"]));
    assert!(fleet.owned("pods").iter().all(has_ended), "{:?}", fleet.owned("pods"));
    let expanded = |count: usize| {
        fleet.status_where("larger disks", |status| {
            let sizes = fleet.owned(CLAIMS).into_iter().map(|claim| claim["status"]["capacity"]["storage"].clone());
            sizes.eq(vec!["20Gi"; count]) && condition(status, "DisksExpanded")["status"] == "True"
        })
    };
    fleet.edit(json!({"storage": {"sizeGiB": 20}}));
    assert_eq!(expanded(4)["lastAppliedReplicas"], 3);

    fleet.edit(json!({"maintenance": {"stopped": false}}));
    assert_eq!((&fleet.has_members(3)["reservation"], fleet.uids(CLAIMS)), (&reservation, disks));
    fleet.scale(5);
    fleet.has_members(5);
    expanded(5);
    let changes = ["from 4 to 3 members, because spec.replicas is 3", "from 3 to 0", "from 0 to 3", "from 4 to 5"];
    command(shared(), "explain shop -n stopped").ends(0, &changes);
    assert_has(&operator_log(), &changes);
}

#[test]
fn a_class_that_cannot_expand_is_named_and_blocks_nothing() {
    let api = namespace("fixed-size");
    let mut class = api.get("storageclasses", celld_testbed::STORAGE_CLASS).unwrap().unwrap();
    class["metadata"] = json!({"name": "fixed-size"});
    class["allowVolumeExpansion"] = false.into();
    api.create("storageclasses", &class).unwrap();
    let spec = merged(merged(persistent(), single()), json!({"storage": {"storageClassName": "fixed-size"}}));
    let fleet = Fleet::running(&api, "shop", spec);
    fleet.edit(json!({"storage": {"sizeGiB": 20}}));
    fleet.has_event("Warning ExpansionUnsupported");
    fleet.settled();
    command(shared(), "status shop -n fixed-size").ends(0, &["The StorageClass fixed-size does not allow expansion"]);
    api.patch("storageclasses", "fixed-size", &json!({"allowVolumeExpansion": true})).unwrap();
    fleet.has_event("Normal Expanded");
}

#[test]
fn an_upgrade_that_cannot_roll_waits_for_stop_all_and_never_mixes_versions() {
    let api = namespace("stop-all");
    let fleets = [("chat", json!({})), ("shop", persistent())]
        .map(|(name, layout)| Fleet::create(&api, name, merged(layout, version("0.4.1", "4"))));
    let disks = fleets.each_ref().map(|fleet| {
        fleet.settled();
        fleet.edit(version("0.5.0", "5"));
        assert_has(&fleet.wait_for_reason("InvalidConfiguration"), &["0.4.1 and 0.5.0", "StopAll"]);
        fleet.edit(json!({"maintenance": {"upgradeStrategy": "StopAll"}}));
        fleet.uids(CLAIMS)
    });
    for (fleet, disks) in fleets.iter().zip(disks) {
        assert_has(text(&fleet.settled()["runtimeImage"]), &[":0.5.0@"]);
        assert!(fleet.owned("pods").iter().all(|pod| pod["spec"].to_string().contains(":0.5.0@")));
        assert!(!shared().nodes.bucket(&format!("s3://stop-all-{}", fleet.name)).had_mixed_versions);
        assert_eq!(fleet.uids(CLAIMS), disks);
        fleet.status_where("the application", |status| status["application"]["observedVersion"].is_object());
    }
    fleets[0].edit(version("0.4.1", "4"));
    assert_has(
        &fleets[0].wait_for_reason("InvalidConfiguration"),
        &["can lose writes", "allow-downgrade=0.5.0-to-0.4.1"],
    );
    let wide = shared().kubectl(&["get", FLEETS, "-n=stop-all", "-o=wide"], "").unwrap();
    assert_has(&wide, &["APPLICATION", "5b1f6e0c9d2a4877", "celld:0.5.0@sha256:555"]);
    command(shared(), "status -n stop-all").ends(0, &["celld:0.5.0", "5b1f6e0c9d2a4877"]);
    command(shared(), "status shop -n stop-all").ends(0, &["Image        registry", "Application  5b1f6e0c9d2a4877"]);
}
