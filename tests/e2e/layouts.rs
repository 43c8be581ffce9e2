//! Takes a fleet of each layout from creation to deletion.

use anyhow::ensure;
use celld_testbed::ZONES;
use serde_json::{Value, json};

use crate::{
    clusters::{child_writes, eventually, namespace, shared},
    fleet::{CLAIMS, Fleet, UID_LABEL, condition, true_conditions},
    support::{image, items, ordered, persistent, text},
};

const SUPPORTING: [&str; 3] = ["services", "networkpolicies", "poddisruptionbudgets"];

#[test]
fn a_deployment_fleet_is_created_updated_scaled_and_deleted() {
    check_lifecycle("deployment", json!({}));
}

#[test]
fn an_ordered_fleet_is_created_updated_scaled_and_deleted() {
    check_lifecycle("ordered", ordered());
}

#[test]
fn a_persistent_fleet_is_created_updated_scaled_and_deleted() {
    check_lifecycle("persistent", persistent());
}

fn check_lifecycle(name: &str, spec: Value) {
    let fleet = Fleet::running(&namespace(name), "shop", spec);
    check_creation(&fleet);
    let disks = fleet.uids(CLAIMS);
    assert_eq!(disks.len(), if name == "persistent" { 3 } else { 0 });

    check_rolling_restart(
        &fleet,
        json!({"runtimeImage": image('b'), "execution": {"cpuRequest": "0.5"}, "env": [{"name": "CELLD_LOG", "value": ""}]}),
    );
    assert!(fleet.owned("pods").iter().all(|pod| pod["spec"]["containers"][0]["image"] == image('b')));
    check_drift_repair(&fleet);
    check_pause(&fleet);
    check_rolling_restart(&fleet, json!({"maintenance": {"restartToken": "again"}}));
    assert_eq!(fleet.uids(CLAIMS), disks);
    check_scaling(&fleet);
    assert_eq!(fleet.uids(CLAIMS).len(), if name == "persistent" { 5 } else { 0 });
    check_deletion(&fleet);
}

fn check_creation(fleet: &Fleet) {
    let status = fleet.settled();
    assert_eq!(true_conditions(&status), ["Ready", "InfrastructureReady", "PolicyReady"]);
    assert_eq!(items(&status["conditions"]).iter().filter(|condition| condition["reason"] == "Provisioned").count(), 6);
    assert_eq!(
        [&status["desiredReplicas"], &status["observedReplicas"], &status["replicaObservationValid"]],
        [&json!(3), &json!(3), &json!(true)]
    );
    assert!(status.get("blockedSince").is_none() && status.get("joiningReplicas").is_none());
    assert!(
        items(&status["policies"])
            .iter()
            .all(|policy| policy["state"] == "Active" && text(&policy["digest"]).starts_with("sha256:"))
    );
    assert_eq!(
        fleet.api.get("celldstoragereservations", text(&status["reservation"])).unwrap().unwrap()["spec"]["fleetUID"],
        fleet.uid
    );

    let scale = fleet.api.get("celldfleets", "shop/scale").unwrap().unwrap();
    assert_eq!(scale["status"], json!({"replicas": 3, "selector": format!("{UID_LABEL}={}", fleet.uid)}));
    let mut zones: Vec<_> =
        fleet.owned("pods").iter().map(|pod| text(&pod["spec"]["nodeName"])[..10].to_owned()).collect();
    // Only an Ordered fleet says which member goes where.
    if fleet.api.namespace != "ordered" {
        zones.sort();
    }
    assert_eq!(zones, ZONES);
    for resource in SUPPORTING.into_iter().chain([fleet.workloads]) {
        assert!(
            fleet.child(resource)["metadata"].get("ownerReferences").is_none() && !fleet.owned(resource).is_empty()
        );
    }
    fleet.has_event("Normal Provisioned");
    assert_eq!(fleet.events(), ["Normal Provisioning", "Normal Provisioned"]);
}

/// Checks that the edit replaces every Pod, and never two at once.
fn check_rolling_restart(fleet: &Fleet, edit: Value) {
    let before = fleet.uids("pods");
    fleet.edit(edit);
    eventually("every Pod to be new", || {
        let pods = fleet.owned("pods");
        let is_up = |pod: &&Value| {
            condition(&pod["status"], "Ready")["status"] == "True" && pod["metadata"].get("deletionTimestamp").is_none()
        };
        assert!(pods.iter().filter(is_up).count() >= 2, "two members are down");
        ensure!(pods.iter().all(|pod| !before.contains(&pod["metadata"]["uid"])));
        Ok(())
    });
    fleet.settled();
}

