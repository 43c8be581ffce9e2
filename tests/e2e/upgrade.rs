//! An upgrade from the objects that commit 7b73821 left in a cluster. A failure here is fixed in the operator, and never
//! by changing the capture.

use std::collections::BTreeSet;

use anyhow::ensure;
use celld_api::names::{CAPACITY_STATE, CURRENT_OPERATION, HEALING, RENDERED_KEYS, RESERVED_TUNING, SEED_GATE};
use celld_testbed::{FLEET_NAMESPACE, Load, chart, repository};
use serde_json::{Value, json};

use crate::{
    clusters::{eventually, requests},
    fleet::{FLEETS, Fleet, condition},
    installation::{Installation, policy},
    preview::Preview,
    support::{assert_has, items, text},
};

const IN_FORCE: &str = "celld-operator-in-force";

/// These fleets had taken the change of configuration.
const CHANGED: [&str; 3] = ["canary-deployment", "canary-persistent", "early-ordered"];
/// This fleet's soak keeps the last wave waiting.
const SOAKING: &str = "early-ordered";
/// These fleets were waiting to take the change.
const WAITING: [&str; 3] = ["late-deployment", "late-ordered", "late-persistent"];

/// These values may differ from the capture. Each entry is a kind and the start of a path.
const MAY_CHANGE: [(&str, &str); 12] = [
    // The new operator takes the Lease.
    ("Lease", "/spec"),
    // These parts of a status report the latest observation. The test checks what it needs of them separately.
    ("CelldFleet", "/status/application/"),
    ("CelldFleet", "/status/capacity/"),
    ("CelldFleet", "/status/conditions/"),
    ("CelldFleet", "/status/policies/"),
    // These digests cover the operator's version and its built-in renderer.
    ("CelldFleet", "/status/rollout/record/operator"),
    ("CelldFleet", "/status/rollout/record/renderer"),
    // The NetworkPolicy and the budget gain values, and these digests cover them.
    ("NetworkPolicy", "/metadata/generation"),
    ("PodDisruptionBudget", "/metadata/generation"),
    ("CelldFleet", "/status/rollout/record/objects"),
    ("CelldFleet", "/status/rollout/record/pending"),
    // The capacity plugin reads its state and then saves a newer one.
    ("CelldStorageReservation", "/metadata/annotations/celld.eric.dev/capacity-state/data/"),
];

#[test]
fn an_upgrade_from_7b73821_restarts_no_member_and_loses_nothing_that_was_stored() {
    let mut installation = Installation::new();
    let captured = installation.cluster.restore_capture(&repository().join("tests/fixtures/cluster-7b73821")).unwrap();
    assert_has(
        &json!(captured).to_string(),
        &[
            CAPACITY_STATE,
            CURRENT_OPERATION,
            HEALING,
            RENDERED_KEYS,
            RESERVED_TUNING,
            SEED_GATE,
            IN_FORCE,
            "earlier.json",
        ],
    );
    // The load is the same as when the policy added a member.
    installation.cluster.nodes.set_load(
        FLEET_NAMESPACE,
        "autoscaled-0",
        Load { cpu_millicores: 400, ..Load::default() },
    );

    let crds = chart::render(&json!({}), &["crds"]).unwrap();
    installation.cluster.kubectl(&["apply", "--server-side", "-f", "-"], &crds).unwrap();
    installation.start("empty-cache");

    check_fleets_are_served(&installation, &captured);
    check_capacity_state_is_used(&installation);
    check_additions_are_made(&installation);
    check_rollout_still_waits(&installation, &captured);
    let lost = lost_values(&captured, &installation.cluster.capturable_objects().unwrap());
    assert!(lost.is_empty(), "{}", lost.join("\n"));
    assert_eq!(written_objects(&installation), BTreeSet::new());
    check_previews_are_served(&installation, &captured);

    end_soak(&installation);
    check_only_waiting_fleets_restart(&installation, &captured);
}

fn check_fleets_are_served(installation: &Installation, captured: &[Value]) {
    for stored in of_kind(captured, "CelldFleet") {
        // A later observation of the members shows that today's operator has written the status.
        fleet(installation, name(stored)).status_where("a new status", |status| {
            text(&status["application"]["observedAt"]) > text(&stored["status"]["application"]["observedAt"])
                && condition(status, "Ready")["reason"] == "Provisioned"
        });
    }
}

