//! Tests the settings that change in place, those that change through `rebind`, and the release of reservations.

use std::time::Duration;

use celld_testbed::{STORAGE_CLASS, ZONES};
use serde_json::json;

use crate::{
    clusters::{command, namespace, shared},
    fleet::{CLAIMS, Fleet, condition},
    preview::{Preview, parent},
    support::{Folder, assert_has, image, merged, ordered, persistent, text},
};

#[test]
fn a_bucket_fleet_changes_its_placement_and_its_service_account() {
    let api = namespace("moved");
    let fleets = [("chat", json!({})), ("shop", ordered())].map(|(name, layout)| Fleet::create(&api, name, layout));
    for fleet in &fleets {
        fleet.settled();
        fleet.edit(json!({"serviceAccountName": "other", "placement": {"zones": [ZONES[2]], "azCount": 1}}));
        fleet.wait_for_reason("ServiceAccountMissing");
    }
    api.create("serviceaccounts", &json!({"metadata": {"name": "other"}})).unwrap();
    for fleet in &fleets {
        fleet.settled();
        for pod in fleet.owned("pods") {
            assert!(
                pod["spec"]["serviceAccountName"] == "other" && text(&pod["spec"]["nodeName"]).starts_with(ZONES[2])
            );
        }
    }
}

#[test]
fn a_fleet_is_created_again_with_another_size_class_and_placement_and_then_released() {
    let api = namespace("rebound");
    let mut class = api.get("storageclasses", STORAGE_CLASS).unwrap().unwrap();
    class["metadata"] = json!({"name": "rebound"});
    api.create("storageclasses", &class).unwrap();
    // A stop must not take so long on a busy machine that it looks unclean.
    let first = merged(persistent(), json!({"lifecycle": {"shutdownSeconds": 110, "terminationGraceSeconds": 120}}));
    let old = Fleet::running(&api, "shop", first.clone());
    let reservation = text(&old.settled()["reservation"]).to_owned();
    let release = |flags: &str| command(shared(), &format!("release {reservation} {flags}"));
    release("--confirm").ends(1, &["the fleet rebound/shop uses it", "Nothing was changed"]);
    old.delete();

    let changes = json!({"storage": {"sizeGiB": 5, "storageClassName": "rebound"}, "placement": {"zones": [ZONES[1]], "azCount": 1}});
    let new = Fleet::create(&api, "shop", merged(first, changes));
    assert_has(&new.wait_for_reason("StorageScopeConflict"), &["celld-operator rebind shop -n rebound"]);
    command(shared(), "rebind shop -n rebound --accept-empty-disks --confirm").ends(0, &["done: reserve the bucket"]);
    new.settled();
    for claim in new.owned(CLAIMS) {
        assert!(claim["spec"]["storageClassName"] == "rebound" && claim["status"]["capacity"]["storage"] == "5Gi");
    }

    new.patch_metadata(json!({"annotations": {"celld.eric.dev/hold-disks": "true"}}));
    new.delete();
    release("--confirm").ends(1, &["the claim rebound/data-shop-0 of its fleet still exists"]);
    shared().kubectl(&["delete", "pvc", "-n=rebound", "--all"], "").unwrap();
    let next = Fleet::create(&api, "next", json!({"storage": {"bucket": "rebound-shop"}}));
    assert_has(&next.wait_for_reason("StorageScopeConflict"), &["celld-operator release"]);
    next.status_where("the volumes to go", |_| release("").out.contains("would release"));
    release("--confirm").ends(0, &["done: release", "still in the bucket"]);
    next.settled();
}

#[test]
fn previews_outlive_a_change_of_their_pool_and_their_reservations_are_released_once_they_expire() {
    // `--expired-previews` covers the whole cluster.
    let cluster = celld_testbed::Cluster::from_pool().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    let _operator = crate::clusters::start_operator(&cluster, &[]);
    let shop = Fleet::running(&api, "shop", parent("fleets", json!({})));
    let old = Preview::create(&api, "old", json!({"sleepAfterIdle": "30m", "ttlSeconds": 3600}));
    assert_has(text(&condition(&old.ready(), "CanSleep")["message"]), &["sleepAfterIdle has no effect"]);
    command(&cluster, "status old -n fleets")
        .ends(0, &["a preview of shop, Ready", "has no effect", "1 of 1 members Ready"]);
    let folder = Folder::new();
    let report = format!("report old -n fleets --output-dir out --kubeconfig {}", cluster.kubeconfig().display());
    folder.run(&report).ends(0, &["Wrote 9 files"]);

    let member = old.fleet().uids("pods");
    let egress = json!([{"to": {"cidr": "10.9.0.0/16"}, "ports": [{"port": 5432}]}]);
    let pool = json!({"runtimeImage": image('b'), "execution": {"cpuRequest": "50m"}, "routing": {"ingress": {"className": "other"}}, "egress": egress});
    shop.edit(json!({"previews": pool}));
    let new = Preview::create(&api, "new", json!({}));
    new.ready();
    assert_has(&new.fleet().workload().to_string(), &[&image('b'), "50m"]);
    old.status_where("the new route", |status| {
        old.fleet().owned("ingresses")[0]["spec"]["ingressClassName"] == "other" && status["phase"] == "Ready"
    });
    assert_has(&old.fleet().child("networkpolicies").to_string(), &["10.9.0.0/16"]);
    assert_eq!(old.fleet().uids("pods"), member);

    shop.edit(json!({"previews": {"routing": {"baseDomain": "other.example.com"}}}));
    assert_has(text(&Preview::create(&api, "third", json!({})).ready()["url"]), &[".other.example.com"]);
    assert_has(text(&old.ready()["url"]), &[".previews.example.com"]);
    assert_has(&old.fleet().owned("ingresses")[0]["spec"].to_string(), &[".previews.example.com"]);

    cluster.age_preview("fleets", "old", Duration::from_hours(2)).unwrap();
    old.is("Expired", "LifetimeExceeded");
    command(&cluster, "status old -n fleets").ends(0, &["Expired"]);
    let released = command(&cluster, "release --expired-previews --confirm").ends(0, &[&old.child]);
    assert_eq!(released.out.matches("done:").count(), 1);
    assert_eq!(api.list("celldstoragereservations").unwrap().len(), 4);
    old.delete();
}

#[test]
fn a_pod_of_the_old_template_gets_a_zone_of_the_old_placement() {
    let api = namespace("half-moved");
    let fleet = Fleet::running(&api, "shop", merged(crate::preview::single(), ordered()));
    let before = fleet.uids("pods");
    fleet.edit(json!({"maintenance": {"paused": true}, "placement": {"zones": [ZONES[2]]}}));
    fleet.wait_for_reason("MaintenancePaused");
    api.delete("pods", "shop-0").unwrap();
    fleet.status_where("a new Pod on a node", |_| {
        fleet
            .owned("pods")
            .iter()
            .any(|pod| pod["metadata"]["uid"] != before[0] && text(&pod["spec"]["nodeName"]).starts_with(ZONES[0]))
    });
}
