//! Tests reservation names and hashes, which must equal the Go operator's byte for byte.

use std::io::Write;

use celld_api::{CelldFleet, CelldStorageReservation};
use celld_model::reservation;
use celld_planner::reservation::Conflict;
use serde_json::{Value, json};

use crate::support::{merged, yaml};

const TUNING: &str = "celld.eric.dev/reserved-tuning";

fn fleet(spec: Value) -> CelldFleet {
    serde_json::from_value(json!({"metadata": {"name": "f", "namespace": "n", "uid": "u"}, "spec": spec})).unwrap()
}

fn vector_a(patch: Value) -> CelldFleet {
    let spec = yaml(
        "{profile: PersistentFleet, serviceAccountName: runtime, storage: {bucket: legacy-bucket, region: us-east-1, storageClassName: disposable},
          placement: {zones: [us-east-1a, us-east-1b], azCount: 2}}",
    );
    fleet(merged(spec, patch))
}

fn with_hash(fleet: &CelldFleet, hash: &str) -> CelldStorageReservation {
    let mut reservation = celld_planner::reservation::new(fleet);
    hash.clone_into(&mut reservation.spec.spec_hash);
    reservation
}

/// Hashes with `sha256sum`, so that the result does not depend on the code under test.
fn sha256(text: &str) -> String {
    let pipe = std::process::Stdio::piped;
    let mut child = std::process::Command::new("sha256sum").stdin(pipe()).stdout(pipe()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()[..64].to_owned()
}

#[test]
fn names_match_the_vectors() {
    assert_eq!(reservation::name("legacy-bucket", None), "s3-ca52cbf21422c096a65be19869626c0a7d1c40426ee53c07a1282fc7");
    assert_eq!(
        reservation::name("shared-previews", Some("p-1")),
        "s3-scope-b125d8e49f722ac8ce75b461b45e491592a59d0923fa04e7605d54"
    );
}

#[test]
fn hashes_match_the_vectors() {
    let a = vector_a(json!({}));
    assert_eq!(
        celld_planner::reservation::new(&a).spec.spec_hash,
        "63f73ee0788246183dd550a8ad8c61ae38a031210a58ba659b10acc8347cfbb1"
    );
    assert_eq!(
        celld_planner::reservation::verify(
            &a,
            &with_hash(&a, "87fbe80bd9a146d3cef18a6eadc8047024b79ca9d12c6cfbb01a6efb93f923b4")
        ),
        Ok(vec![])
    );

    let b = fleet(yaml(
        "{bucketWorkload: Ordered, profile: Bucket, serviceAccountName: runtime, storage: {bucket: demo-bucket, region: us-east-1},
          placement: {zones: [us-east-1a], azCount: 1, mode: Relaxed}, execution: {cpuRequest: '2', maxResidentCells: 400},
          env: [{name: CELLD_LOG, value: a&b}]}",
    ));
    assert_eq!(
        celld_planner::reservation::new(&b).spec.spec_hash,
        "bcbd634fed638063cd76100bd518eb21d808fe8407931428240735bf4420f02f"
    );
}

#[test]
fn every_hashed_field_has_its_place() {
    let bytes = concat!(
        r#"{"profile":"Bucket","replicas":1,"serviceAccountName":"s","storage":{"initialization":{"executor":"e","#,
        r#""sourceFleet":{"namespace":"n","name":"m","uid":"1"},"target":{"previewName":"p","previewUID":"2","fleetName":"f","#,
        r#""previewFleetRef":{"name":"q","uid":"3"},"storageURL":"s3://b/p"},"selection":{"source":"x","objects":[{"class":"C","id":"i"}],"#,
        r#""alarms":"Clear"},"deadline":"2030-01-01T10:00:00Z"},"prefix":"p","previewFleetRef":{"name":"q","uid":"3"},"#,
        r#""endpoint":{"url":"http://s","credentialsSecretName":"c","egress":{"podLabels":{"B":"","a":"1"},"namespace":"n"}},"#,
        r#""scratch":{"request":"1024Mi","limit":"2Gi"},"bucket":"b","region":"r","sizeGiB":10},"#,
        r#""placement":{"zones":["rb","ra"],"azCount":2,"mode":"Strict"},"execution":{"cpuRequest":"0.5","cpuLimit":"1","#,
        r#""memoryRequest":"1Gi","memoryLimit":"2Gi","maxResidentCells":1,"idleEvictSeconds":2},"lifecycle":{},"#,
        r#""env":[{"name":"CELLD_B","value":""},{"name":"CELLD_A","value":"\u003cé\u2028\n\"\u003e"},{"name":"CELLD_C","secretKeyRef":{"name":"n","key":"k"}}],"#,
        r#""telemetry":{"collectorURL":"http://c","egress":{"cidr":"::1/128"},"sampler":"traceidratio","samplerArg":"0","#,
        r#""flushMilliseconds":1,"flushBytes":2,"headersSecretKeyRef":{"name":"n","key":"k"}}}"#,
    );
    let unhashed = json!({
        "runtimeImage": "x", "maintenance": {"paused": true}, "capacity": {}, "export": {}, "podAnnotations": {"a": "b"}, "mesh": {"istio": {}},
        "storage": {"initialization": {"deadline": "2030-01-01T12:00:00.5+02:00"}},
    });
    let fleet = fleet(merged(serde_json::from_str(bytes).unwrap(), unhashed));
    let reservation = celld_planner::reservation::new(&fleet);
    assert_eq!(reservation.spec.spec_hash, sha256(bytes));
    assert_eq!(reservation.metadata.annotations, None, "a seeded fleet records no tuning");
}

