//! A preview's life: its start, its readiness, its sleep and its end.

use std::sync::Arc;

use serde_json::json;

use super::{plugins::CUSTOM, preview_scenario::PreviewScenario};

const RESERVES: &str = "reserve the bucket";
const CREATES: &str = "create the fleet";
pub const READY: &str = "Ready (InfrastructureReady)";

/// A name, what happens to a new preview, the writes of the next reconcile, and the phase and the reason after it.
pub type Row = (&'static str, fn(&mut PreviewScenario), &'static [&'static str], &'static str);

#[track_caller]
pub fn check(rows: &[Row]) {
    let mut failures = Vec::new();
    for (name, arrange, expected_writes, expected_phase) in rows {
        let mut scenario = PreviewScenario::new();
        arrange(&mut scenario);
        let writes = scenario.reconcile();
        if writes != *expected_writes || scenario.phase_and_reason() != *expected_phase {
            failures.push(format!("{name}: {writes:?}; {}", scenario.phase_and_reason()));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

pub fn ready(it: &mut PreviewScenario) {
    it.reconcile();
    it.report_fleet(&[("Ready", "True", "Provisioned"), ("RoutingReady", "True", "AddressAssigned")]);
    it.reconcile();
}

fn idle(it: &mut PreviewScenario) {
    it.edit(json!({"sleepAfterIdle": "10m"}));
    ready(it);
    it.wait(10);
}

fn asleep(it: &mut PreviewScenario) {
    idle(it);
    it.reconcile();
    it.reconcile();
}

fn report_request(it: &mut PreviewScenario) {
    let now = json!(it.state.now);
    it.preview().status.as_mut().unwrap().last_activity = serde_json::from_value(now).unwrap();
}

fn expired(it: &mut PreviewScenario) {
    ready(it);
    it.wait(60);
    it.reconcile();
    it.reconcile();
    it.state.child = None;
}

#[test]
fn a_preview_gets_a_fleet_only_from_a_sound_pool() {
    check(&[
        ("a sound pool", |_| (), &[RESERVES, CREATES], "Pending (FleetCreated)"),
        (
            "no TTL",
            |it| it.edit(json!({"ttlSeconds": null})),
            &[RESERVES, "set the TTL to 86400", CREATES],
            "Pending (FleetCreated)",
        ),
        ("an invalid spec", |it| it.edit(json!({"source": ""})), &[], "Blocked (InvalidConfiguration)"),
        ("no parent", |it| it.state.related.parent = None, &[], "Blocked (PoolMissing)"),
        ("no pool", |it| it.parent().spec.previews = None, &[], "Blocked (PreviewsDisabled)"),
        (
            "a parent that is being deleted",
            |it| it.parent().metadata.deletion_timestamp = Some(it.time()),
            &[],
            "Blocked (PoolUnavailable)",
        ),
        (
            "a pool on its parent's bucket",
            |it| it.parent().spec.storage.bucket = "shop-previews".to_owned(),
            &[],
            "Blocked (StoragePoolConflict)",
        ),
        (
            "a pool on the bucket of another fleet",
            |it| it.state.bucket_user = Some(celld_sdk::testing::fleet(json!({})).into()),
            &[],
            "Blocked (StoragePoolConflict)",
        ),
        ("a refused reservation", |it| it.refused = Some(RESERVES), &[], "Blocked (StoragePoolConflict)"),
        ("a refused dry run", |it| it.refused = Some("try the fleet"), &[RESERVES], "Blocked (FleetCreationRejected)"),
        ("a refused create", |it| it.refused = Some(CREATES), &[RESERVES], "Blocked (FleetCreationRejected)"),
        (
            "a create that is accepted later",
            |it| {
                it.refused = Some(CREATES);
                it.reconcile();
                it.refused = None;
            },
            &[CREATES],
            "Pending (FleetCreated)",
        ),
        (
            "a fleet of someone else's with its name",
            |it| it.state.child = Some(celld_sdk::testing::fleet(json!({})).into()),
            &[],
            "Blocked (OwnershipConflict)",
        ),
        (
            "a seed from a source that the pool does not offer",
            |it| it.edit(json!({"seed": {"source": "production", "objects": [{"class": "Room", "id": "a"}]}})),
            &[RESERVES],
            "Blocked (SeedBlocked)",
        ),
        (
            "an owner who is at the limit",
            |it| {
                it.edit(json!({"owner": "developer"}));
                it.set_policy(json!({"maxPreviewsPerUser": 1}));
                let mut earlier = it.preview().clone();
                earlier.metadata.name = Some("earlier".to_owned());
                earlier.metadata.uid = Some("1".repeat(32));
                it.state.related.previews = vec![Arc::new(earlier)];
            },
            &[RESERVES],
            "Blocked (QuotaExceeded)",
        ),
    ]);
}

#[test]
fn a_preview_reports_the_state_of_its_fleet() {
    fn fleet_reports(it: &mut PreviewScenario, conditions: &[(&str, &str, &str)]) {
        it.reconcile();
        it.report_fleet(conditions);
    }
    check(&[
        ("the fleet and its route are ready", ready, &[], READY),
        ("no condition yet", |it| fleet_reports(it, &[]), &[], "Pending (FleetCreated)"),
        (
            "no Ready condition",
            |it| fleet_reports(it, &[("Blocked", "False", "Provisioning")]),
            &[],
            "Pending (AwaitingFleet)",
        ),
        (
            "the route has no address",
            |it| fleet_reports(it, &[("Ready", "True", "Provisioned"), ("RoutingReady", "Unknown", "AwaitingAddress")]),
            &[],
            "Pending (AwaitingAddress)",
        ),
        (
            "the fleet needs a person",
            |it| fleet_reports(it, &[("Blocked", "True", "ServiceAccountMissing")]),
            &[],
            "Blocked (ServiceAccountMissing)",
        ),
        (
            "the fleet waits for a plugin",
            |it| fleet_reports(it, &[("Blocked", "True", "PolicyBlocked"), ("Ready", "False", "PolicyBlocked")]),
            &[],
            "Pending (PolicyBlocked)",
        ),
        (
            "someone edits the fleet",
            |it| {
                ready(it);
                it.child().spec.replicas = 2;
            },
            &[],
            "Blocked (FleetDrift)",
        ),
        (
            "someone deletes the fleet",
            |it| {
                ready(it);
                it.state.child = None;
            },
            &[],
            "Blocked (FleetMissing)",
        ),
        (
            "the parent is created again",
            |it| {
                ready(it);
                it.parent().metadata.uid = Some("other".to_owned());
            },
            &[],
            "Blocked (PoolIdentityChanged)",
        ),
    ]);
}

#[test]
fn an_idle_preview_sleeps_only_where_a_request_can_wake_it() {
    check(&[
        ("the status is written first", idle, &[], "Sleeping (Sleeping)"),
        (
            "then the fleet is told",
            |it| {
                idle(it);
                it.reconcile();
            },
            &["Event Sleeping", "put the fleet to sleep"],
            "Sleeping (Sleeping)",
        ),
        (
            "a recent request",
            |it| {
                idle(it);
                report_request(it);
            },
            &[],
            READY,
        ),
        (
            "no router runs",
            |it| {
                idle(it);
                it.router_runs = false;
            },
            &[],
            READY,
        ),
        (
            "a request wakes it",
            |it| {
                asleep(it);
                report_request(it);
            },
            &["Event Woken", "wake the fleet"],
            READY,
        ),
        (
            "a new revision wakes it",
            |it| {
                asleep(it);
                it.edit(json!({"revision": "b"}));
                it.preview().metadata.generation = Some(2);
            },
            &["Event Woken", "wake the fleet"],
            READY,
        ),
        (
            "the annotation wakes it once",
            |it| {
                asleep(it);
                it.preview()
                    .metadata
                    .annotations
                    .as_mut()
                    .unwrap()
                    .insert(celld_api::names::WAKE.into(), "true".into());
                assert_eq!(it.reconcile(), ["Event Woken", "wake the fleet"]);
                it.reconcile();
                assert_eq!(it.phase_and_reason(), READY);
                it.wait(10);
            },
            &[],
            "Sleeping (Sleeping)",
        ),
        (
            "it may no longer sleep",
            |it| {
                asleep(it);
                it.edit(json!({"sleepAfterIdle": "0s"}));
            },
            &["Event Woken", "wake the fleet"],
            READY,
        ),
    ]);
}

#[test]
fn an_expiry_is_stored_before_the_fleet_goes_and_is_final() {
    check(&[
        (
            "the TTL passes",
            |it| {
                ready(it);
                it.wait(60);
            },
            &["Event Expired"],
            "Deleting (FleetDeleting)",
        ),
        (
            "the expiry has been stored",
            |it| {
                ready(it);
                it.wait(60);
                it.reconcile();
            },
            &["delete the fleet"],
            "Deleting (FleetDeleting)",
        ),
        ("the fleet is gone", expired, &[], "Expired (LifetimeExceeded)"),
        (
            "a raise in time",
            |it| {
                ready(it);
                it.edit(json!({"ttlSeconds": 7200}));
                it.wait(60);
            },
            &["Event ExpiryExtended"],
            READY,
        ),
        (
            "a raise that is too late",
            |it| {
                expired(it);
                it.edit(json!({"ttlSeconds": 7200}));
            },
            &[],
            "Expired (LifetimeExceeded)",
        ),
        (
            "a policy caps the TTL",
            |it| {
                ready(it);
                it.set_policy(json!({"maxTTL": "30m"}));
            },
            &["Event TTLCapped"],
            READY,
        ),
        (
            "the grace period ends",
            |it| {
                it.set_policy(json!({"expiredGracePeriod": "1h"}));
                expired(it);
                it.reconcile();
                it.wait(60);
            },
            &["Event ExpiredDeleted", "delete the preview", "let the preview go"],
            "Expired (LifetimeExceeded)",
        ),
        (
            "someone deletes the preview",
            |it| {
                ready(it);
                it.delete();
            },
            &["delete the fleet"],
            "Deleting (FleetDeleting)",
        ),
    ]);
}

#[test]
fn a_fleet_inherits_the_labels_that_a_rule_requires() {
    fn labels(labels: serde_json::Value) -> Option<std::collections::BTreeMap<String, String>> {
        serde_json::from_value(labels).unwrap()
    }
    let mut it = PreviewScenario::new();
    it.catalog = &CUSTOM;
    it.parent().metadata.labels = labels(json!({"team": "web", "argocd.argoproj.io/instance": "shop"}));
    it.preview().metadata.labels =
        labels(json!({"team": "other", "branch": "search", "tier": "gold", "celld.eric.dev/client-of": "shop"}));
    assert_eq!(it.reconcile(), [RESERVES, CREATES]);
    assert_eq!(it.child().metadata.labels, labels(json!({"team": "web", "branch": "search"})));

    // A fleet that was created with no labels gets them only once a rule blocks it.
    it.child().metadata.labels = None;
    it.report_fleet(&[("Ready", "True", "Provisioned")]);
    assert_eq!(it.reconcile(), [""; 0]);
    it.report_fleet(&[("Blocked", "True", "InvalidConfiguration")]);
    assert_eq!(it.reconcile(), ["label the fleet"]);
}

#[test]
fn a_younger_preview_takes_no_place_under_the_quota_by_its_annotations() {
    let mut it = PreviewScenario::new();
    it.set_policy(json!({"maxPreviewsPerWorkspace": 1}));
    let mut younger = it.preview().clone();
    younger.metadata.name = Some("younger".to_owned());
    younger.metadata.uid = Some("1".repeat(32));
    younger.metadata.annotations =
        Some([(celld_api::names::PREVIEW_FLEET_CREATED.to_owned(), "true".to_owned())].into());
    it.state.related.previews = vec![Arc::new(younger)];
    assert_eq!(it.reconcile(), [RESERVES, CREATES]);
}

#[test]
fn a_lower_maximum_ends_an_existing_preview_only_after_a_grace_period() {
    // The preview was promised a week, and is two hours old when the maximum becomes one hour.
    for (policy, minutes_left) in [
        (json!({"maxTTL": "1h"}), 24 * 60),
        (json!({"maxTTL": "1h", "maxTTLGracePeriod": "10m"}), 10),
        (json!({"maxTTL": "3d"}), 70 * 60),
    ] {
        let mut it = PreviewScenario::new();
        it.edit(json!({"ttlSeconds": 604_800}));
        ready(&mut it);
        it.wait(120);
        it.set_policy(policy.clone());
        assert_eq!(it.reconcile(), ["Event TTLCapped"], "{policy}");
        it.wait(minutes_left - 1);
        assert_eq!((it.reconcile().len(), it.phase_and_reason().as_str()), (0, READY), "{policy}");
        it.wait(1);
        assert_eq!(it.reconcile(), ["Event Expired"], "{policy}");
    }
}

#[test]
fn a_preview_belongs_to_the_release_that_serves_its_fleet_or_else_its_parent() {
    let served_by = |namespace: &str| {
        serde_json::from_value(json!({"operator": {"namespace": namespace, "serviceAccount": "operator"}})).unwrap()
    };
    let blue = celld_model::Options { namespace: "blue".to_owned(), ..celld_model::Options::default() };
    let mut it = PreviewScenario::new();
    assert!(!it.state.is_served_by(&blue));
    it.parent().status = served_by("green");
    assert!(!it.state.is_served_by(&blue));
    it.parent().status = served_by("blue");
    assert!(it.state.is_served_by(&blue));
    it.reconcile();
    it.child().status = served_by("green");
    assert!(!it.state.is_served_by(&blue));
}
