//! Tests which reservations `release` keeps.

use celld_api::{CelldStorageReservation, names};
use celld_operator::ReservationUsers;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::merged;

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn reservation(patch: Value) -> CelldStorageReservation {
    let spec =
        json!({"bucket": "b", "fleetNamespace": "fleets", "fleetName": "p-1", "fleetUID": "uid", "specHash": ""});
    parse(merged(json!({"metadata": {"name": "own"}, "spec": spec}), patch))
}

#[test]
fn a_reservation_stays_while_anything_may_need_it() {
    let none = ReservationUsers::default;
    let preview = |phase: &str, seed: Value| {
        let spec = json!({"fleetRef": {"name": "shop"}, "source": "a", "seed": seed});
        let preview = json!({"metadata": {"name": "search", "namespace": "fleets", "uid": "1"}, "spec": spec, "status": {"phase": phase}});
        ReservationUsers { previews: vec![parse(preview)], ..none() }
    };
    let volume = |claim: &str| {
        let volume = json!({"metadata": {"name": "pv"}, "spec": {"claimRef": {"namespace": "fleets", "name": claim}}, "status": {"phase": "Released"}});
        ReservationUsers { volumes: vec![parse(volume)], ..none() }
    };
    let leftover = |kind, metadata| ReservationUsers { leftovers: vec![(kind, parse(metadata))], ..none() };
    let beside = |spec: Value| ReservationUsers {
        reservations: vec![reservation(json!({"metadata": {"name": "other"}, "spec": spec}))],
        ..none()
    };
    let selection = json!({"source": "s", "objects": [{"class": "C", "id": "i"}]});
    let seed = json!({
        "executor": "e", "deadline": "2030-01-01T00:00:00Z", "selection": selection,
        "sourceFleet": {"namespace": "a", "name": "b", "uid": "c"},
        "target": {"previewName": "a", "previewUID": "b", "fleetName": "c", "previewFleetRef": {"name": "a", "uid": "b"}, "storageURL": "s3://b/p"},
    });
    // Each row says how the reservation differs, what else the cluster has, and words of the refusal.
    let rows = [
        (json!({}), none(), None),
        (json!({}), ReservationUsers { fleets: vec![parse(json!({"uid": "uid"}))], ..none() }, Some("uses it")),
        (json!({}), leftover("Pod", json!({"name": "a", "labels": {names::FLEET_UID: "uid"}})), Some("the Pod /a")),
        (json!({}), leftover("claim", json!({"annotations": {names::STORAGE_RESERVATION: "own"}})), Some("rebind")),
        (json!({}), leftover("Pod", json!({"labels": {names::FLEET_UID: "other"}})), None),
        (json!({}), volume("data-p-1-2"), Some("the PersistentVolume pv")),
        (json!({}), volume("data-p-1-eu-2"), None),
        (json!({}), preview("Blocked", Value::Null), Some("has not expired")),
        (json!({}), preview("Expired", Value::Null), None),
        (json!({}), preview("Expired", selection.clone()), Some("delete that preview first")),
        (json!({"spec": {"initialization": seed}, "status": {"phase": "Running"}}), none(), Some("may still write")),
        (json!({"spec": {"initialization": seed}, "status": {"phase": "Failed"}}), none(), None),
        (
            json!({"spec": {"ownerKind": "FleetPreviews"}}),
            beside(json!({"prefix": "p-2"})),
            Some("other depends on it"),
        ),
        (json!({"spec": {"fleetUID": ""}}), beside(json!({"prefix": "shop"})), Some("other depends on it")),
        (json!({"spec": {"fleetUID": ""}}), beside(json!({"bucket": "c"})), None),
        (json!({"metadata": {"annotations": {names::PENDING_RESERVATIONS: "[{}]"}}}), none(), Some("try again later")),
    ];
    for (index, (patch, users, expected)) in rows.into_iter().enumerate() {
        let blocker = users.blocker(&reservation(patch));
        let is_right =
            expected.map_or(blocker.is_none(), |words| blocker.as_ref().is_some_and(|it| it.contains(words)));
        assert!(is_right, "row {index}: {blocker:?}");
    }
}
