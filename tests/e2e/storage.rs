//! Buckets have one owner, and disks stay with their members.

use std::thread;

use serde_json::{Value, json};

use crate::{
    clusters::{child_writes, namespace, shared},
    fleet::{CLAIMS, FLEETS, Fleet, condition},
    support::{assert_has, merged, persistent, text, yaml},
};

const RESERVATIONS: &str = "celldstoragereservations";

#[test]
fn of_two_fleets_that_race_for_a_bucket_one_gets_it() {
    let apis = [namespace("race-a"), namespace("race-b")];
    for round in 0..4 {
        let create = |api| {
            Fleet::create(api, &format!("racer{round}"), json!({"storage": {"bucket": format!("contested-{round}")}}))
        };
        let fleets = thread::scope(|scope| {
            apis.each_ref().map(|api| scope.spawn(move || create(api))).map(|racer| racer.join().unwrap())
        });
        let has_lost = |fleet: &Fleet| {
            let status = fleet.status_where("a verdict", |status| {
                ["Provisioned", "StorageScopeConflict"].contains(&text(&condition(status, "Ready")["reason"]))
            });
            condition(&status, "Blocked")["status"] == "True"
        };
        let (losers, winners): (Vec<_>, Vec<_>) = fleets.iter().partition(|fleet| has_lost(fleet));
        assert_eq!((losers.len(), winners.len()), (1, 1));
        assert_has(&losers[0].wait_for_reason("StorageScopeConflict"), &[&winners[0].uid]);
        assert!(losers[0].workload().is_null() && losers[0].owned("services").is_empty());
        losers[0].delete();
        winners[0].has_members(3);
    }
}

#[test]
fn a_fleet_made_again_under_its_name_does_not_get_the_bucket() {
    let api = namespace("again");
    Fleet::running(&api, "shop", json!({})).delete();
    assert_has(
        &Fleet::create(&api, "shop", json!({})).wait_for_reason("StorageScopeConflict"),
        &["celld-operator rebind shop -n again"],
    );
}

#[test]
fn a_lost_reservation_is_made_again_and_a_lost_tuning_record_too() {
    let fleet = Fleet::running(&namespace("records"), "shop", json!({"lifecycle": {"shutdownSeconds": 9}}));
    let name = text(&fleet.settled()["reservation"]).to_owned();
    let stored = || fleet.api.get(RESERVATIONS, &name).unwrap().unwrap_or_default();
    let first = stored();
    fleet.api.patch(RESERVATIONS, &name, &json!({"metadata": {"annotations": null}})).unwrap();
    fleet.status_where("the record", |_| stored()["metadata"]["annotations"] == first["metadata"]["annotations"]);
    fleet.api.delete(RESERVATIONS, &name).unwrap();
    fleet.status_where("the reservation", |_| stored()["spec"] == first["spec"]);
}

#[test]
fn a_claim_of_someone_elses_is_never_mounted_or_deleted() {
    let api = namespace("claims");
    let claim = |name: &str| json!({"metadata": {"name": name}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    api.create(CLAIMS, &claim("data-shop-1")).unwrap();
    api.create(CLAIMS, &claim("data-shop-4")).unwrap();
    let fleet = Fleet::create(&api, "shop", persistent());
    assert_has(&fleet.wait_for_reason("StorageIdentityConflict"), &["data-shop-1"]);
    assert!(fleet.workload().is_null());

    api.delete(CLAIMS, "data-shop-1").unwrap();
    fleet.settled();
    fleet.scale(5);
    assert_has(&fleet.wait_for_reason("StorageIdentityConflict"), &["data-shop-4"]);
    assert_eq!(fleet.workload()["spec"]["replicas"], 3);
    fleet.delete();
    assert_eq!(
        api.list(CLAIMS).unwrap().iter().map(|claim| &claim["metadata"]["name"]).collect::<Vec<_>>(),
        ["data-shop-4"]
    );
}

#[test]
fn kept_disks_come_back_before_fresh_ones_are_made() {
    let fleet = Fleet::running(&namespace("runs"), "shop", merged(persistent(), json!({"replicas": 4})));
    let disks = fleet.uids(CLAIMS);
    fleet.scale(3);
    fleet.has_members(3);
    let writes = || {
        child_writes(shared(), "runs")
            .iter()
            .filter(|write| write.resource == "statefulsets" && write.code == 200)
            .count()
    };
    let before = writes();
    fleet.scale(6);
    fleet.has_members(6);
    assert_eq!((writes() - before, &fleet.uids(CLAIMS)[..4]), (2, &disks[..]));
}

#[test]
fn a_deleted_workload_comes_back_on_the_same_disks() {
    let fleet = Fleet::running(&namespace("rebuilt"), "shop", persistent());
    let (disks, pods) = (fleet.uids(CLAIMS), fleet.uids("pods"));
    fleet.api.delete("statefulsets", "shop").unwrap();
    fleet.status_where("new members", |status| {
        status["readyReplicas"] == 3 && fleet.uids("pods").iter().all(|uid| !pods.contains(uid))
    });
    fleet.settled();
    assert_eq!(fleet.uids(CLAIMS), disks);
}

#[test]
fn a_prefix_needs_its_pool_and_a_seed_keeps_the_fleet_from_starting() {
    let api = namespace("prefixes");
    let storage = |prefix: &str| json!({"storage": {"bucket": "pool-bucket", "prefix": prefix, "previewFleetRef": {"name": "parent", "uid": "1"}}});
    let seed = yaml(
        "{storage: {initialization: {executor: e, deadline: '2030-01-01T00:00:00Z', sourceFleet: {namespace: a, name: b, uid: c},
          selection: {source: s, objects: [{class: C, id: i}]},
          target: {previewName: p, previewUID: u, fleetName: seeded, previewFleetRef: {name: parent, uid: '1'}, storageURL: 's3://pool-bucket/two'}}}}",
    );
    let (plain, seeded) =
        (Fleet::create(&api, "plain", storage("one")), Fleet::create(&api, "seeded", merged(storage("two"), seed)));
    plain.wait_for_reason("StorageScopeConflict");

    let spec = json!({"bucket": "pool-bucket", "ownerKind": "FleetPreviews", "fleetNamespace": "prefixes", "fleetName": "parent", "fleetUID": "1", "specHash": "x"});
    let name = celld_model::reservation::name("pool-bucket", None);
    api.create(RESERVATIONS, &json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldStorageReservation", "metadata": {"name": name}, "spec": spec})).unwrap();
    assert!(text(&plain.settled()["reservation"]).starts_with("s3-scope-"));
    seeded.wait_for_reason("SeedInitializing");
    assert_eq!((seeded.workload(), seeded.owned("services")), (Value::Null, vec![]));

    let status = format!("{}/status", celld_model::reservation::name("pool-bucket", Some("two")));
    api.patch(
        RESERVATIONS,
        &status,
        &json!({"status": {"phase": "Running", "executorID": "e", "targetFleetUID": seeded.uid}}),
    )
    .unwrap();
    api.delete(FLEETS, "seeded").unwrap();
    seeded.wait_for_reason("SeedCancellationBlocked");
    api.patch(RESERVATIONS, &status, &json!({"status": {"phase": "Canceled"}})).unwrap();
    seeded.gone();
}
