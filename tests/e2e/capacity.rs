//! Fleets that a policy, a person or an autoscaler sizes, and the application status that shares their samples.

use celld_testbed::Load;
use serde_json::{Value, json};

use crate::{
    clusters::{namespace, requests, shared},
    fleet::{Fleet, condition},
    support::{assert_has, items, merged, ordered, persistent, text, yaml},
};

/// The shortest times that the API allows.
pub fn policy(mode: &str) -> Value {
    let times = "{sampleIntervalSeconds: 5, scaleOutStabilizationSeconds: 10, scaleOutCooldownSeconds: 30, redistributionObservationSeconds: 30,
        scaleInStabilizationSeconds: 60, scaleInCooldownSeconds: 60}";
    json!({"capacity": merged(yaml(times), json!({"mode": mode}))})
}

fn load(fleet: &Fleet, ordinals: std::ops::Range<u32>, load: Load) {
    ordinals
        .for_each(|ordinal| shared().nodes.set_load(&fleet.api.namespace, &format!("{}-{ordinal}", fleet.name), load));
}

pub fn cpu(cpu_millicores: u64) -> Load {
    Load { cpu_millicores, ..Load::default() }
}

#[track_caller]
pub fn decides(fleet: &Fleet, reason: &str) -> Value {
    fleet.status_where(reason, |status| status["capacity"]["reason"] == reason)
}

#[test]
fn load_rises_and_the_fleet_grows_once_the_mode_lets_it() {
    let fleet = Fleet::running(&namespace("growth"), "shop", merged(persistent(), policy("Shadow")));
    load(&fleet, 0..3, cpu(400));
    let status = decides(&fleet, "ScaleOutRecommended");
    assert_eq!(
        [
            &status["capacity"]["desiredReplicas"],
            &status["capacity"]["coveredReplicas"],
            &status["desiredReplicas"],
            &status["appliedReplicas"]
        ],
        [4, 3, 3, 3]
    );

    fleet.edit(json!({"capacity": {"mode": "ScaleOut"}}));
    let status = fleet.has_members(4);
    assert_eq!([&fleet.get()["spec"]["replicas"], &status["desiredReplicas"]], [3, 4]);
    let change = "Scaled from 3 to 4 members, because the capacity plugin builtin asked for it: ScaleOutRecommended";
    crate::clusters::command(shared(), "explain shop -n growth --last 1").ends(0, &[change, "1 of "]);
    assert_has(&crate::clusters::operator_log(), &[change]);
    let annotations = fleet.api.get("celldstoragereservations", text(&status["reservation"])).unwrap().unwrap()["metadata"]["annotations"].clone();
    let record: Value = serde_json::from_str(text(&annotations["celld.eric.dev/current-operation"])).unwrap();
    assert!(
        record["Version"] == 1
            && record["FleetUID"] == fleet.uid
            && record["Capacity"]["LastAction"].is_string()
            && record["Capacity"]["LastManual"] == 3
    );
    assert_has(text(&annotations["celld.eric.dev/capacity-state"]), &["\"plugin\":\"builtin\""]);
    assert!(requests(shared(), "growth").iter().all(|request| request.code != 403));

    // A person's count skips the cooldown and the bounds, and the policy goes on from it.
    load(&fleet, 0..3, cpu(100));
    shared().nodes.crash_member("growth", "shop-5");
    fleet.edit(json!({"replicas": 7, "capacity": {"maxReplicas": 5}}));
    fleet.status_where("six of seven members", |status| status["appliedReplicas"] == 7 && status["readyReplicas"] == 6);
    fleet.scale(6);
    assert_eq!(decides(&fleet, "ManualOverride")["desiredReplicas"], 6);
    shared().nodes.fix_member("growth", "shop-5");
    fleet.has_members(6);
    assert_eq!(decides(&fleet, "WithinThresholds")["desiredReplicas"], 6);

    let unfinished = merged(record, json!({"Operation": {"ID": "1", "Kind": "Contraction"}})).to_string();
    let annotations = json!({"metadata": {"annotations": {"celld.eric.dev/current-operation": unfinished}}});
    fleet.api.patch("celldstoragereservations", text(&status["reservation"]), &annotations).unwrap();
    fleet.has_event("Normal OperationSuperseded");
    fleet.delete();
}

#[test]
fn a_quiet_fleet_is_told_of_the_switch_and_keeps_its_members() {
    let fleet = Fleet::running(
        &namespace("quiet"),
        "shop",
        merged(merged(ordered(), policy("Automatic")), json!({"replicas": 4})),
    );
    load(&fleet, 0..4, cpu(10));
    let status = decides(&fleet, "ScaleInRecommended");
    assert_has(text(&status["capacity"]["message"]), &["--automatic-scale-in"]);
    assert_eq!([&status["capacity"]["desiredReplicas"], &status["appliedReplicas"]], [3, 4]);
    fleet.delete();
}

