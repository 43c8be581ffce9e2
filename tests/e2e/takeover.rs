//! Tests the switch from the Go operator, and the switch back to it.

use std::time::Duration;

use celld_testbed::{Cluster, guests::PLACEMENT};
use serde_json::{Value, json};

use crate::{
    capacity::{cpu, decides},
    clusters::{child_writes, command, start_operator},
    fleet::{CLAIMS, FLEETS, Fleet, condition},
    go_operator::{self, RESERVATIONS, reservation},
    healing::object,
    installation::Installation,
    routing::route_is,
    support::{self, assert_has, items, merged, text},
};

const HISTORY: &str = "celld.eric.dev/current-operation";
const CORE: [&str; 4] = ["deployments", "statefulsets", "services", "poddisruptionbudgets"];

/// Returns every object of the fleet's, as it is stored. An object that the switch adds to is returned without those
/// additions, and without the metadata that any write changes.
fn all_objects(fleet: &Fleet) -> Vec<Value> {
    let others =
        ["pods", CLAIMS, "networkpolicies", "ingresses", "httproutes", "authorizationpolicies", "peerauthentications"];
    let mut objects = Vec::new();
    for resource in CORE.into_iter().chain(others) {
        for mut object in fleet.owned(resource) {
            if ["networkpolicies", "poddisruptionbudgets", "pods"].contains(&resource) {
                celld_model::additions::remove_additions(&mut object["spec"]);
                let labels = json!({"celld.eric.dev/fleet": null});
                let metadata =
                    json!({"resourceVersion": null, "generation": null, "managedFields": null, "labels": labels});
                object = merged(object, json!({"metadata": metadata, "status": null}));
            }
            objects.push(object);
        }
    }
    objects
}

fn store_history(fleet: &Fleet, history: Value) {
    let never = "0001-01-01T00:00:00Z";
    let base = json!({"Config": "", "LastObservation": jiff::Timestamp::now(), "LastAction": never, "PendingSince": never, "LastManual": 3, "ManualTarget": 0, "IneffectiveBatches": 0});
    let record = json!({"Version": 1, "FleetUID": fleet.uid, "Capacity": merged(base, history)});
    fleet
        .api
        .patch(RESERVATIONS, &reservation(fleet), &json!({"metadata": {"annotations": {HISTORY: record.to_string()}}}))
        .unwrap();
}

fn interrupt_replacement(fleet: &Fleet, committed: bool) {
    let (pod, claim) = (format!("{}-2", fleet.name), &fleet.owned(CLAIMS)[2]["metadata"]);
    let hold = json!({"fleetUID": fleet.uid, "claimUID": claim["uid"], "claimResourceVersion": claim["resourceVersion"], "committed": committed});
    let marks = json!({"finalizers": ["celld.eric.dev/replacing-disk"], "labels": {"celld.eric.dev/replacement-fleet": fleet.uid},
        "annotations": {"celld.eric.dev/replacement-claim": hold.to_string()}});
    fleet.api.patch("pods", &pod, &json!({"metadata": marks})).unwrap();
    fleet.api.delete("pods", &pod).unwrap();
}

/// Returns each fleet's writes and whether it restarts, as `plan` lists them. The labels of Pods are left out.
fn plan(cluster: &Cluster) -> Value {
    let report = command(cluster, "plan -o json").ends(0, &[]).json();
    assert_has(&report.to_string(), &["label the Pod shop-0 with the fleet's name"]);
    let entry = |fleet: &Value| {
        let writes: Vec<_> =
            items(&fleet["takeover"]).iter().filter(|it| !text(it).starts_with("label the Pod")).collect();
        (text(&fleet["name"]).to_owned(), json!([fleet["restarts"], writes]))
    };
    items(&report["fleets"]).iter().map(entry).collect()
}

fn check_writes_are_as_planned(cluster: &Cluster) {
    let written = child_writes(cluster, "fleets")
        .into_iter()
        .filter(|write| (write.verb.as_str(), write.resource.as_str()) != ("patch", "pods"))
        .map(|write| format!("{} {} {}", write.verb, write.resource, write.name));
    let written: std::collections::BTreeSet<_> = written.collect();
    let planned = [
        "delete persistentvolumeclaims data-committed-2",
        // The plan ends with the first reconcile. The stuck member is restarted once Kubernetes has seen the new
        // template.
        "delete pods launcher-1",
        "update networkpolicies committed",
        "update networkpolicies launcher",
        "update networkpolicies queue",
        "update networkpolicies shop",
        "update networkpolicies undecided",
        "update networkpolicies web",
        "update poddisruptionbudgets queue",
        "update poddisruptionbudgets web",
        "update pods committed-2",
        "update pods undecided-2",
        "update statefulsets launcher",
    ];
    assert_eq!(written, planned.map(str::to_owned).into());
}

