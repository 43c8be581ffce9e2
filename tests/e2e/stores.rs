//! Fleets and preview pools on other stores than AWS S3, in shared buckets, and without zones.

use std::{fs, thread};

use anyhow::ensure;
use celld_model::reservation;
use celld_testbed::{Api, Cluster, Load, PodFault, chart, repository};
use serde_json::{Value, json};

use crate::{
    capacity,
    clusters::{command, eventually, namespace, shared, start_operator},
    fleet::{FLEETS, Fleet, condition},
    preview::{Preview, parent},
    support::{assert_has, items, merged, text, yaml},
};

const RESERVATIONS: &str = "celldstoragereservations";

/// Creates a fleet of one member, with no placement, under a prefix in an S3-compatible store.
fn create(api: &Api, name: &str, url: &str, bucket: &str, prefix: Option<&str>) -> Fleet {
    let storage = json!({"bucket": bucket, "prefix": prefix, "region": null, "endpoint": {"url": url}, "credentials": {"secretName": "keys"}});
    Fleet::create(api, name, json!({"replicas": 1, "placement": null, "storage": storage}))
}

fn is_blocked(fleet: &Fleet) -> bool {
    let status = fleet.status_where("a verdict", |status| {
        ["Provisioned", "StorageScopeConflict"].contains(&text(&condition(status, "Ready")["reason"]))
    });
    condition(&status, "Blocked")["status"] == "True"
}