/// These fleets have no other change to take, so they get the additions at once, although the rollout is waiting.
fn check_additions_are_made(installation: &Installation) {
    for name in CHANGED.into_iter().chain(["autoscaled"]) {
        let fleet = fleet(installation, name);
        assert_has(&fleet.child("networkpolicies").to_string(), &["node-local-dns"]);
        let evicts_unready = fleet.child("poddisruptionbudgets")["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow";
        assert_eq!(evicts_unready, fleet.get()["spec"]["profile"] == "Bucket", "{name}");
        assert!(fleet.owned("pods").iter().all(|pod| pod["metadata"]["labels"]["celld.eric.dev/fleet"] == name));
    }
}

/// Only the saved state says that the last addition is under review. Without it, the policy would add a third member.
fn check_capacity_state_is_used(installation: &Installation) {
    let autoscaled = fleet(installation, "autoscaled");
    let status = autoscaled.status_where("a decision under load", |status| {
        status["capacity"]["reason"] == "ObservingRedistribution" || status["appliedReplicas"] != 2
    });
    assert_eq!(status["appliedReplicas"], 2);
    assert_eq!(autoscaled.get()["spec"]["replicas"], 1);
}

fn check_rollout_still_waits(installation: &Installation, captured: &[Value]) {
    for name in CHANGED {
        let status = fleet(installation, name).get()["status"].take();
        assert_eq!(status["rollout"]["state"], if name == SOAKING { "Soaking" } else { "Current" }, "{name}");
        let stored = of_kind(captured, "CelldFleet").find(|fleet| fleet["metadata"]["name"] == name).unwrap();
        for plugin in ["placement", "echo"] {
            assert_eq!(policy(&status, plugin)["state"], "Active", "{plugin} of {name}");
            assert_eq!(policy(&status, plugin)["digest"], policy(&stored["status"], plugin)["digest"]);
        }
        assert!(!policy(&status, "careful").is_null(), "{name} has lost the new healing plugin");
    }
    for name in WAITING {
        let status = fleet(installation, name).get()["status"].take();
        assert_eq!(status["rollout"]["reason"], "EarlierWave", "{name}");
        // The fleet's healing plugin comes from the earlier configuration in the ConfigMap.
        assert!(policy(&status, "careful").is_null(), "{name} has the new healing plugin before its wave");
    }
}

fn check_previews_are_served(installation: &Installation, captured: &[Value]) {
    for stored in of_kind(captured, "CelldPreview") {
        let preview = Preview::of(&installation.fleets, stored);
        // The edit makes today's operator write the preview's status.
        preview.edit(json!({"revision": "after-the-upgrade"}));
        let status = preview.status_where("a new status", |_| true);
        assert_eq!(status["phase"], "Ready", "{status}");
        for field in ["url", "expiresAt", "fleetName", "storageURL", "seedPhase"] {
            assert_eq!(status[field], stored["status"][field], "{field} of {}", preview.name);
        }
    }
}

/// Moves the start of the soak into the past, so that the rollout goes on under the configuration that was captured.
fn end_soak(installation: &Installation) {
    let patch = json!({"status": {"rollout": {"since": "2020-01-01T00:00:00Z"}}});
    eventually("the soak to end", || {
        let rollout = fleet(installation, SOAKING).get()["status"]["rollout"].take();
        if rollout["state"] == "Soaking" {
            installation.fleets.patch(FLEETS, &format!("{SOAKING}/status"), &patch)?;
        }
        ensure!(rollout["state"] == "Current", "{rollout}");
        Ok(())
    });
}

fn check_only_waiting_fleets_restart(installation: &Installation, captured: &[Value]) {
    for name in WAITING {
        let fleet = fleet(installation, name);
        let status = fleet.status_where("the change", |status| status["rollout"]["state"] == "Current");
        assert!(!policy(&status, "careful").is_null(), "{name} does not have the new healing plugin");
        let labels: Vec<_> =
            fleet.owned("pods").iter().map(|pod| pod["metadata"]["labels"]["policy"].clone()).collect();
        assert_eq!(labels, ["second", "second"], "{name}");
    }

    let belongs_to_waiting_fleet = |name: &str| WAITING.iter().any(|fleet| name.starts_with(fleet));
    let live = installation.cluster.capturable_objects().unwrap();
    for object in captured {
        let kind = text(&object["kind"]);
        let now = find(&live, object).map_or(&Value::Null, |live| &live["metadata"]);
        let has_same_uid = now["uid"] == object["metadata"]["uid"];
        let takes_change = belongs_to_waiting_fleet(name(object));
        assert_eq!(has_same_uid, !(kind == "Pod" && takes_change), "the UID of {kind} {}", name(object));
        if matches!(kind, "Deployment" | "StatefulSet") && !takes_change {
            assert_eq!(now["generation"], object["metadata"]["generation"], "{kind} {}", name(object));
        }
    }
    let mut others = written_objects(installation);
    others.retain(|(name, _)| !belongs_to_waiting_fleet(name));
    assert_eq!(others, BTreeSet::new());
}

/// Returns the name and the request of each write by the operator to a fleet's objects, from the audit log. The writes
/// that add DNS servers, the eviction policy and a Pod's name label are left out. `lost_values` shows that they only add.
fn written_objects(installation: &Installation) -> BTreeSet<(String, String)> {
    let mut writes = requests(&installation.cluster, FLEET_NAMESPACE);
    writes
        .retain(|request| request.is_write() && request.resource != "events" && !request.resource.ends_with("/status"));
    let additions = [("update", "networkpolicies"), ("update", "poddisruptionbudgets"), ("patch", "pods")];
    writes.retain(|request| !additions.contains(&(&request.verb, &request.resource)));
    writes.into_iter().map(|write| (write.name, format!("{} {}", write.verb, write.resource))).collect()
}

/// Describes each value of the capture that the cluster no longer has. A later operator may add values.
fn lost_values(captured: &[Value], live: &[Value]) -> Vec<String> {
    let mut lost = Vec::new();
    for object in captured {
        let kind = text(&object["kind"]);
        let Some(live) = find(live, object) else {
            lost.push(format!("{kind} {} is gone", name(object)));
            continue;
        };
        let mut differences = Vec::new();
        compare("", object, live, &mut differences);
        for difference in differences {
            // Kubernetes and the simulated nodes write the status of every other kind.
            let is_foreign_status = !kind.starts_with("Celld") && difference.starts_with("/status");
            let may_change = MAY_CHANGE.iter().any(|(other, path)| *other == kind && difference.starts_with(path));
            if !is_foreign_status && !may_change {
                lost.push(format!("{kind} {}: {difference}", name(object)));
            }
        }
    }
    lost
}

/// Adds a line, which starts with the value's path, for each value of `before` that differs in `after`.
fn compare(path: &str, before: &Value, after: &Value, differences: &mut Vec<String>) {
    if before == after {
        return;
    }
    match (before, after) {
        (Value::Object(fields), _) => {
            for (key, value) in fields {
                compare(&format!("{path}/{key}"), value, &after[key], differences);
            }
        }
        (Value::Array(_), _) => {
            for (index, item) in items(before).iter().enumerate() {
                compare(&format!("{path}/{index}"), item, &after[index], differences);
            }
        }
        // Annotations and ConfigMaps hold JSON, which may gain keys too.
        (Value::String(before), Value::String(after)) if before.starts_with('{') && after.starts_with('{') => {
            compare(path, &before.parse().unwrap(), &after.parse().unwrap(), differences);
        }
        _ => differences.push(format!("{path} was {before}, and is {after}")),
    }
}

fn fleet(installation: &Installation, name: &str) -> Fleet {
    let stored = installation.fleets.get(FLEETS, name).unwrap().unwrap();
    let is_deployment = stored["spec"]["profile"] == "Bucket" && stored["spec"]["bucketWorkload"] == "Deployment";
    Fleet {
        api: installation.fleets.clone(),
        name: name.to_owned(),
        uid: text(&stored["metadata"]["uid"]).to_owned(),
        workloads: if is_deployment { "deployments" } else { "statefulsets" },
    }
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

/// Finds the object that has the same kind and name as `wanted`.
fn find<'a>(objects: &'a [Value], wanted: &Value) -> Option<&'a Value> {
    objects.iter().find(|object| object["kind"] == wanted["kind"] && name(object) == name(wanted))
}
