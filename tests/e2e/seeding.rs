//! Seeded previews, with a scripted executor under the example's RBAC. It copies nothing.

use std::thread;

use anyhow::{Context, ensure};
use celld_testbed::{Api, ApiError};
use serde_json::{Value, json};

use crate::{
    clusters::{eventually, namespace, requests, shared},
    fleet::{FLEETS, Fleet, condition},
    go_operator::{RESERVATIONS, sha256},
    preview::{PREVIEWS, Preview, parent, single},
    routing::route_is,
    support::{assert_has, items, merged, text, yaml},
};

const GATE: &str = "celld.eric.dev/seed-gate";

pub fn seeded() -> Value {
    yaml("{seed: {source: production, objects: [{class: Room, id: b}, {class: Cart, id: z}]}}")
}

pub fn pool(source: &Fleet) -> Value {
    let source = json!({"namespace": source.api.namespace, "name": source.name, "uid": source.uid});
    json!({"seeding": {"executor": "scripted", "sources": [{"name": "production", "fleetRef": source}]}})
}

struct Executor {
    admin: Api,
    api: Api,
    source: Fleet,
}

impl Executor {
    fn new(name: &str) -> Self {
        let admin = namespace(name);
        let source = Fleet::running(&admin, "production", single());
        Fleet::create(&admin, "shop", merged(parent(name, pool(&source)), json!({"runtimeImage": null})));
        for line in [
            "create serviceaccount executor",
            "apply --server-side -f examples/seed-executor/rbac.yaml",
            &format!(
                "create clusterrolebinding {name} --clusterrole=celld-preview-seed-executor --serviceaccount={name}:executor"
            ),
            &format!("create rolebinding target --role=celld-preview-seed-target --serviceaccount={name}:executor"),
            &format!("create rolebinding source --role=celld-preview-seed-source --serviceaccount={name}:executor"),
        ] {
            shared().kubectl(&["-n", name].into_iter().chain(line.split(' ')).collect::<Vec<_>>(), "").unwrap();
        }
        Self { api: shared().api_as(name, "executor").unwrap(), admin, source }
    }

    /// Waits for a request in which everything is bound to everything else, as `celld preview seed` demands.
    fn find(&self, preview: &Preview) -> Value {
        preview.is("Initializing", "SeedPending");
        eventually("a request", || {
            let is_own = |stored: &Value| stored["spec"]["initialization"]["target"]["previewUID"] == preview.uid;
            let stored = self.api.list(RESERVATIONS)?.into_iter().find(is_own).context("there is none")?;
            let (spec, request) = (&stored["spec"], &stored["spec"]["initialization"]);
            let get = |resource, name: &Value| self.api.get(resource, text(name))?.context("it is gone");
            let (own, child) =
                (get(PREVIEWS, &request["target"]["previewName"])?, get(FLEETS, &request["target"]["fleetName"])?);
            let bound = [
                (
                    &child["metadata"]["annotations"]["celld.eric.dev/seed-reservation-created"],
                    &stored["metadata"]["uid"],
                ),
                (
                    &own["metadata"]["annotations"]["celld.eric.dev/preview-seed-reservation"],
                    &stored["metadata"]["name"],
                ),
                (&own["status"]["expiresAt"], &request["deadline"]),
                (&own["status"]["storageURL"], &request["target"]["storageURL"]),
                (&own["status"]["parentFleetUID"], &request["target"]["previewFleetRef"]["uid"]),
                (&child["metadata"]["ownerReferences"][0]["uid"], &own["metadata"]["uid"]),
                (&child["spec"]["storage"]["initialization"], request),
                (&child["spec"]["replicas"], &spec["initialReplicas"]),
                (&get(FLEETS, &request["sourceFleet"]["name"])?["metadata"]["uid"], &request["sourceFleet"]["uid"]),
            ]
            .map(|(a, b)| a == b && !a.is_null());
            ensure!(bound == [true; 9], "{bound:?}");
            assert!(
                spec.get("ownerKind").is_none()
                    && stored.get("status").is_none()
                    && stored["metadata"].get("annotations").is_none()
            );
            Ok(stored)
        })
    }

    fn claim(&self, request: &Value) -> Result<Value, ApiError> {
        let status = json!({"phase": "Running", "executorID": "run-1", "targetFleetUID": request["spec"]["fleetUID"]});
        let guard = json!({"resourceVersion": request["metadata"]["resourceVersion"]});
        self.api.patch(
            RESERVATIONS,
            &format!("{}/status", text(&request["metadata"]["name"])),
            &json!({"metadata": guard, "status": status}),
        )
    }

    fn write(&self, request: &Value, status: Value) -> Result<Value, ApiError> {
        self.api.patch(
            RESERVATIONS,
            &format!("{}/status", text(&request["metadata"]["name"])),
            &json!({"status": status}),
        )
    }