#[test]
fn of_fleets_that_race_for_overlapping_prefixes_one_gets_its_own() {
    let api = &namespace("prefix-race");
    let racers = [
        ("https://store.example.com", Some("shop")),
        ("https://STORE.example.com:443/", Some("shop/eu")),
        ("https://store.example.com.", None),
        // This is another store, so it is no rival.
        ("https://other.example.com", None),
    ];
    for round in 0..2 {
        let bucket = &format!("raced-{round}");
        let fleets: Vec<_> = thread::scope(|scope| {
            let start = |(index, (url, prefix))| {
                scope.spawn(move || create(api, &format!("r{round}x{index}"), url, bucket, prefix))
            };
            let threads: Vec<_> = racers.into_iter().enumerate().map(start).collect();
            threads.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        let (losers, winners): (Vec<_>, Vec<_>) = fleets.iter().partition(|fleet| is_blocked(fleet));
        assert!(winners.len() == 2 && winners[1].uid == fleets[3].uid);
        assert!(losers.iter().all(|loser| loser.workload().is_null()));
        let stored = api.list(RESERVATIONS).unwrap();
        let owned = stored.iter().filter(|it| it["spec"]["bucket"] == **bucket && it["spec"]["fleetUID"] != "");
        assert_eq!(owned.count(), 2);
    }
}

#[test]
fn namespaces_share_a_bucket_only_with_consent() {
    let url = "https://store.example.com";
    let [first, second, outsider] = [("team-a", "a"), ("team-b", "b"), ("outsider", "c")];
    let create = |(name, prefix)| create(&namespace(name), "shop", url, "shared-by-teams", Some(prefix));
    assert!(!is_blocked(&create(first)) && !is_blocked(&create(second)));
    assert_has(&create(outsider).wait_for_reason("StorageScopeConflict"), &["consent.sharedBuckets"]);
    let table = shared().kubectl(&["get", RESERVATIONS], "").unwrap();
    let row = table.lines().find(|line| line.contains("team-b")).unwrap();
    assert_eq!(
        row.split_whitespace().skip(1).take(5).collect::<Vec<_>>(),
        ["shared-by-teams", "b", url, "team-b", "shop"]
    );
}

#[test]
fn a_pool_without_a_zone_shares_its_parents_bucket_and_an_unready_preview_can_be_evicted() {
    let api = namespace("gcs-pool");
    let store = |prefix: &str| json!({"provider": "GCS", "bucket": "gcs_cells", "prefix": prefix, "region": null, "credentials": {"secretName": "keys"}});
    let source = json!({"namespace": null, "podLabels": null, "cidrs": ["35.191.0.0/16"]});
    let pool = json!({"zone": null, "storage": store("team/previews"), "routing": {"source": source}});
    let mut spec = parent("gcs-pool", pool);
    spec["storage"] = store("team/live");
    Fleet::running(&api, "shop", spec);
    let preview = Preview::create(&api, "search", json!({}));
    assert_eq!(preview.ready()["storageURL"], format!("gs://gcs_cells/team/previews/{}", preview.child));
    let inside_pool = Fleet::create(&api, "intruder", json!({"storage": store("team/previews/mine")}));
    assert_has(&inside_pool.wait_for_reason("StorageScopeConflict"), &["the previews of the fleet gcs-pool/shop"]);

    let (fleet, member) = (preview.fleet(), format!("{}-0", preview.child));
    shared().nodes.break_member("gcs-pool", &member, PodFault::Crashes);
    fleet.status_where("no Ready member", |status| status["readyReplicas"].as_i64().unwrap_or(0) == 0);
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": member}});
    let path = format!("--raw=/api/v1/namespaces/gcs-pool/pods/{member}/eviction");
    shared().kubectl(&["create", &path, "-f", "-"], &eviction.to_string()).unwrap();
}

#[test]
fn a_fleet_of_stock_celld_is_labelled_with_its_name_and_scales() {
    let api = namespace("stock");
    shared().nodes.set_load("stock", "shop-0", Load { is_stock: true, ..capacity::cpu(400) });
    let small = json!({"bucketWorkload": "Ordered", "replicas": 1, "capacity": {"minReplicas": 1, "maxReplicas": 2}});
    let mut spec = merged(capacity::policy("ScaleOut"), small);
    spec["placement"] = Value::Null;
    let fleet = Fleet::create(&api, "shop", spec);
    fleet.has_members(2);
    eventually("the labels", || {
        ensure!(fleet.owned("pods").iter().all(|pod| pod["metadata"]["labels"]["celld.eric.dev/fleet"] == "shop"));
        Ok(())
    });
}

#[test]
fn the_api_server_accepts_every_example_of_a_store() {
    let cluster = Cluster::from_pool().unwrap();
    cluster.fleet_namespace("fleets").unwrap();
    cluster.configure("consent: {metadataEgress: [fleets]}").unwrap();
    let _operator = start_operator(&cluster, &["--config-map", celld_testbed::POLICIES]);
    cluster.kubectl(&["apply", "--validate=strict", "-f", "examples/stores"], "").unwrap();
    // The workload is created last, so the API server has then accepted every rendered object too.
    let api = cluster.api("fleets");
    for name in ["aks", "eks", "gke", "in-cluster", "r2"] {
        eventually(name, || {
            ensure!(api.get("deployments", name)?.is_some(), "{:?}", api.get(FLEETS, name)?);
            Ok(())
        });
    }
}

#[test]
fn a_fleet_whose_store_a_rollback_has_dropped_is_never_pointed_at_aws() {
    let cluster = Cluster::from_pool().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    let operator = start_operator(&cluster, &[]);
    // With a region and AWS's zones, what is left of these specs after pruning is valid.
    let spec = |name: &str, prefix: Option<&str>| {
        let storage =
            json!({"provider": "GCS", "bucket": name, "prefix": prefix, "credentials": {"secretName": "keys"}});
        merged(crate::preview::single(), json!({"storage": storage}))
    };
    let fleets = [("whole", None), ("part", Some("shop"))]
        .map(|(name, prefix)| (Fleet::running(&api, name, spec(name, prefix)), prefix));
    drop(operator);

    let old_crds = fs::read_to_string(repository().join("tests/fixtures/cluster-7b73821/crds.jsonl")).unwrap();
    let old_crds = json!({"apiVersion": "v1", "kind": "List", "items": old_crds.lines().map(yaml).collect::<Value>()});
    let apply = ["apply", "--server-side", "--force-conflicts", "-f", "-"];
    cluster.kubectl(&apply, &old_crds.to_string()).unwrap();
    for (fleet, prefix) in &fleets {
        // The first release's write of the status stores the fleet without the fields that its CRD lacks.
        eventually("the old CRD to prune", || {
            let change = json!({"status": {"blockedSince": jiff::Timestamp::now()}});
            let stored = api.patch(FLEETS, &format!("{}/status", fleet.name), &change)?;
            ensure!(stored["spec"]["storage"].get("provider").is_none());
            Ok(())
        });
        // That release looks for this name, and blocks a fleet whose UID the reservation does not have.
        let found = api.get(RESERVATIONS, &reservation::name(&fleet.name, *prefix)).unwrap().unwrap();
        assert_eq!(found["spec"]["fleetUID"], "");
    }

    cluster.kubectl(&apply, &chart::render(&json!({}), &["crds"]).unwrap()).unwrap();
    let _operator = start_operator(&cluster, &[]);
    for (fleet, _) in &fleets {
        assert_has(&fleet.wait_for_reason("StorageScopeConflict"), &["has lost the fields"]);
        let variables = fleet.workload()["spec"]["template"]["spec"]["containers"][0]["env"].take();
        assert!(items(&variables).iter().any(|variable| text(&variable["value"]).starts_with("gs://")));
    }

    // The way out is to create the fleet again from its manifest, and to rebind it.
    fleets[1].0.delete();
    let again = Fleet::create(&api, "part", spec("part", Some("shop")));
    again.wait_for_reason("StorageScopeConflict");
    command(&cluster, "rebind part -n fleets --confirm").ends(0, &["done: reserve the bucket part"]);
    again.settled();
}