#[test]
fn a_removal_waits_until_a_survivor_could_take_the_load() {
    let spec = json!({"replicas": 4, "capacity": {"cpuHighMillicores": 120}});
    let fleet = Fleet::running(&namespace("uncertain"), "shop", merged(merged(ordered(), policy("Automatic")), spec));
    fleet.use_plugin(Some("shrinks"));
    load(&fleet, 0..4, cpu(70));
    assert_has(&fleet.wait_for_reason("CapacityUncertain"), &["the load of shop-3", "past a high threshold"]);
    assert_eq!(fleet.workload()["spec"]["replicas"], 4);
    load(&fleet, 3..4, cpu(10));
    fleet.has_members(3);
    fleet.settled();
    fleet.delete();
}

#[test]
fn a_metrics_server_that_is_down_is_reported_with_its_status() {
    let fleet = Fleet::running(&namespace("metrics-unavailable"), "shop", policy("ScaleOut"));
    fleet.status_where("the cause", |status| text(&status["capacity"]["message"]).contains("answered with status 503"));
    fleet.delete();
}

#[test]
fn a_member_or_a_source_that_fails_is_named() {
    let fleet = Fleet::running(&namespace("unknown"), "shop", merged(ordered(), policy("ScaleOut")));
    let tells = |reason: &str, words: &str| {
        fleet.status_where(words, |status| {
            status["capacity"]["reason"] == reason && text(&status["capacity"]["message"]).contains(words)
        })
    };
    decides(&fleet, "WithinThresholds");
    load(&fleet, 1..2, Load { is_measured: false, ..Load::default() });
    tells("IncompleteMetrics", "shop-1, Metrics Server");
    load(&fleet, 1..2, Load { is_silent: true, ..Load::default() });
    let status = tells("PendingCapacity", "shop-1, /state: it did not answer in time");
    assert_eq!(
        (&status["application"]["nodes"][1]["reason"], &condition(&status, "Ready")["status"]),
        (&json!("Unavailable"), &json!("True"))
    );
    fleet.delete();
}

#[test]
fn the_application_status_follows_the_members() {
    let fleet = Fleet::running(&namespace("versions"), "shop", ordered());
    let agrees = |reason: &str| {
        fleet.status_where(reason, |status| condition(status, "ApplicationConverged")["reason"] == reason)["application"].clone()
    };
    assert_eq!(items(&agrees("Converged")["nodes"]).len(), 3);
    // Past a mebibyte, so that the reply is streamed.
    load(&fleet, 2..3, Load { version: "next", resident_cells: 5000, ..Load::default() });
    let mixed = agrees("MixedVersions");
    assert!(items(&mixed["versions"]).len() == 2 && mixed.get("observedVersion").is_none());
    load(&fleet, 0..3, Load { version: "next", ..Load::default() });
    assert_eq!(agrees("Converged")["observedVersion"], json!({"version": "next", "prefix": "deploy/app/next"}));
}

#[test]
fn a_real_autoscaler_sizes_an_external_fleet() {
    let fleet = Fleet::running(&namespace("external"), "shop", merged(ordered(), policy("External")));
    let autoscaler = "{metadata: {name: shop}, spec: {minReplicas: 3, maxReplicas: 5, behavior: {scaleDown: {stabilizationWindowSeconds: 0}},
        scaleTargetRef: {apiVersion: celld.eric.dev/v1alpha1, kind: CelldFleet, name: shop},
        metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 150m}}}]}}";
    fleet.api.create("horizontalpodautoscalers", &yaml(autoscaler)).unwrap();
    load(&fleet, 0..5, cpu(400));
    assert_eq!(fleet.has_members(5)["capacity"]["reason"], "ExternalOwner");
    load(&fleet, 0..5, cpu(10));
    fleet.has_members(3);
    fleet.api.delete("horizontalpodautoscalers", "shop").unwrap();
}

#[test]
fn zero_and_a_hundred_are_clamped_and_a_failed_policy_holds() {
    let api = namespace("clamped");
    let fleet = |plugin: &str| {
        let fleet = Fleet::running(
            &api,
            plugin,
            merged(policy("Automatic"), json!({"replicas": 4, "capacity": {"maxReplicas": 5, "scaleOutStep": 9}})),
        );
        fleet.use_plugin(Some(plugin));
        fleet
    };
    for (fleet, count) in [(fleet("zero"), 3), (fleet("hundred"), 5)] {
        let status = fleet.has_members(count);
        assert_has(text(&status["capacity"]["message"]), &[&format!("clamped to {count}")]);
        fleet.delete();
    }
    let broken = fleet("broken-policies");
    assert_eq!(condition(&decides(&broken, "PolicyBlocked"), "PolicyReady")["reason"], "PluginFailed");
    broken.scale(5);
    broken.has_members(5);
    broken.delete();
}
