//! Creates the objects that the Go operator leaves behind. The Go operator's binary is never run.

use anyhow::ensure;
use celld_catalog::ComponentDigest;
use celld_testbed::{Api, Cluster, ZONES};
use serde_json::{Value, json};

use crate::{
    clusters::eventually,
    fleet::{FLEETS, Fleet, condition},
    support::{self, items, merged, text, yaml},
};

pub const RESERVATIONS: &str = "celldstoragereservations";
const PLACEMENT: &str = r#""placement":{"zones":["us-east-1a","us-east-1b","us-east-1c"],"azCount":3,"mode":"Strict"}"#;

pub fn sha256(text: &str) -> String {
    ComponentDigest::of(text.as_bytes()).to_string().replace("sha256:", "")
}

pub fn reservation(fleet: &Fleet) -> String {
    format!("s3-{}", &sha256(&format!("fleets-{}", fleet.name))[..56])
}

/// Returns the hash of a fleet of `fleets.yaml`, under any name.
pub fn spec_hash(case: &str, name: &str) -> String {
    let hashed = yaml(include_str!("fleets.yaml"))["fleets"][case]["hashed"].take();
    sha256(&text(&hashed).replace("$NAME", name).replace("$PLACEMENT", PLACEMENT))
}

/// Creates a fleet of `fleets.yaml` in the namespace `fleets`, with its reservation and its objects.
pub fn create_fleet(cluster: &Cluster, api: &Api, name: &str) -> Fleet {
    let case = yaml(include_str!("fleets.yaml"))["fleets"][name].take();
    let metadata = json!({"finalizers": ["celld.eric.dev/lifecycle-protection"], "annotations": case["annotations"]});
    let fleet = Fleet::from_manifest(
        api,
        &merged(support::fleet("fleets", name, case["spec"].clone()), json!({"metadata": metadata})),
    );
    let fill = |text: &str| {
        text.replace("$NAME", name).replace("$UID", &fleet.uid).replace("$RESERVATION", &reservation(&fleet))
    };
    let reserved = json!({
        "apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldStorageReservation",
        "metadata": {"name": reservation(&fleet), "annotations": {"celld.eric.dev/reserved-tuning": "{}"}},
        "spec": {"bucket": format!("fleets-{name}"), "fleetNamespace": "fleets", "fleetName": name, "fleetUID": fleet.uid, "specHash": spec_hash(name, name), "initialReplicas": 3},
    });
    api.create(RESERVATIONS, &reserved).unwrap();
    let objects = json!({"apiVersion": "v1", "kind": "List", "items": flatten_lists(&case["objects"])});
    cluster.kubectl(&["create", "-n", "fleets", "-f", "-"], &fill(&objects.to_string())).unwrap();
    write_status(&fleet, "Ready", "Provisioned");
    fleet
}

/// Writes a status as the Go operator would.
pub fn write_status(fleet: &Fleet, kind: &str, reason: &str) {
    let condition = json!({"type": kind, "status": "True", "reason": reason, "message": "", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let status = json!({"observedGeneration": 1, "appliedReplicas": 3, "conditions": [condition], "lifecycle": {}});
    fleet.api.patch(FLEETS, &format!("{}/status", fleet.name), &json!({"status": status})).unwrap();
}

/// Removes the scheduling gates, and waits for three Ready members.
pub fn start_members(fleet: &Fleet) {
    eventually("its members", || {
        let pods = fleet.owned("pods");
        for (pod, zone) in
            pods.iter().zip(ZONES).filter(|(pod, _)| pods.len() == 3 && pod["spec"]["schedulingGates"].is_array())
        {
            let change =
                json!({"spec": {"schedulingGates": null, "nodeSelector": {"topology.kubernetes.io/zone": zone}}});
            fleet.api.patch("pods", text(&pod["metadata"]["name"]), &change)?;
        }
        let ready = pods.iter().filter(|pod| condition(&pod["status"], "Ready")["status"] == "True");
        ensure!(ready.count() == 3 && fleet.workload()["status"]["readyReplicas"] == 3, "{pods:?}");
        Ok(())
    });
}

/// Replaces each list inside a list with its items, at any depth.
fn flatten_lists(value: &Value) -> Value {
    match value {
        Value::Array(list) => list
            .iter()
            .map(flatten_lists)
            .flat_map(|item| if item.is_array() { items(&item).to_vec() } else { vec![item] })
            .collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), flatten_lists(field))).collect(),
        scalar => scalar.clone(),
    }
}
