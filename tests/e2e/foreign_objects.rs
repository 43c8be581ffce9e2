//! Objects that are not the fleet's are never adopted, changed or deleted.

use serde_json::json;

use crate::{
    clusters::{child_writes, namespace, shared},
    fleet::{FLEETS, Fleet, UID_LABEL, true_conditions},
    support::{assert_has, ordered, yaml},
};

#[test]
fn a_foreign_service_blocks_the_fleet_and_outlives_it() {
    let api = namespace("foreign-service");
    let service = api.create("services", &yaml("{metadata: {name: shop-peers}, spec: {ports: [{port: 80}]}}")).unwrap();
    let fleet = Fleet::create(&api, "shop", json!({}));
    assert_has(&fleet.wait_for_reason("InfrastructureBlocked"), &["Service shop-peers", "not this fleet's"]);
    assert!(fleet.workload().is_null());
    fleet.delete();
    assert_eq!((api.list("services").unwrap().len(), api.get("services", "shop-peers").unwrap()), (1, Some(service)));
}

#[test]
fn a_foreign_workload_blocks_both_provisioning_and_deletion() {
    let api = namespace("foreign-workload");
    let workload = "{metadata: {name: shop}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: b}]}}}}";
    api.create("deployments", &yaml(workload)).unwrap();
    let fleet = Fleet::create(&api, "shop", json!({}));
    fleet.wait_for_reason("LifecycleBlocked");
    api.delete(FLEETS, "shop").unwrap();
    fleet.wait_for_reason("DeletionBlocked");
    assert!(child_writes(shared(), &api.namespace).iter().all(|write| write.resource != "deployments"));
    api.delete("deployments", "shop").unwrap();
    fleet.gone();
}

#[test]
fn an_owner_reference_makes_an_object_foreign() {
    let fleet = Fleet::running(&namespace("owned"), "shop", json!({}));
    let account = fleet.api.get("serviceaccounts", "celld").unwrap().unwrap();
    let owner =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "name": "celld", "uid": account["metadata"]["uid"]});
    fleet
        .api
        .patch("networkpolicies", "shop", &json!({"metadata": {"ownerReferences": [owner]}, "spec": {"ingress": null}}))
        .unwrap();
    fleet.wait_for_reason("InfrastructureBlocked");
    assert!(fleet.child("networkpolicies")["spec"].get("ingress").is_none());
}

#[test]
fn a_rerouted_service_is_reported_and_not_overwritten() {
    let fleet = Fleet::running(&namespace("rerouted"), "shop", json!({}));
    fleet.api.patch("services", "shop", &json!({"spec": {"selector": {"track": "canary"}}})).unwrap();
    assert_has(&fleet.wait_for_reason("InfrastructureBlocked"), &["spec.selector.track", "delete the Service"]);
    assert_eq!(fleet.child("services")["spec"]["selector"]["track"], "canary");
    fleet.api.delete("services", "shop").unwrap();
    fleet.settled();
}

#[test]
fn an_unrelated_gated_pod_stays_gated_and_delays_no_member() {
    let fleet = Fleet::running(&namespace("stray"), "shop", ordered());
    let spec = yaml(
        "{serviceAccountName: celld, schedulingGates: [{name: celld.eric.dev/bucket-zone}], containers: [{name: a, image: b}]}",
    );
    fleet
        .api
        .create("pods", &json!({"metadata": {"name": "a-stray", "labels": {UID_LABEL: fleet.uid}}, "spec": spec}))
        .unwrap();
    assert_has(&fleet.wait_for_reason("SchedulingBlocked"), &["a-stray"]);
    fleet.scale(4);
    let status = fleet.status_where("a fourth member", |status| status["readyReplicas"] == 4);
    assert_eq!(true_conditions(&status), ["Ready", "InfrastructureReady", "PolicyReady"]);
    assert_eq!(fleet.api.get("pods", "a-stray").unwrap().unwrap()["spec"]["schedulingGates"], spec["schedulingGates"]);
}

#[test]
fn a_new_fleet_whose_name_collides_never_blocks_the_running_fleet() {
    let api = namespace("collision");
    let first = Fleet::running(&api, "x-peers", json!({}));
    let second = Fleet::create(&api, "x", json!({}));
    assert_has(&second.wait_for_reason("InvalidConfiguration"), &["Service x-peers"]);
    first.scale(4);
    first.settled();
    first.delete();
    second.settled();
}