fn check_drift_repair(fleet: &Fleet) {
    let api = &fleet.api;
    let specs = || {
        [fleet.workloads, "networkpolicies", "poddisruptionbudgets"]
            .map(|resource| fleet.child(resource)["spec"].clone())
    };
    let (expected, service) = (specs(), fleet.child("services")["metadata"]["uid"].clone());
    let restarted = json!({"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}, "minReadySeconds": 9, "replicas": 4});
    api.patch(fleet.workloads, "shop", &json!({"metadata": {"labels": {"added": "kept"}}, "spec": restarted})).unwrap();
    api.patch("networkpolicies", "shop", &json!({"spec": {"ingress": [{}]}})).unwrap();
    api.patch("poddisruptionbudgets", "shop", &json!({"spec": {"maxUnavailable": 3}})).unwrap();
    api.patch("services", "shop-peers", &json!({"spec": {"ports": [{"name": "peer", "port": 8081}]}})).unwrap();
    api.delete("services", "shop").unwrap();
    eventually("the repairs", || {
        ensure!(specs() == expected, "{:?}", specs());
        ensure!(api.get("services", "shop-peers")?.unwrap()["spec"]["ports"][0]["appProtocol"] == "tcp");
        ensure!(api.get("services", "shop")?.is_some_and(|new| new["metadata"]["uid"] != service));
        Ok(())
    });
    fleet.settled();
    assert_eq!(fleet.workload()["metadata"]["labels"]["added"], "kept");
    // The hand-edited count may have made a fourth disk.
    if api.get(CLAIMS, "data-shop-3").unwrap().is_some() {
        api.delete(CLAIMS, "data-shop-3").unwrap();
    }
}

fn check_pause(fleet: &Fleet) {
    let generation = fleet.workload()["metadata"]["generation"].clone();
    fleet.edit(json!({"maintenance": {"paused": true}, "replicas": 4, "podAnnotations": {"team": "web"}}));
    fleet.wait_for_reason("MaintenancePaused");
    let status = fleet.has_members(3);
    assert_eq!(true_conditions(&status), ["Ready", "Blocked", "MaintenancePaused", "PolicyReady"]);
    assert!(status["blockedSince"].is_string() && status["desiredReplicas"] == 4);
    fleet.has_event("Warning MaintenancePaused");

    // A member that is lost during a pause still comes back.
    let lost = fleet.owned("pods").remove(0);
    fleet.api.delete("pods", text(&lost["metadata"]["name"])).unwrap();
    fleet.status_where("a new member", |status| {
        status["readyReplicas"] == 3 && !fleet.uids("pods").contains(&lost["metadata"]["uid"])
    });
    assert_eq!(fleet.workload()["metadata"]["generation"], generation);

    fleet.edit(json!({"maintenance": {"paused": false}, "replicas": 3}));
    assert!(fleet.settled().get("blockedSince").is_none());
    assert!(fleet.owned("pods").iter().all(|pod| pod["metadata"]["annotations"]["team"] == "web"));
}

fn check_scaling(fleet: &Fleet) {
    let writes = || {
        child_writes(shared(), &fleet.api.namespace)
            .iter()
            .filter(|write| write.resource == fleet.workloads && write.code == 200)
            .count()
    };
    let before = writes();
    fleet.scale(5);
    fleet.has_members(5);
    assert_eq!(writes() - before, 1, "out in one step");

    let crashed = text(&fleet.owned("pods")[0]["metadata"]["name"]).to_owned();
    shared().nodes.crash_member(&fleet.api.namespace, &crashed);
    fleet.status_where("a member down", |status| status["readyReplicas"] == 4 && status["joiningReplicas"] == 1);
    fleet.scale(3);
    fleet.wait_for_reason("Provisioning");
    assert_eq!(fleet.workload()["spec"]["replicas"], 5, "in only while every member is Ready");

    shared().nodes.fix_member(&fleet.api.namespace, &crashed);
    eventually("three members", || {
        let pods = fleet.owned("pods");
        let is_leaving =
            |pod: &&Value| pod["metadata"].get("deletionTimestamp").is_some() && pod["status"]["phase"] == "Running";
        assert!(pods.iter().filter(is_leaving).count() <= 1, "two members leave at once");
        ensure!(pods.len() == 3);
        Ok(())
    });
    fleet.settled();
    assert_eq!(writes() - before, 3, "in by two steps");
}

fn check_deletion(fleet: &Fleet) {
    let reservation = fleet.get()["status"]["reservation"].clone();
    let earlier_writes = child_writes(shared(), &fleet.api.namespace).len();
    fleet.delete();
    for resource in SUPPORTING.into_iter().chain([fleet.workloads, CLAIMS]) {
        assert_eq!(fleet.owned(resource), [] as [Value; 0], "{resource}");
    }
    assert!(fleet.api.get("celldstoragereservations", text(&reservation)).unwrap().is_some());
    let writes = child_writes(shared(), &fleet.api.namespace);
    let deletes: Vec<_> = writes[earlier_writes..].iter().filter(|write| write.verb == "delete").collect();
    assert_eq!(
        (deletes[0].resource.as_str(), text(&deletes[0].body["propagationPolicy"])),
        (fleet.workloads, "Foreground")
    );
    assert!(deletes.iter().all(|delete| delete.body["preconditions"]["uid"].is_string()
        && delete.body["preconditions"]["resourceVersion"].is_string()));
}