    fn read(&self, request: &Value) -> Value {
        self.api.get(RESERVATIONS, text(&request["metadata"]["name"])).unwrap().unwrap()
    }

    /// A new preview whose seed is claimed.
    fn running(&self, name: &str, spec: Value) -> (Preview, Value) {
        let preview = Preview::create(&self.admin, name, merged(seeded(), spec));
        let request = self.find(&preview);
        self.claim(&request).unwrap();
        (preview, request)
    }

    /// By the audit log: the operator has never tried to create an object for the fleet, other than in a dry run.
    fn assert_never_started(&self, preview: &Preview) {
        let made = requests(shared(), &self.admin.namespace).into_iter().filter(|request| request.verb == "create");
        let made: Vec<_> = made
            .filter(|it| !it.dry_run)
            .filter(|it| it.name.starts_with(&preview.child) && !["events", FLEETS].contains(&it.resource.as_str()))
            .collect();
        assert!(made.is_empty(), "{made:?}");
    }
}

fn snapshot(class: &str, id: &str) -> String {
    format!(
        r#"{{"class":"{class}","id":"{id}","snapshotID":"s","sourceVersion":"ltx:e1:txid:7","digest":"{}"}}"#,
        "c".repeat(64)
    )
}

fn succeeded(snapshots: &[String]) -> Value {
    json!({"phase": "Succeeded", "manifest": yaml(&format!(r#"{{"objects":[{}]}}"#, snapshots.join(",")))})
}

#[test]
fn nothing_starts_until_the_seed_succeeds_and_a_raise_waits_for_that() {
    let executor = Executor::new("seed-success");
    executor.source.edit(json!({"env": [{"name": "CELLD_LOG", "value": "debug"}]}));
    let (preview, request) = executor.running("search", json!({"ttlSeconds": 3600}));
    let selection = &request["spec"]["initialization"]["selection"];
    assert_eq!((&selection["objects"][0]["class"], &selection["alarms"]), (&json!("Cart"), &json!("Clear")));
    route_is(&preview.fleet(), "False", "SeedInitializing");
    preview.edit(json!({"ttlSeconds": 7200}));
    let status = preview.status_where("the claim", |status| status["seedPhase"] == "Running");
    let deadline = &request["spec"]["initialization"]["deadline"];
    assert_eq!((&status["expiresAt"], &condition(&status, "TTL")["reason"]), (deadline, &json!("AwaitingSeed")));
    let forged = json!({"metadata": {"annotations": {GATE: "ready"}}});
    assert_has(
        &executor.api.patch(RESERVATIONS, text(&status["seedReservation"]), &forged).unwrap_err().to_string(),
        &["forbidden"],
    );
    executor.assert_never_started(&preview);

    let [cart, room] = [snapshot("Cart", "z"), snapshot("Room", "b")];
    executor.write(&request, succeeded(&[room.clone(), cart.clone()])).unwrap();
    let status = preview.ready();
    let receipt = format!("ready:{}:{}", preview.uid, sha256(&format!(r#"{{"objects":[{cart},{room}]}}"#)));
    assert_eq!(executor.read(&request)["metadata"]["annotations"], json!({GATE: receipt}));
    assert!(status["seedPhase"] == "Succeeded" && text(&status["expiresAt"]) > text(deadline));
    assert_eq!(preview.phases(), ["Initializing", "Pending", "Ready"]);
    assert_eq!(preview.events(), ["operator Normal ExpiryExtended ExtendTTL"]);
    preview.delete();
}

#[test]
fn a_seed_that_fails_lies_or_runs_out_of_time_keeps_the_gate_shut() {
    let executor = Executor::new("seed-failure");
    let api = &executor.admin;
    let (late, late_request) = executor.running("late", json!({"ttlSeconds": 60}));
    let unclaimed = Preview::create(api, "unclaimed", merged(seeded(), json!({"ttlSeconds": 60})));
    let unclaimed_request = executor.find(&unclaimed);

    let (failed, request) = executor.running("failed", json!({}));
    executor.write(&request, json!({"phase": "Failed", "message": "no checkpoint"})).unwrap();
    assert_has(&failed.is("Blocked", "SeedFailed"), &["no checkpoint"]);
    let (partial, request) = executor.running("partial", json!({}));
    executor.write(&request, succeeded(&[snapshot("Cart", "z")])).unwrap();
    assert_has(&partial.is("Blocked", "SeedInitializing"), &["manifest"]);
    partial.delete();
    assert_eq!(executor.read(&request)["metadata"]["annotations"][GATE], "canceled");

    let unknown = Preview::create(api, "unknown", merged(seeded(), json!({"seed": {"source": "staging"}})));
    assert_has(&unknown.is("Blocked", "SeedBlocked"), &["no source staging"]);
    let repeat = |it: &mut Value| it["spec"]["seed"]["objects"][1] = items(&it["spec"]["seed"]["objects"])[0].clone();
    shared().edit_stored(PREVIEWS, "seed-failure", "unknown", repeat).unwrap();
    unknown.is("Blocked", "InvalidSeed");

    let (lost, request) = executor.running("lost", json!({}));
    api.delete(RESERVATIONS, text(&request["metadata"]["name"])).unwrap();
    lost.is("Blocked", "SeedReservationBlocked");
    api.delete(PREVIEWS, "lost").unwrap();
    lost.fleet().wait_for_reason("SeedCancellationBlocked");
    lost.fleet().patch_metadata(json!({"finalizers": null}));
    lost.is("Deleting", "SeedCancellationBlocked");

    executor.source.delete();
    Fleet::create(api, "production", merged(single(), json!({"runtimeImage": null})));
    assert_has(&Preview::create(api, "stranger", seeded()).is("Blocked", "SeedBlocked"), &[&executor.source.uid]);

    late.is("Deleting", "SeedCanceling");
    assert!(executor.write(&late_request, succeeded(&[snapshot("Cart", "z"), snapshot("Room", "b")])).is_err());
    executor.write(&late_request, json!({"phase": "Canceled"})).unwrap();
    for (preview, request) in [(&late, &late_request), (&unclaimed, &unclaimed_request)] {
        preview.is("Expired", "LifetimeExceeded");
        let stored = executor.read(request);
        assert_eq!(
            (text(&stored["status"]["phase"]), text(&stored["metadata"]["annotations"][GATE])),
            ("Canceled", "canceled")
        );
    }
    for preview in [&late, &unclaimed, &failed, &partial, &lost] {
        executor.assert_never_started(preview);
    }
}

#[test]
fn a_cancel_and_a_claim_never_both_win_and_a_dead_executor_has_a_way_out() {
    let executor = Executor::new("seed-races");
    for round in 0..8 {
        let preview = Preview::create(&executor.admin, &format!("race-{round}"), seeded());
        let request = executor.find(&preview);
        let claim = thread::scope(|scope| {
            // The last round leaves no doubt about who is first.
            let cancel = scope.spawn(|| executor.admin.delete(PREVIEWS, &preview.name).unwrap());
            match round {
                7 => preview.gone(),
                _ => thread::sleep(std::time::Duration::from_millis(round * 15)),
            }
            (executor.claim(&request), cancel.join()).0
        });
        if claim.is_ok() {
            preview.is("Deleting", "SeedCanceling");
            assert_eq!(executor.read(&request)["status"]["canceled"], true);
            executor.write(&request, json!({"phase": "Canceled"})).unwrap();
        }
        preview.gone();
        assert_eq!(executor.read(&request)["status"].get("executorID").is_some(), claim.is_ok());
        assert!(executor.claim(&executor.read(&request)).is_err() && (round < 7 || claim.is_err()));
        executor.assert_never_started(&preview);
    }

    let (dead, request) = executor.running("dead", json!({}));
    executor.admin.delete(PREVIEWS, "dead").unwrap();
    let message = dead.is("Deleting", "SeedCanceling");
    assert!(dead.fleet().get()["metadata"].get("deletionTimestamp").is_none());
    let way_out = message.split_once("kubectl ").unwrap().1.replace('\'', "");
    shared().kubectl(&way_out.split(' ').collect::<Vec<_>>(), "").unwrap();
    dead.gone();
    assert_eq!(executor.read(&request)["metadata"]["annotations"][GATE], "canceled");
    executor.assert_never_started(&dead);
}

#[test]
fn a_seed_is_canceled_when_its_fleet_is_edited_and_deleted_and_holds_up_no_namespace() {
    let executor = Executor::new("seed-endings");
    let api = &executor.admin;
    let preview = Preview::create(api, "edited", seeded());
    let name = text(&executor.find(&preview)["metadata"]["name"]).to_owned();
    let child = preview.fleet();
    child.edit(json!({"execution": {"cpuRequest": "50m"}}));
    child.delete();
    let stored = api.get(RESERVATIONS, &name).unwrap().unwrap();
    assert_eq!(
        (text(&stored["status"]["phase"]), text(&stored["metadata"]["annotations"][GATE])),
        ("Canceled", "canceled")
    );

    // This one's fleet stops before it has a reservation.
    let pool = merged(
        pool(&executor.source),
        json!({"serviceAccountName": "absent", "storage": {"bucket": "seed-endings-second-pool"}}),
    );
    Fleet::create(api, "other", merged(parent("seed-endings", pool), json!({"runtimeImage": null})));
    let unreserved = Preview::create(api, "unreserved", merged(seeded(), json!({"fleetRef": {"name": "other"}})));
    unreserved.is("Blocked", "ServiceAccountMissing");
    api.delete("rolebindings", "celld-celld-operator-fleet").unwrap();
    api.delete("namespaces", "seed-endings").unwrap();
    unreserved.gone();
}