fn check_dropped_fields_are_removed(web: &Fleet) {
    web.edit(json!({"capacity": null, "telemetry": null, "routing": {"ingress": {"tlsSecretName": null, "annotations": {"example.com/a": null}}}}));
    web.settled();
    let left =
        json!([web.workload()["spec"], web.child("networkpolicies")["spec"], object(web, "ingresses", "web-routing")])
            .to_string();
    assert!(
        ["OTEL", "4318", "web-tls", "example.com/a"].iter().all(|word| !left.contains(word))
            && left.contains("example.com/b"),
        "{left}"
    );
}

#[test]
fn the_go_operators_fleets_are_adopted_as_planned_with_nothing_but_additions() {
    let cluster = Cluster::from_pool().unwrap();
    cluster.install_extensions().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    let all = ["web", "queue", "shop", "committed", "undecided", "launcher"]
        .map(|name| go_operator::create_fleet(&cluster, &api, name));
    all.iter().for_each(go_operator::start_members);
    cluster.advance_time("fleets", Duration::from_hours(1)).unwrap();
    let [web, queue, shop, committed, undecided, launcher] = &all;

    store_history(web, json!({"LastAction": jiff::Timestamp::now()}));
    for pod in web.owned("pods").iter().chain(&shop.owned("pods")[..1]) {
        cluster.nodes.set_load("fleets", text(&pod["metadata"]["name"]), cpu(400));
    }
    // Twice a new member has taken nothing from the hot one.
    cluster.nodes.set_load("fleets", "shop-2", cpu(1));
    let incumbent = |(pod, cpu): (&Value, u32)| {
        let identity = format!(
            "{}/{}/0",
            text(&pod["metadata"]["uid"]),
            text(&pod["status"]["containerStatuses"][0]["containerID"])
        );
        (identity, json!({"CPU": cpu, "MemoryMiB": 160, "Pressure": false}))
    };
    let before: Value = shop.owned("pods").iter().zip([400, 100]).map(incumbent).collect();
    store_history(
        shop,
        json!({"IneffectiveBatches": 2, "Addition": {"Before": before, "Target": 3, "Outcome": "ineffective"}}),
    );
    interrupt_replacement(committed, true);
    interrupt_replacement(undecided, false);
    // The retired member's successor waits for a launcher that will never let it start.
    api.delete("pods", "launcher-1").unwrap();
    go_operator::write_status(launcher, "LifecycleBlocked", "DiskRetired");
    launcher.status_where("the stuck member", |_| launcher.workload()["status"]["readyReplicas"] == 2);

    let (objects, disks) = ([web, queue, shop].map(all_objects), all.each_ref().map(|fleet| fleet.uids(CLAIMS)));
    let (reserved, status) = (api.list(RESERVATIONS).unwrap(), "write the fleet's status");
    let settings = "write the reservation's annotation celld.eric.dev/reserved-settings";
    let expected = json!({
        "web": [false, [settings, "update the NetworkPolicy web", "update the PodDisruptionBudget web", status]],
        "queue": [false, [settings, "update the NetworkPolicy queue", "update the PodDisruptionBudget queue", status]],
        "shop": [false, [settings, "update the NetworkPolicy shop", status]],
        "committed": [false, [settings, "update the NetworkPolicy committed", "store a record in the fleet's status", "delete the claim data-committed-2", "take the replacement hold off the Pod committed-2", status]],
        "undecided": [false, [settings, "update the NetworkPolicy undecided", "take the replacement hold off the Pod undecided-2", status]],
        "launcher": [true, [settings, "update the NetworkPolicy launcher", "update the StatefulSet launcher", status]],
    });
    assert_eq!(plan(&cluster), expected);
    command(&cluster, "plan --deny-restarts")
        .ends(1, &["fleets/launcher restarts", "fleets/web is taken over with no restart"]);
    assert_eq!(
        (api.list(RESERVATIONS).unwrap(), all.each_ref().map(|fleet| fleet.uids(CLAIMS))),
        (reserved.clone(), disks.clone())
    );

    let _operator = start_operator(&cluster, &[]);
    let statuses = all.each_ref().map(Fleet::settled);
    route_is(web, "Unknown", "AwaitingAddress");
    route_is(queue, "Unknown", "AwaitingAcceptance");
    decides(web, "RateLimited");
    decides(shop, "LoadNotRedistributed");
    assert_eq!([web, queue, shop].map(all_objects), objects);
    check_writes_are_as_planned(&cluster);
    let kept: Vec<_> = all.iter().zip(&disks).map(|(fleet, disks)| fleet.uids(CLAIMS) == *disks).collect();
    assert_eq!(kept, [true, true, true, false, true, true]);
    assert!(launcher.owned("pods").iter().all(|pod| pod["spec"].get("initContainers").is_none()));
    assert!(condition(&statuses[5], "LifecycleBlocked").is_null() && statuses[5].get("lifecycle").is_none());

    check_dropped_fields_are_removed(web);

    // To allow a switch back, no object may have an owner, and a reservation's spec and first values must be unchanged.
    shop.edit(json!({"replicas": 4}));
    shop.has_members(4);
    let fresh = Fleet::running(&api, "fresh", support::persistent());
    for fleet in all.iter().chain([&fresh]) {
        let objects = CORE.iter().flat_map(|resource| fleet.owned(resource)).chain([fleet.child("networkpolicies")]);
        assert!(
            objects
                .chain(api.list(RESERVATIONS).unwrap())
                .all(|object| object["metadata"].get("ownerReferences").is_none())
        );
    }
    for old in &reserved {
        let new = api.get(RESERVATIONS, text(&old["metadata"]["name"])).unwrap().unwrap();
        assert_eq!(
            (&new["spec"], text(&new["metadata"]["annotations"]["celld.eric.dev/reserved-tuning"])),
            (&old["spec"], "{}")
        );
    }
    let stored = |fleet: &Fleet| api.get(RESERVATIONS, &reservation(fleet)).unwrap().unwrap();
    assert_eq!(stored(&fresh)["spec"]["specHash"], go_operator::spec_hash("committed", "fresh"));
    let history: Value = serde_json::from_str(text(&stored(shop)["metadata"]["annotations"][HISTORY])).unwrap();
    assert_eq!(
        (&history["Version"], text(&history["FleetUID"]), &history["Capacity"]["LastManual"]),
        (&json!(1), shop.uid.as_str(), &json!(4))
    );
    assert!(text(&history["Capacity"]["LastAction"]).parse::<jiff::Timestamp>().unwrap() > jiff::Timestamp::UNIX_EPOCH);
}

