//! Tests a fleet that is restored from a backup, with a new UID and its old disks.

use serde_json::{Value, json};

use crate::{
    clusters::{command, namespace, requests, shared},
    fleet::{CLAIMS, Fleet, UID_LABEL},
    routing::routed,
    support::{merged, persistent, text},
};

/// Removes a fleet as the loss of a cluster does, so that the operator deletes none of the fleet's objects.
fn remove_without_cleanup(fleet: &Fleet) {
    fleet.patch_metadata(json!({"annotations": {"celld.eric.dev/deletion-protection": ""}}));
    fleet.api.delete("celldfleets", "shop").unwrap();
    fleet.patch_metadata(json!({"finalizers": null}));
    fleet.gone();
}

#[test]
fn rebind_gives_a_restored_fleet_its_bucket_and_the_same_disks() {
    let (api, spec) = (namespace("restore"), merged(persistent(), routed("{ingress: {className: edge}}")));
    let old = Fleet::running(&api, "shop", spec.clone());
    let edit = json!({"replicas": 4, "env": [{"name": "CELLD_LOG", "value": "debug"}]});
    old.edit(edit.clone());
    let (reservation, spec) = (text(&old.settled()["reservation"]).to_owned(), merged(spec, edit));
    let disks = || -> Vec<Value> {
        api.list(CLAIMS).unwrap().iter().map(|it| json!([it["metadata"]["uid"], it["spec"]["volumeName"]])).collect()
    };
    let (before, rebind) = (disks(), |flags: &str| command(shared(), &format!("rebind shop -n restore {flags}")));
    rebind("--confirm").ends(0, &["Nothing is bound to an earlier fleet"]);
    remove_without_cleanup(&old);

    let new = Fleet::create(&api, "shop", spec.clone());
    new.wait_for_reason("StorageScopeConflict");
    rebind("--confirm")
        .ends(1, &["the Pod shop-0 of the old fleet", "the StatefulSet shop of the old fleet", "Nothing was changed"]);
    let stop_old_members = |old: &Fleet, new: &Fleet| {
        api.delete("statefulsets", "shop").unwrap();
        new.status_where("the old Pods to go", |_| old.owned("pods").is_empty());
    };
    stop_old_members(&old, &new);
    let rival = Fleet::create(&api, "rival", json!({"storage": {"bucket": "restore-shop"}}));
    rebind("--confirm").ends(1, &["restore/rival names the bucket restore-shop too"]);
    rival.delete();
    rebind("").ends(0, &["would give the claim data-shop-3", "would reserve the bucket restore-shop", "dry run"]);
    assert_eq!((new.owned(CLAIMS).len(), old.owned("services").len()), (0, 2));

    // This is the state that an interrupted `rebind` leaves.
    api.delete("services", "shop").unwrap();
    api.patch(CLAIMS, "data-shop-0", &json!({"metadata": {"labels": {UID_LABEL: new.uid}}})).unwrap();
    assert!(!rebind("--confirm").ends(0, &["done: give the claim data-shop-1"]).out.contains("data-shop-0"));
    new.settled();
    assert_eq!((disks(), new.owned(CLAIMS).len(), new.owned("ingresses").len()), (before.clone(), 4, 1));

    // A backup of the namespace alone has no reservation, so the operator makes one and stops at the disks.
    remove_without_cleanup(&new);
    api.delete("celldstoragereservations", &reservation).unwrap();
    let third = Fleet::create(&api, "shop", spec);
    stop_old_members(&new, &third);
    rebind("--confirm").ends(0, &["done: give the claim data-shop-0"]);
    third.settled();
    assert_eq!(disks(), before);
    assert!(requests(shared(), "restore").iter().all(|request| request.resource != CLAIMS || !request.is_write()));
}

#[test]
fn rebind_stops_at_a_lost_or_missing_claim_and_frees_a_fleet_with_no_disks() {
    let api = namespace("restore-gaps");
    let rebind = || command(shared(), "rebind shop -n restore-gaps --confirm");
    let old = Fleet::running(&api, "shop", persistent());
    let reservation = text(&old.settled()["reservation"]).to_owned();
    remove_without_cleanup(&old);
    api.delete("statefulsets", "shop").unwrap();
    shared().nodes.lose_disk("restore-gaps", "data-shop-1");
    let new = Fleet::create(&api, "shop", persistent());
    new.status_where("the loss", |_| {
        old.owned("pods").is_empty() && json!(old.owned(CLAIMS)).to_string().contains("Lost")
    });
    rebind().ends(1, &["the claim data-shop-1 is Lost", "Nothing was changed"]);
    api.delete(CLAIMS, "data-shop-1").unwrap();
    new.status_where("the claim to go", |_| old.owned(CLAIMS).len() == 2);
    rebind().ends(1, &["there is no claim data-shop-1", "--accept-empty-disks", "Nothing was changed"]);
    command(shared(), "rebind shop -n restore-gaps --confirm --accept-empty-disks")
        .ends(0, &["warning: there is no claim data-shop-1"]);
    new.settled();
    new.delete();

    api.delete("celldstoragereservations", &reservation).unwrap();
    let old = Fleet::running(&api, "shop", json!({}));
    remove_without_cleanup(&old);
    api.delete("celldstoragereservations", &reservation).unwrap();
    let new = Fleet::create(&api, "shop", json!({}));
    rebind().ends(1, &["the Deployment shop of the old fleet"]);
    api.delete("deployments", "shop").unwrap();
    new.status_where("the old Pods to go", |_| old.owned("pods").is_empty());
    rebind().ends(0, &["done: delete the old fleet's Service shop"]);
    new.settled();
}
