//! What blocks a fleet, and which cause its status names first.

use celld_api::fleet::ConditionStatus;
use celld_catalog::Catalog;
use celld_catalog::config::Subject;
use celld_model::facts::StorageClassFacts;
use serde_json::json;

use super::{Scenario, check};
use crate::support::yaml;

fn make_invalid(it: &mut Scenario) {
    it.edit(json!({"execution": {"memoryRequest": "2Gi"}}));
}

fn break_renderer(it: &mut Scenario) {
    it.policies.render = Catalog::unavailable("gone").select(Subject::in_namespace("fleets")).render;
}

fn pause(it: &mut Scenario) {
    it.edit(json!({"maintenance": {"paused": true}}));
}

#[test]
fn a_new_fleet_that_is_blocked_creates_nothing() {
    type Row = (fn(&mut Scenario), &'static str);
    let rows: [Row; 7] = [
        (make_invalid, "InvalidConfiguration: spec.execution"),
        (break_renderer, "PolicyBlocked"),
        (pause, "MaintenancePaused"),
        (|it| it.state.observed.denied = Some("forbidden".into()), "NamespaceAccessDenied"),
        (|it| it.state.observed.has_service_account = false, "ServiceAccountMissing"),
        (|it| it.state.observed.storage_class = None, "StorageClassMissing"),
        (
            |it| {
                let class = StorageClassFacts {
                    provisioner: "csi".into(),
                    binding_mode: "Immediate".into(),
                    allows_expansion: true,
                };
                it.state.observed.storage_class = Some(class.into());
            },
            "InvalidStorageClass",
        ),
    ];
    for (arrange, reason) in rows {
        let mut it = Scenario::new();
        arrange(&mut it);
        assert_eq!(it.reconcile(), [""; 0], "{reason}");
        assert!(it.message().starts_with(reason), "{reason}: {}", it.message());
    }
}

#[test]
fn the_status_names_the_cause_that_matters_most() {
    check(&[
        (
            "an invalid spec before a pause",
            |it| {
                pause(it);
                make_invalid(it);
            },
            &[],
            "InvalidConfiguration",
        ),
        (
            "a pause before a failing plugin",
            |it| {
                pause(it);
                break_renderer(it);
            },
            &[],
            "MaintenancePaused",
        ),
        (
            "a failing plugin before a missing ServiceAccount",
            |it| {
                break_renderer(it);
                it.state.observed.has_service_account = false;
            },
            &[],
            "PolicyBlocked",
        ),
        (
            "disks at risk before an invalid spec",
            |it| {
                make_invalid(it);
                it.claim(0).terminating = true;
                it.claim(1).terminating = true;
            },
            &[],
            "DisksAtRisk",
        ),
        (
            "a blocked fleet still says when a disk is replaced",
            |it| {
                break_renderer(it);
                it.crash(2);
            },
            &[],
            "gone. Waiting for ready replicas; member shop-2 is down; it is replaced on a fresh disk at",
        ),
        (
            "a member that is starting",
            |it| {
                it.recreate(2);
            },
            &[],
            "Provisioning",
        ),
    ]);
}

#[test]
fn a_running_fleet_that_loses_its_service_account_stays_ready() {
    let mut it = Scenario::running();
    it.state.observed.has_service_account = false;
    assert_eq!(it.reconcile(), [""; 0]);
    assert!(it.message().starts_with("ServiceAccountMissing"), "{}", it.message());
    let conditions = it.fleet().status.clone().unwrap().conditions;
    let true_conditions = conditions.iter().filter(|condition| condition.status == ConditionStatus::True);
    let types: Vec<_> = true_conditions.map(|condition| condition.type_.as_str()).collect();
    assert_eq!(types, ["Ready", "Blocked", "PolicyReady"]);
}

#[test]
fn a_fault_in_routing_does_not_block_the_fleet() {
    let mut it = Scenario::new();
    it.edit(yaml(
        "routing: {hostnames: [127.0.0.1], source: {namespace: edge, podLabels: {a: b}}, gateway: {name: g}}",
    ));
    assert_eq!(it.reconcile().last().unwrap(), "create with 3 members and partition 0");
    assert!(it.message().starts_with("Provisioning"), "{}", it.message());
}
