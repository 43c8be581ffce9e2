//! A preview's life, and each reason that it can have outside seeding.

use anyhow::ensure;
use serde_json::{Value, json};

use crate::{
    clusters::{command, eventually, namespace, shared},
    fleet::{FLEETS, Fleet},
    go_operator::RESERVATIONS,
    preview::{PREVIEWS, Preview, manifest, parent, single},
    support::{assert_has, merged, text, yaml},
};

#[test]
fn a_preview_is_made_serves_expires_and_is_deleted() {
    let api = namespace("preview-life");
    let endpoint =
        yaml("{url: 'http://store.example.com:9000', credentialsSecretName: store, egress: {podLabels: {app: store}}}");
    let shop = Fleet::create(&api, "shop", parent("preview-life", json!({"storage": {"endpoint": endpoint}})));
    let preview = Preview::create(&api, "search", json!({}));
    let (child, name) = (preview.fleet(), &preview.child);
    preview.is("Pending", "AwaitingAddress");
    let status = preview.ready();
    preview.is("Ready", "InfrastructureReady");
    let stored = preview.get();
    let created: jiff::Timestamp = text(&stored["metadata"]["creationTimestamp"]).parse().unwrap();
    let expected = json!({
        "fleetName": name, "parentFleetName": "shop", "parentFleetUID": shop.uid,
        "endpoint": format!("http://{name}.preview-life.svc:8080"), "url": format!("http://{name}.previews.example.com"),
        "storageURL": format!("s3://preview-life-pool/{name}"), "expiresAt": created + jiff::SignedDuration::from_hours(24),
    });
    assert_eq!(merged(status.clone(), expected), status);
    assert_eq!(
        (&stored["spec"]["ttlSeconds"], &stored["metadata"]["finalizers"]),
        (&json!(86_400), &json!(["celld.eric.dev/preview"]))
    );
    assert_has(
        &child.workload().to_string(),
        &["http://store.example.com:9000", &format!("s3://preview-life-pool/{name}")],
    );
    assert_eq!(preview.phases(), ["Pending", "Ready"]);
    let listing = command(shared(), "status -n preview-life").ends(0, &["PREVIEW", "search", text(&status["url"])]);
    assert_eq!(listing.out.matches(name.as_str()).count(), 1);
    assert_eq!(command(shared(), "status -n preview-life -o json").json()["previews"][0]["status"], status);

    for (edit, words) in [
        (json!({"fleetRef": {"name": "other"}}), "preview fleet reference is immutable"),
        (json!({"ttlSeconds": 60}), "ttlSeconds is immutable"),
        (yaml("{seed: {source: s, objects: [{class: C, id: i}]}}"), "preview seed selection is fixed at creation"),
    ] {
        assert_has(&api.patch(PREVIEWS, "search", &json!({"spec": edit})).unwrap_err().to_string(), &[words]);
    }
    preview.edit(json!({"source": "renamed", "revision": "abc"}));
    preview.ready();
    child.edit(json!({"execution": {"cpuRequest": "1"}}));
    assert_has(&preview.is("Blocked", "FleetDrift"), &["spec.execution.cpuRequest"]);
    child.edit(json!({"execution": {"cpuRequest": "25m"}}));
    preview.ready();

    let reservation = text(&child.settled()["reservation"]).to_owned();
    child.patch_metadata(json!({"annotations": {"celld.eric.dev/deletion-protection": "true"}}));
    preview.age(shared(), 25);
    preview.status_where("the fleet's own words", |status| status.to_string().contains("deletion-protection"));
    preview.is("Deleting", "FleetDeleting");
    child.patch_metadata(json!({"annotations": null}));
    preview.is("Expired", "LifetimeExceeded");
    preview.edit(json!({"ttlSeconds": 604_800}));
    preview.is("Expired", "LifetimeExceeded");
    assert!(child.get().is_null() && child.owned("pods").is_empty() && child.owned("ingresses").is_empty());
    assert_eq!(preview.events(), ["operator Normal Expired Expire"]);
    preview.delete();
    assert!(api.get(RESERVATIONS, &reservation).unwrap().is_some());
}

