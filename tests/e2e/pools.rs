//! Tests pools on a cluster of their own: a pool that the Go operator left, lost requests, and two hundred previews.

use std::{path::Path, sync::Arc, thread, time::Duration};

use anyhow::ensure;
use celld_testbed::{Api, CallFault, Cluster, Request};
use serde_json::{Value, json};

use crate::{
    clusters::{eventually, start_operator},
    fleet::{FLEETS, Fleet},
    go_operator::{RESERVATIONS, sha256},
    preview::{PREVIEWS, Preview, parent},
    support::{self, PROGRAM, merged, text, yaml},
};

/// Creates a preview's objects as the Go operator leaves them. Returns the pool's reservation as the Go operator makes
/// it.
fn create_go_objects(api: &Api, shop: &Fleet, preview: &Preview) -> Value {
    let expires: jiff::Timestamp = text(&preview.get()["metadata"]["creationTimestamp"]).parse().unwrap();
    let fill = |text: &str| {
        let filled =
            text.replace("$CHILD", &preview.child).replace("$PREVIEW", &preview.uid).replace("$PARENT", &shop.uid);
        filled
            .replace("$IMAGE", &support::image('a'))
            .replace("$DEADLINE", &(expires + jiff::SignedDuration::from_hours(24)).to_string())
    };
    let fixture = yaml(&fill(include_str!("go_operator/preview.yaml")));
    let child = Fleet::from_manifest(api, &fixture["child"]);
    let reserve = |name: String, spec: &Value, hashed: &str| {
        let spec = merged(spec.clone(), json!({"specHash": sha256(text(&fixture[hashed]))}));
        json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldStorageReservation", "metadata": {"name": name}, "spec": spec})
    };
    let own = merged(
        fixture["prefix"].clone(),
        json!({"fleetUID": child.uid, "initialization": fixture["child"]["spec"]["storage"]["initialization"]}),
    );
    let name = format!("s3-scope-{}", &sha256(&format!("fleets-pool\0{}", preview.child))[..54]);
    let stored = api.create(RESERVATIONS, &reserve(name.clone(), &own, "hashedChild")).unwrap();
    let gate = json!({"celld.eric.dev/seed-gate": format!("ready:{}:{}", preview.uid, "c".repeat(64))});
    api.patch(RESERVATIONS, &name, &json!({"metadata": {"annotations": gate}})).unwrap();
    child
        .patch_metadata(json!({"annotations": {"celld.eric.dev/seed-reservation-created": stored["metadata"]["uid"]}}));
    let marks =
        merged(fixture["marks"].clone(), json!({"annotations": {"celld.eric.dev/preview-seed-reservation": name}}));
    api.patch(PREVIEWS, &preview.name, &json!({"metadata": marks})).unwrap();
    reserve(format!("s3-{}", &sha256("fleets-pool")[..56]), &fixture["pool"], "hashedPool")
}

#[test]
fn a_preview_of_the_go_operator_is_adopted_and_no_lost_request_blocks_a_new_one() {
    let cluster = Cluster::from_pool().unwrap();
    let (api, proxy) = (cluster.fleet_namespace("fleets").unwrap(), cluster.start_api_proxy().unwrap());
    let source = json!({"name": "production", "fleetRef": {"namespace": "live", "name": "shop", "uid": "1"}});
    let pool = json!({"seeding": {"executor": "celld-snapshot-v1", "sources": [source]}, "scratch": {"request": "8Mi", "limit": "100Mi"}, "execution": {"cpuLimit": "1"}});
    let shop = Fleet::create(&api, "shop", parent("fleets", pool));
    let adopted = Preview::create(&api, "adopted", merged(crate::seeding::seeded(), json!({"ttlSeconds": 86_400})));
    let expected = create_go_objects(&api, &shop, &adopted);
    let flags = ["--network-policy-enforced", "--health-probe-bind-address=0"];
    let _operator =
        cluster.start_with(&proxy.kubeconfig, "operator", Path::new(PROGRAM), &flags, "watching fleets").unwrap();
    // The pool's reservation is left for this operator to make, so that the two can be compared.
    adopted.ready();
    assert_eq!(api.get(RESERVATIONS, text(&expected["metadata"]["name"])).unwrap().unwrap()["spec"], expected["spec"]);
    let drifted = api.history(PREVIEWS, text(&shop.get()["metadata"]["resourceVersion"])).unwrap();
    assert!(!json!(drifted).to_string().contains("FleetDrift") && adopted.fleet().get()["metadata"]["generation"] == 1);

    let nothing = Arc::new(|| ());
    for (name, fault) in [
        ("reply", CallFault::LoseReply(nothing.clone())),
        ("request", CallFault::LoseRequest(nothing)),
        ("error", CallFault::Refuse(500)),
    ] {
        let mut fault = Some(fault);
        proxy.set_interceptor(
            "fleets",
            Some(Box::new(move |write| fault.take_if(|_| (write.verb, write.resource.as_str()) == ("create", FLEETS)))),
        );
        let preview = Preview::create(&api, name, json!({}));
        preview.ready();
        assert_eq!(preview.phases(), ["Pending", "Ready"], "{name}");
    }
}

#[test]
fn two_hundred_idle_previews_cause_no_request() {
    let cluster = Cluster::from_pool().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    let _operator = start_operator(&cluster, &[]);
    Fleet::create(&api, "shop", parent("fleets", json!({})));
    // The previews are created ten at a time, so that the tests beside this one keep their share of the machine.
    for batch in 0..20 {
        let previews: Vec<_> =
            (0..10).map(|index| Preview::create(&api, &format!("pr-{batch}{index}"), json!({}))).collect();
        for preview in previews {
            preview.ready();
        }
    }
    let since = |mark: usize| -> Vec<Request> {
        let is_idle =
            |it: &Request| it.verb == "watch" || ["leases", "celldfleets/status"].contains(&it.resource.as_str());
        cluster.operator_requests().unwrap().split_off(mark).into_iter().filter(|request| !is_idle(request)).collect()
    };
    let mark = eventually("the last request", || {
        let mark = cluster.operator_requests()?.len();
        thread::sleep(Duration::from_secs(2));
        ensure!(since(mark).is_empty());
        Ok(mark)
    });
    let without_application = || -> Vec<Value> {
        let mut fleets = api.list(FLEETS).unwrap();
        for status in fleets.iter_mut().map(|fleet| &mut fleet["status"]) {
            status["application"] = Value::Null;
            status["conditions"]
                .as_array_mut()
                .unwrap()
                .retain(|condition| condition["type"] != "ApplicationConverged");
        }
        fleets.iter().map(|fleet| fleet["status"].clone()).collect()
    };
    let before = without_application();
    thread::sleep(Duration::from_secs(20));
    assert!(since(mark).is_empty(), "{:?}", since(mark));
    assert!(before.len() == 201 && without_application() == before);
}
