//! The simulated nodes do what tests ask of them, and the cluster leaves nothing behind.

use std::{fs, path::Path};

use anyhow::ensure;
use celld_testbed::{Cluster, Load};
use serde_json::Value;

use crate::{
    clusters::{eventually, start_operator},
    fleet::{CLAIMS, Fleet},
    startup::http_get,
    support::{assert_has, persistent, text},
};

/// Counts the processes that run in a folder.
fn processes_in(folder: &Path) -> usize {
    let directories =
        fs::read_dir("/proc").unwrap().filter_map(|process| fs::read_link(process.ok()?.path().join("cwd")).ok());
    directories.filter(|directory| directory.to_string_lossy().starts_with(&*folder.to_string_lossy())).count()
}

#[test]
fn faults_show_as_they_would_on_real_nodes() {
    let cluster = Cluster::start().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    let operator = start_operator(&cluster, &[]);
    let fleet = Fleet::running(&api, "shop", persistent());
    drop(operator);
    let object = |resource: &str, name: &str| api.get(resource, name).unwrap().unwrap_or_default();
    let pod_where = |name: &str, what: &str, check: &dyn Fn(&Value) -> bool| {
        eventually(what, || {
            ensure!(check(&object("pods", name)), "{}", object("pods", name)["status"]);
            Ok(())
        });
    };

    for pod in fleet.owned("pods") {
        let volume = object(
            "persistentvolumes",
            text(&object(CLAIMS, &format!("data-{}", text(&pod["metadata"]["name"])))["spec"]["volumeName"]),
        );
        assert_has(&volume["spec"]["nodeAffinity"].to_string(), &[&text(&pod["spec"]["nodeName"])[..10]]);
    }
    let address = text(&object("pods", "shop-0")["status"]["podIP"]).to_owned();
    cluster.nodes.set_load("fleets", "shop-0", Load { resident_cells: 7, pressured: true, ..Load::default() });
    assert_has(&http_get(&format!("{address}:8080"), "/.well-known/celld/health"), &["200 OK", r#"{"ok":true}"#]);
    assert_has(
        &http_get(&format!("{address}:8081"), "/state"),
        &[r#""resident_cells":7"#, r#""pressured":true"#, r#""schema_version":1"#],
    );
    assert_has(&http_get(&format!("{address}:8081"), "/other"), &["404"]);

    cluster.nodes.crash_member("fleets", "shop-0");
    pod_where("shop-0", "a crash", &|pod| {
        pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    });
    cluster.nodes.fix_member("fleets", "shop-0");
    pod_where("shop-0", "a restart", &|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 1);

    cluster.nodes.lose_disk("fleets", "data-shop-1");
    pod_where("shop-1", "a lost disk", &|pod| pod["status"]["containerStatuses"][0]["ready"] == false);
    assert_eq!(object(CLAIMS, "data-shop-1")["status"]["phase"], "Lost");

    let stranded = object("pods", "shop-2");
    cluster.nodes.stop_node(text(&stranded["spec"]["nodeName"]));
    pod_where("shop-2", "an eviction", &|pod| pod["metadata"]["deletionTimestamp"].is_string());
    cluster.nodes.start_node(text(&stranded["spec"]["nodeName"]));
    pod_where("shop-2", "a successor", &|pod| {
        pod["metadata"]["uid"] != stranded["metadata"]["uid"] && pod["status"]["phase"] == "Running"
    });

    let folder = cluster.folder().to_owned();
    assert!(processes_in(&folder) >= 4);
    drop(cluster);
    assert_eq!((processes_in(&folder), folder.exists()), (0, false));
}