#[test]
fn whatever_is_wrong_with_the_pool_is_the_previews_reason() {
    let api = namespace("preview-pools");
    let [preview, squatted] = ["search", "squatted"].map(|name| Preview::create(&api, name, json!({})));
    preview.is("Blocked", "PoolMissing");
    let intruder =
        Fleet::create(&api, &squatted.child, merged(single(), json!({"storage": {"bucket": "preview-pools-taken"}})));
    squatted.is("Blocked", "OwnershipConflict");
    api.delete(PREVIEWS, "squatted").unwrap();
    let shop = Fleet::create(&api, "shop", single());
    preview.is("Blocked", "PreviewsDisabled");
    shop.edit(parent("preview-pools", json!({"serviceAccountName": "previews"})));
    preview.is("Blocked", "ServiceAccountMissing");
    api.create("serviceaccounts", &json!({"metadata": {"name": "previews"}})).unwrap();
    preview.ready();

    intruder.settled();
    for (name, pool, reason) in [
        ("greedy", json!({"execution": {"memoryRequest": "1Gi"}}), "InvalidConfiguration"),
        ("clash", json!({"storage": {"bucket": "preview-pools-taken"}}), "StoragePoolConflict"),
        ("shared", json!({}), "StoragePoolConflict"),
    ] {
        Fleet::create(&api, name, merged(parent("preview-pools", pool), json!({"runtimeImage": null})));
        Preview::create(&api, name, json!({"fleetRef": {"name": name}})).is("Blocked", reason);
    }
    let stored = |source: &str| {
        shared().edit_stored(PREVIEWS, "preview-pools", "search", |it| it["spec"]["source"] = source.into()).unwrap();
    };
    stored("");
    assert_has(&preview.is("Blocked", "InvalidConfiguration"), &["spec.source"]);
    stored("main");

    let orphaned = Preview::create(&api, "orphaned", json!({}));
    orphaned.ready();
    orphaned.fleet().delete();
    orphaned.is("Blocked", "FleetMissing");
    shop.patch_metadata(json!({"annotations": {"celld.eric.dev/deletion-protection": "true"}}));
    api.delete(FLEETS, "shop").unwrap();
    preview.is("Blocked", "PoolUnavailable");
    shop.patch_metadata(json!({"annotations": null}));
    preview.is("Blocked", "PoolMissing");
    Fleet::create(&api, "shop", parent("preview-pools", json!({})));
    preview.is("Blocked", "PoolIdentityChanged");
    Preview::create(&api, "late", json!({})).is("Blocked", "StoragePoolConflict");
    assert_eq!(preview.fleet().settled()["readyReplicas"], 1);
    preview.delete();
}

#[test]
fn a_rejected_fleet_is_tried_again_and_a_silent_one_is_awaited() {
    let api = shared().api("preview-slow");
    api.create("namespaces", &json!({"metadata": {"name": "preview-slow"}})).unwrap();
    // The operator serves a preview only once the parent's status names that operator.
    Fleet::create(&api, "shop", parent("preview-slow", json!({}))).wait_for_reason("NamespaceAccessDenied");
    shared().kubectl(&["create", "-f", "-"], include_str!("silent_fleets.yaml")).unwrap();
    let mut operator = shared().api_as(celld_testbed::OPERATOR_NAMESPACE, celld_testbed::chart::NAME).unwrap();
    operator.namespace.clone_from(&api.namespace);
    eventually("fleets to be silenced", || {
        let written = operator.patch(FLEETS, "shop/status", &json!({"status": {"endpoint": "probe"}}));
        ensure!(written.as_ref().is_err_and(|error| error.to_string().contains("silenced")), "{written:?}");
        Ok(())
    });
    let preview = Preview::of(&api, &api.create(PREVIEWS, &manifest("search", json!({}))).unwrap());
    assert_has(&preview.is("Blocked", "FleetCreationRejected"), &["forbidden"]);
    assert_eq!(preview.get()["metadata"]["annotations"], Value::Null);
    shared().grant("preview-slow").unwrap();
    preview.is("Pending", "FleetCreated");
    let outdated = json!({"type": "Ready", "status": "True", "reason": "Provisioned", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    api.patch(FLEETS, &format!("{}/status", preview.child), &json!({"status": {"conditions": [outdated]}})).unwrap();
    preview.is("Pending", "AwaitingFleet");
}

#[test]
fn a_fleet_goes_with_its_preview_even_if_it_is_orphaned() {
    let api = namespace("preview-orphan");
    Fleet::create(&api, "shop", merged(parent("preview-orphan", json!({})), json!({"runtimeImage": null})));
    let preview = Preview::create(&api, "search", json!({}));
    // The garbage collector and the operator race to be first. This is the order in which the collector wins.
    preview.fleet().patch_metadata(json!({"ownerReferences": null}));
    shared()
        .kubectl(&["delete", PREVIEWS, "search", "-n", &api.namespace, "--cascade=orphan", "--wait=false"], "")
        .unwrap();
    preview.gone();
}
