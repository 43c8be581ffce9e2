//! A bucket has one running fleet, and a fleet's members have a NetworkPolicy.

use celld_api::{CelldFleet, fleet::Part};
use celld_catalog::Catalog;
use celld_catalog::config::Subject;
use celld_model::Target;
use serde_json::json;

use super::{Scenario, check};

pub const RESERVES: &str = "create the reservation RESERVATION";
const RESTORES: &str = "create the NetworkPolicy shop";

fn pause(it: &mut Scenario) {
    it.edit(json!({"maintenance": {"paused": true}}));
}

/// Another fleet with the same bucket and this status.
fn other(it: &Scenario, status: serde_json::Value) -> std::sync::Arc<CelldFleet> {
    let mut other = CelldFleet::clone(&it.state.observed.fleet);
    other.metadata.name = Some("other".to_owned());
    other.metadata.uid = Some("0".to_owned());
    other.status = serde_json::from_value(status).unwrap();
    other.into()
}

fn lose_reservation(it: &mut Scenario, rivals_status: serde_json::Value) {
    it.state.observed.reservation = None;
    it.state.observed.bucket_users = Some(vec![other(it, rivals_status)]);
}

#[test]
fn a_deleted_reservation_returns_to_the_fleet_that_runs_on_it() {
    check(&[
        ("a rival waits", |it| lose_reservation(it, json!({})), &[RESERVES], "Provisioned"),
        (
            "the owner is paused",
            |it| {
                pause(it);
                lose_reservation(it, json!({}));
            },
            &[RESERVES],
            "",
        ),
        (
            "the rival's status came from a backup",
            |it| lose_reservation(it, json!({"reservation": "s3"})),
            &[RESERVES],
            "",
        ),
        (
            "the rival looks first",
            |it| {
                *it = Scenario::new();
                lose_reservation(it, json!({"reservation": "s3"}));
            },
            &[],
            "StorageScopeConflict: s3://shop-cells has no reservation, but the fleet fleets/other runs on it",
        ),
        (
            "the API server refuses one of a new fleet's objects",
            |it| {
                *it = Scenario::new();
                it.refused.push(Target::Part(Part::Service));
            },
            &[],
            "refused the Service shop",
        ),
    ]);
}

#[test]
fn a_deleted_network_policy_is_always_restored() {
    fn delete_policy(it: &mut Scenario) {
        it.state.observed.children.remove(&Part::NetworkPolicy);
    }
    fn unavailable() -> celld_catalog::Policies {
        Catalog::unavailable("it is gone").select(Subject::in_namespace("fleets"))
    }
    check(&[
        ("the fleet is well", delete_policy, &[RESTORES], "Provisioned"),
        (
            "it is paused",
            |it| {
                pause(it);
                delete_policy(it);
            },
            &[RESTORES],
            "MaintenancePaused",
        ),
        (
            "a prerequisite is missing",
            |it| {
                it.state.observed.storage_class = None;
                delete_policy(it);
            },
            &[RESTORES],
            "StorageClassMissing",
        ),
        (
            "it is not valid",
            |it| {
                it.edit(json!({"execution": {"memoryRequest": "2Gi"}}));
                delete_policy(it);
            },
            &[RESTORES],
            "InvalidConfiguration",
        ),
        (
            "its renderer fails",
            |it| {
                it.policies.render = unavailable().render;
                delete_policy(it);
            },
            &[RESTORES],
            "PolicyBlocked",
        ),
        (
            "no plugin is loaded",
            |it| {
                it.policies = unavailable();
                delete_policy(it);
            },
            &["create a minimal NetworkPolicy shop"],
            "PolicyBlocked",
        ),
        (
            "the rendered one is refused",
            |it| {
                it.refused.push(Target::Part(Part::NetworkPolicy));
                delete_policy(it);
            },
            &["create a minimal NetworkPolicy shop"],
            "",
        ),
        (
            "its deletion is held up",
            |it| {
                it.annotate("celld.eric.dev/deletion-protection");
                super::deletion::delete(it);
                delete_policy(it);
            },
            &[RESTORES],
            "DeletionBlocked",
        ),
    ]);
}