#[test]
fn a_second_switch_does_not_believe_the_status_that_the_first_left() {
    let mut installation = Installation::new();
    let stage =
        merged(installation.store("placement", PLACEMENT, PLACEMENT), json!({"settings": {"labels": {"team": "web"}}}));
    let config = json!({"plugins": {"stage": stage}, "bindings": [{"render": ["builtin", "stage"]}], "rollout": {"paused": true}});
    installation.configure(&config);
    installation.start("cache");
    let fleet = Fleet::running(&installation.fleets, "shop", crate::preview::single());
    installation.operator = None;

    // The Go operator reverts the template, rewords its own conditions, and leaves the rest of the status alone.
    let reverted = json!({"spec": {"template": {"metadata": {"labels": {"team": null}}}}});
    fleet.api.patch("deployments", "shop", &reverted).unwrap();
    installation.cluster.kubectl(&["rollout", "status", "deployment/shop", "-n", "fleets"], "").unwrap();
    let mut conditions = fleet.get()["status"]["conditions"].take();
    for condition in conditions.as_array_mut().unwrap().iter_mut().filter(|it| it["type"] != "PolicyReady") {
        condition["message"] = "As the Go operator words it".into();
    }
    fleet.api.patch(FLEETS, "shop/status", &json!({"status": {"conditions": conditions}})).unwrap();
    assert_eq!(installation.command("plan -o json", &config).json()["restarts"], json!(["fleets/shop"]));

    // The plugin's label is then a change that waits for the rollout, and not drift that is repaired at once.
    installation.start("cache");
    fleet.status_where("the rollout", |status| status["rollout"]["reason"] == "Paused");
    assert!(fleet.workload()["spec"]["template"]["metadata"]["labels"].get("team").is_none());
}