#[test]
fn the_form_that_hashed_export_still_verifies() {
    let bytes = concat!(
        r#"{"profile":"Bucket","replicas":3,"serviceAccountName":"s","storage":{"bucket":"b","region":"r","sizeGiB":10},"#,
        r#""placement":{"zones":["ra"],"azCount":1,"mode":"Strict"},"export":{"sink":"Kafka","classes":["C"],"queueBytes":9,"#,
        r#""kafka":{"brokers":["k:1"],"topic":"t","egress":{"cidr":"::/0"}}}}"#,
    );
    let fleet = fleet(serde_json::from_str(bytes).unwrap());
    assert_eq!(celld_planner::reservation::verify(&fleet, &with_hash(&fleet, &sha256(bytes))), Ok(vec![]));
}

#[test]
fn recorded_tuning_lets_the_mutable_fields_change() {
    let mut stored = celld_planner::reservation::new(&vector_a(json!({"execution": {"cpuRequest": "1"}})));
    assert_eq!(reservation::annotation(&stored, TUNING), Some(r#"{"execution":{"cpuRequest":"1"}}"#));
    let edited = vector_a(json!({"replicas": 9, "lifecycle": {"shutdownSeconds": 5}}));
    assert_eq!(celld_planner::reservation::verify(&edited, &stored), Ok(vec![]));

    for unusable in [r#"{"execution":{"cpuRequest":"1"},"other":1}"#, r#"{"execution":{"cpuRequest":"1"}} x"#, "[]"] {
        stored.metadata.annotations.get_or_insert_default().insert(TUNING.to_owned(), unusable.to_owned());
        assert_eq!(
            celld_planner::reservation::verify(&edited, &stored),
            Err(Conflict::FirstValuesUnknown("execution, lifecycle, env and telemetry")),
            "{unusable}"
        );
    }
    let restored = vector_a(json!({"execution": {"cpuRequest": "1"}}));
    assert_eq!(
        celld_planner::reservation::verify(&restored, &stored),
        Ok(vec![(TUNING, r#"{"execution":{"cpuRequest":"1"}}"#.to_owned())])
    );
}

#[test]
fn recorded_settings_let_a_fleet_change_and_its_successor_change_more() {
    let bucket = json!({"profile": "Bucket", "storage": {"storageClassName": null}});
    let volumes = json!({"profile": "PersistentFleet", "storage": {"storageClassName": "disks"}});
    // Each row has the first spec, a change, whether the fleet may make it, and whether a fleet created again may.
    let rows = [
        (&volumes, json!({"serviceAccountName": "other", "storage": {"sizeGiB": 99}, "lifecycle": {}}), true, true),
        (&bucket, json!({"placement": null, "storage": {"scratch": {"request": "1Gi", "limit": "2Gi"}}}), true, true),
        (&volumes, json!({"placement": {"mode": "Relaxed"}}), false, true),
        (&volumes, json!({"storage": {"storageClassName": "faster"}}), false, true),
        (&volumes, bucket.clone(), false, false),
        (&bucket, json!({"bucketWorkload": "Ordered"}), false, false),
        (&bucket, json!({"storage": {"region": "eu-west-1"}}), false, false),
    ];
    for (first, change, may_edit, may_rebind) in rows {
        let first = vector_a(first.clone());
        let stored = celld_planner::reservation::new(&first);
        let changed = fleet(merged(json!(first.spec), change.clone()));
        let expected = |is_allowed| if is_allowed { Ok(()) } else { Err(Conflict::Changed) };
        let edit = celld_planner::reservation::verify(&changed, &stored);
        assert_eq!(edit.map(|missing| assert_eq!(missing, [])), expected(may_edit), "{change}");
        assert_eq!(
            celld_planner::reservation::verify_successor(&changed, &stored, false),
            expected(may_rebind),
            "{change}"
        );
        let may_take_disks = may_rebind && change.get("placement").is_none();
        assert_eq!(celld_planner::reservation::verify_successor(&changed, &stored, true), expected(may_take_disks));
    }
}

#[test]
fn only_the_fleets_own_untouched_reservation_is_accepted() {
    let fleet = vector_a(json!({}));
    let verify = |patch: Value| {
        let stored = serde_json::from_value(merged(json!(celld_planner::reservation::new(&fleet)), patch)).unwrap();
        celld_planner::reservation::verify(&fleet, &stored)
    };
    assert!(matches!(verify(json!({"spec": {"fleetUID": "earlier"}})), Err(Conflict::EarlierFleet { .. })));
    assert!(matches!(verify(json!({"spec": {"fleetName": "other"}})), Err(Conflict::Taken(_))));
    assert!(matches!(verify(json!({"spec": {"ownerKind": "FleetPreviews"}})), Err(Conflict::Taken(_))));
    assert_eq!(verify(json!({"spec": {"initialReplicas": null}})), Err(Conflict::Changed));
    assert_eq!(verify(json!({"spec": {"endpoint": "http://other"}})), Err(Conflict::Changed));
    assert_eq!(verify(json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})), Err(Conflict::Tampered));
    assert_eq!(verify(json!({"metadata": {"ownerReferences": [{"name": "x"}]}})), Err(Conflict::Tampered));
}
