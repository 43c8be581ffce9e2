//! What a fleet needs before anything is reserved, and what it reports without it.

use serde_json::json;

use crate::{
    clusters::{namespace, shared},
    fleet::Fleet,
    support::{assert_has, image, merged, persistent, yaml},
};

fn is_reserved(fleet: &Fleet) -> bool {
    fleet
        .api
        .list("celldstoragereservations")
        .unwrap()
        .iter()
        .any(|reservation| reservation["spec"]["fleetUID"] == fleet.uid)
}

#[test]
fn each_missing_prerequisite_is_named_in_turn_and_reserves_nothing() {
    let api = shared().api("bare");
    api.create("namespaces", &json!({"metadata": {"name": "bare"}})).unwrap();
    let manifest =
        crate::support::fleet("bare", "shop", merged(persistent(), json!({"storage": {"storageClassName": "late"}})));
    let fleet = Fleet::from_manifest(&api, &merged(manifest, json!({"spec": {"runtimeImage": null}})));
    assert_has(&fleet.wait_for_reason("NamespaceAccessDenied"), &["namespace bare", "fleetNamespaces", "forbidden"]);
    let blocked = fleet.get()["status"].clone();
    assert!(blocked.get("replicaObservationValid").is_none());

    shared().grant("bare").unwrap();
    fleet.wait_for_reason("ServiceAccountMissing");
    api.create("serviceaccounts", &json!({"metadata": {"name": "celld"}})).unwrap();
    fleet.wait_for_reason("StorageClassMissing");
    api.create(
        "storageclasses",
        &yaml("{metadata: {name: late}, provisioner: kubernetes.io/no-provisioner, reclaimPolicy: Retain}"),
    )
    .unwrap();
    assert_has(&fleet.wait_for_reason("InvalidStorageClass"), &["a CSI provisioner", "WaitForFirstConsumer"]);
    assert!(!is_reserved(&fleet));
    assert_eq!(fleet.get()["status"]["blockedSince"], blocked["blockedSince"]);

    api.delete("storageclasses", "late").unwrap();
    api.create(
        "storageclasses",
        &yaml("{metadata: {name: late}, provisioner: disks.csi.celld.test, reclaimPolicy: Retain, volumeBindingMode: WaitForFirstConsumer}"),
    )
    .unwrap();
    fleet.wait_for_reason("UnsupportedTransition");
    assert!(is_reserved(&fleet) && fleet.owned("services").len() == 2);
    fleet.edit(json!({"runtimeImage": image('a')}));
    fleet.settled();
}

#[test]
fn a_fleet_whose_service_is_refused_reserves_nothing() {
    let fleet = Fleet::create(&namespace("digit"), "1shop", json!({}));
    assert_has(&fleet.wait_for_reason("InfrastructureBlocked"), &["refused the Service 1shop"]);
    assert!(!is_reserved(&fleet) && fleet.child("networkpolicies").is_null());
}

#[test]
fn an_invalid_fleet_lists_every_fault_and_gets_nothing() {
    let spec = json!({"execution": {"memoryRequest": "2Gi"}, "export": {"classes": ["__Queue"]}});
    let fleet = Fleet::create(&namespace("invalid"), "shop", spec);
    assert_has(
        &fleet.wait_for_reason("InvalidConfiguration"),
        &["spec.execution.memoryRequest", "spec.export.classes[0]"],
    );
    assert!(!is_reserved(&fleet) && fleet.get()["metadata"].get("finalizers").is_none());
}

#[test]
fn a_fleet_created_paused_gets_its_finalizer_and_no_reservation() {
    let fleet = Fleet::create(&namespace("born-paused"), "shop", json!({"maintenance": {"paused": true}}));
    fleet.wait_for_reason("MaintenancePaused");
    assert_eq!(fleet.get()["metadata"]["finalizers"], json!(["celld.eric.dev/lifecycle-protection"]));
    assert!(!is_reserved(&fleet));
    fleet.delete();
}

#[test]
fn a_quota_that_refuses_the_pods_is_quoted_in_the_status() {
    let api = namespace("quota");
    let hard = json!({"limits.cpu": "20", "limits.memory": "40Gi"});
    api.create("resourcequotas", &json!({"metadata": {"name": "team"}, "spec": {"hard": hard}})).unwrap();
    // The local cluster runs no quota controller to fill in the status.
    let status = json!({"hard": hard, "used": {"limits.cpu": "0", "limits.memory": "0"}});
    api.patch("resourcequotas", "team/status", &json!({"status": status})).unwrap();
    let fleet = Fleet::create(&api, "notes", json!({}));
    fleet.status_where("the refusal", |status| {
        status.to_string().contains("failed quota: team: must specify limits.cpu")
    });
    fleet.delete();
}
