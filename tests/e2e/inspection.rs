//! Tests what `status`, `report` and the metrics show of an unhealthy fleet.

use std::{fs, process::Command};

use anyhow::ensure;
use celld_testbed::{Load, guests, installed, output, repository, volume_of};
use serde_json::json;

use crate::{
    capacity,
    clusters::eventually,
    fleet::CLAIMS,
    healing::{advance_minutes, long_running_fleet, wait_for_message, wait_for_new_disk},
    installation::Installation,
    support::{Folder, PROGRAM, assert_has, merged, text},
};

const SHOP: &str = r#"namespace="fleets",fleet="shop""#;

#[test]
fn a_member_that_is_down_shows_in_status_report_and_metrics_before_its_disk_goes() {
    let mut installation = Installation::new();
    let plugin = merged(
        installation.store("configurable", guests::CONFIGURABLE, guests::CONFIGURABLE),
        json!({"settings": {"target": 9, "priorityClass": "system-node-critical"}}),
    );
    let bindings = json!([{"capacity": "mine", "shadow": {"healing": "builtin"}}, {"match": {"labels": {"plugin": "mine"}}, "render": ["builtin", "mine"]}]);
    installation.configure(&json!({"plugins": {"mine": plugin}, "bindings": bindings}));
    installation.flags = vec!["--log-level=debug".to_owned()];
    installation.start("cache");
    let spec = merged(
        capacity::policy("ScaleOut"),
        json!({"capacity": {"maxReplicas": 3}, "env": [{"name": "CELLD_A", "value": "private-words"}]}),
    );
    let fleet = long_running_fleet(&installation.cluster, &installation.fleets, spec);
    fleet.patch_metadata(
        json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "a copy: private-words"}}),
    );
    let (disks, shows) = (fleet.uids(CLAIMS), |series: &str| {
        eventually(series, || {
            ensure!(installation.metrics().contains(series), "{}", installation.metrics());
            Ok(())
        });
    });
    shows(&format!("celld_fleet_capacity_saturated{{{SHOP}}} 1"));
    shows(&format!("celld_fleet_capacity_decision{{{SHOP},reason=\"Other\"}} 1"));
    the_load_of_three_members_is_exported(&installation, shows);
    assert_eq!(installation.metrics().matches("celld_fleet_capacity_decision{").count(), 20);

    installation.cluster.nodes.corrupt_disk(&volume_of(text(&disks[2])));
    let status = wait_for_message(&fleet, "it is replaced on a fresh disk at");
    let due = installation.gauge(&format!("celld_fleet_disk_replacement_due_timestamp_seconds{{{SHOP}}}"));
    assert_has(&status.to_string(), &[&jiff::Timestamp::from_second(due).unwrap().to_string()]);

    let (folder, kubeconfig) = (Folder::new(), installation.cluster.kubeconfig());
    let run = |line: &str| folder.run(&format!("{line} --kubeconfig {} --context local", kubeconfig.display()));
    let words = [
        "2 of 3 members Ready",
        "member shop-2 is down",
        "us-east-1a 1, us-east-1b 1",
        "CrashLoopBackOff",
        "data-shop-2 Bound",
        "ScaleOut, recommends 3",
        "mine",
    ];
    run("status shop -n fleets").ends(0, &words);
    assert_eq!(run("status shop -n fleets -o json").json()["members"][2]["disk"]["claim"], "data-shop-2");
    run("status").ends(0, &["There is no fleet in the namespace default"]);
    run("status shop").ends(2, &["name another with -n"]);
    std::os::unix::fs::symlink(PROGRAM, folder.path().join("kubectl-celld")).unwrap();
    let mut kubectl = Command::new(celld_testbed::Cluster::tools_folder().unwrap().join("kubectl"));
    kubectl.env_clear().env("PATH", folder.path()).env("KUBECONFIG", &kubeconfig);
    assert_has(&output(kubectl.args(["celld", "-A"]), "").unwrap(), &["fleets", "shop", "2/3"]);
    let mut plugin = Command::new(folder.path().join("kubectl-celld"));
    plugin.env("KUBECONFIG", &kubeconfig).args(["-n", "fleets", "--context=local", "status", "shop"]);
    assert_has(&output(&mut plugin, "").unwrap(), &["2 of 3 members Ready"]);

    // Simulated nodes have no logs. `tests/e2e/node.rs` reads real ones.
    run("report shop -n fleets --output-dir out").ends(0, &["Wrote 8 files", "shop-2.log"]);
    let read = |name: &str| fs::read_to_string(folder.path().join("out").join(name)).unwrap();
    assert_has(
        &(read("pods.yaml") + &read("claims.yaml") + &read("services.yaml") + &read("events.yaml")),
        &["CrashLoopBackOff", "data-shop-2", "shop-peers", "Provisioned"],
    );
    for file in fs::read_dir(folder.path().join("out")).unwrap() {
        let file = file.unwrap().path();
        assert!(!fs::read_to_string(&file).unwrap().contains("private-words"), "{}", file.display());
    }
    run("report shop -n fleets --output-dir whole --include-values").ends(0, &["env values"]);
    assert_has(&read("../whole/fleet.yaml"), &["value: private-words", "a copy: private-words"]);
    run("report shop -n fleets --output-dir out").ends(2, &["name another with --output-dir"]);

    advance_minutes(&installation.cluster, &fleet, 11);
    wait_for_new_disk(&fleet, &disks, 2);
    shows(&format!("celld_fleet_healing_actions_total{{{SHOP},action=\"replace_disk\"}} 1"));
    fleet.use_plugin(Some("mine"));
    shows(&format!("celld_fleet_plugin_failing{{{SHOP},role=\"render\",plugin=\"mine\"}} 1"));
    for family in ["calls_total", "guard_refusals_total", "fuel_total", "call_duration_seconds_count"] {
        assert!(
            installation.gauge(&format!("celld_plugin_{family}{{plugin=\"mine\",role=\"render\"}}")) > 0,
            "{family}"
        );
    }

    let page = installation.metrics();
    let files = ["alerts.yaml", "dashboard.json"]
        .map(|name| fs::read_to_string(repository().join("charts/celld-operator/monitoring").join(name)).unwrap())
        .concat();
    for name in files.split(|c: char| !c.is_ascii_lowercase() && c != '_').filter(|word| word.starts_with("celld_")) {
        assert_has(&page, &[&format!("# TYPE {} ", name.trim_end_matches("_total").trim_end_matches("_bucket"))]);
    }
    let mut promtool = Command::new(installed("debian/usr/bin/promtool").unwrap());
    let linted = output(promtool.args(["check", "metrics"]), page.split_once("\r\n\r\n").unwrap().1)
        .err()
        .map(|error| error.to_string());
    assert!(linted.as_ref().is_none_or(|notes| !notes.contains("parsing error")), "{linted:?}");
    assert!(!installation.operator.as_ref().unwrap().log().contains("private-words"));
}

fn the_load_of_three_members_is_exported(installation: &Installation, shows: impl Fn(&str)) {
    for (gauge, value) in
        [("resident_cells", 9), ("websockets", 18), ("waiting_activations", 0), ("pressured_members", 0)]
    {
        shows(&format!("celld_fleet_{gauge}{{{SHOP}}} {value}\n"));
    }
    installation.cluster.nodes.set_load(
        "fleets",
        "shop-0",
        Load { pressured: true, capacity_waiting: 7, ..Load::default() },
    );
    shows(&format!("celld_fleet_pressured_members{{{SHOP}}} 1\n"));
    shows(&format!("celld_fleet_waiting_for_capacity{{{SHOP}}} 7\n"));
}
