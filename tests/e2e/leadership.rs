//! Tests leader election between two replicas, which use the same Lease as the Go operator.

use std::{
    path::Path,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use celld_testbed::{CallFault, Cluster, OPERATOR_NAMESPACE, Operator, POLICIES, guests};
use serde_json::json;

use crate::{
    clusters::eventually,
    fleet::Fleet,
    installation::{Installation, wait_for_plugin},
    support::{PROGRAM, assert_has, merged, text},
};

const LEASE: &str = "celld-operator.celld.eric.dev";

fn wait_for_log(operator: &Operator, phrase: &str) {
    eventually(phrase, || {
        ensure!(operator.log().contains(phrase), "{}", operator.log());
        Ok(())
    });
}

#[test]
fn a_standby_waits_with_its_plugins_loaded_and_a_leader_that_was_frozen_writes_nothing() {
    let installation = Installation::new();
    let config = |plugin| json!({"plugins": {"rules": plugin}, "bindings": [{"validation": ["rules"]}]});
    installation.configure(&config(installation.store("rules", guests::WASI_USER, guests::WASI_USER)));
    let flags = ["--network-policy-enforced", "--config-map", POLICIES];
    let start = |pod| installation.cluster.start_replica(pod, Path::new(PROGRAM), &flags, "standing by").unwrap();
    let lease = || installation.home.get("leases", LEASE).unwrap().unwrap()["spec"].clone();
    // The Lease is as the Go operator would hold it. Its renewal time is far off, and must be ignored.
    let foreign = json!({"holderIdentity": "go-operator", "leaseDurationSeconds": 3600, "renewTime": "2001-01-01T00:00:00.000000Z"});
    installation.home.create("leases", &json!({"metadata": {"name": LEASE}, "spec": foreign})).unwrap();
    let fleet = Fleet::create(&installation.fleets, "shop", json!({}));
    let mut first = start("first");
    assert_has(&first.log(), &["\"plugin\":\"rules\""]);
    installation.home.delete("leases", LEASE).unwrap();
    eventually("it to miss the Lease twice", || {
        let requests = installation.cluster.operator_requests()?;
        assert!(requests.iter().all(|request| !request.is_write()));
        ensure!(requests.iter().filter(|request| request.resource == "leases" && request.code == 404).count() > 1);
        Ok(())
    });
    let brief = merged(foreign, json!({"leaseDurationSeconds": 1}));
    installation.home.create("leases", &json!({"metadata": {"name": LEASE}, "spec": brief})).unwrap();
    wait_for_plugin(&fleet, "rules", guests::WASI_USER);
    fleet.settled();
    installation.home.get("configmaps", celld_catalog::Saved::CONFIG_MAP).unwrap().unwrap();

    let mut second = start("second");
    first.signal("STOP").unwrap();
    fleet.scale(4);
    fleet.has_members(4);
    assert!(text(&lease()["holderIdentity"]).ends_with("_second"));
    // With the second replica stopped too, any write would be the first replica's.
    second.signal("STOP").unwrap();
    fleet.scale(5);
    let before = (fleet.get(), fleet.workload()["spec"].clone());
    first.signal("CONT").unwrap();
    eventually("the old leader to end", || {
        ensure!(!first.is_running());
        Ok(())
    });
    assert_eq!(before, (fleet.get(), fleet.workload()["spec"].clone()));
    wait_for_log(&first, "the Lease was lost");
    drop(second);

    second = installation.cluster.start_replica("second", Path::new(PROGRAM), &flags, "watching fleets").unwrap();
    fleet.has_members(5);
    second.signal("TERM").unwrap();
    eventually("the release", || {
        ensure!(!second.is_running());
        Ok(())
    });
    assert!(lease().get("holderIdentity").is_none(), "{}", lease());
}

#[test]
fn a_leader_outlasts_slow_and_lost_renewals_and_ends_when_they_all_fail_or_another_has_the_lease() {
    let cluster = Cluster::from_pool().unwrap();
    let (home, proxy) = (cluster.api(OPERATOR_NAMESPACE), cluster.start_api_proxy().unwrap());
    let start = || {
        let flags = ["--health-probe-bind-address=0"];
        cluster.start_with(&proxy.kubeconfig, "only", Path::new(PROGRAM), &flags, "watching fleets").unwrap()
    };
    let wait = |seconds| Arc::new(move || thread::sleep(Duration::from_secs(seconds)));
    let mut operator = start();
    let ((sent, renewals), mut count) = (mpsc::channel(), 0);
    let interceptor = move |_: &_| {
        count += 1;
        sent.send(()).ok()?;
        Some(if count == 2 { CallFault::LoseRequest(wait(15)) } else { CallFault::Delay(wait(2)) })
    };
    proxy.set_interceptor(OPERATOR_NAMESPACE, Some(Box::new(interceptor)));
    // Ten renewals take twice as long as one renewal keeps the operator leading.
    for _ in 0..10 {
        renewals.recv_timeout(Duration::from_secs(30)).unwrap();
    }
    assert!(operator.is_running());

    proxy.set_interceptor(OPERATOR_NAMESPACE, Some(Box::new(|_| Some(CallFault::Refuse(500)))));
    wait_for_log(&operator, "the Lease was lost");
    assert_has(&operator.log(), &["cannot hold the Lease"]);
    proxy.set_interceptor(OPERATOR_NAMESPACE, None);
    drop(operator);

    let mut operator = start();
    home.delete("leases", LEASE).unwrap();
    eventually("a new Lease", || home.get("leases", LEASE)?.context("there is none"));
    let taken = home.patch("leases", LEASE, &json!({"spec": {"holderIdentity": "another"}})).unwrap();
    eventually("it to end", || {
        ensure!(!operator.is_running());
        Ok(())
    });
    assert_eq!(home.get("leases", LEASE).unwrap().unwrap(), taken);
}

#[test]
fn a_new_replica_that_finds_no_lease_waits_out_the_term_of_the_leader() {
    let mut installation = Installation::new();
    installation.configure(&json!({}));
    installation.start("cache");
    installation.wait_for_event("ConfigurationLoaded", "");
    installation.operator.as_ref().unwrap().signal("STOP").unwrap();
    // A renewal that was on its way finds no Lease, and creates none.
    installation.home.delete("leases", LEASE).unwrap();
    let second = installation.cluster.start_replica("second", Path::new(PROGRAM), &[], "watching fleets").unwrap();
    assert!(second.started_at.elapsed() >= Duration::from_secs(15));
}

#[test]
fn a_missing_or_outdated_crd_is_named() {
    let installation = Installation::new();
    let older =
        r#"[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/rollout"}]"#;
    installation
        .cluster
        .kubectl(&["patch", "crd", "celldfleets.celld.eric.dev", "--type=json", "-p", older], "")
        .unwrap();
    installation.cluster.kubectl(&["delete", "crd", "celldstoragereservations.celld.eric.dev"], "").unwrap();
    let phrase = "the CRD celldstoragereservations.celld.eric.dev is missing";
    let operator = installation.cluster.start_replica("only", Path::new(PROGRAM), &[], phrase).unwrap();
    wait_for_log(&operator, "the CRD celldfleets.celld.eric.dev is outdated, because it lacks .status.rollout");
    installation.cluster.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", "crds"], "").unwrap();
    wait_for_log(&operator, "watching fleets");
}
