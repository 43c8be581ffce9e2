//! Tests the order in which a fleet's objects are deleted, and what can block the deletion.

use anyhow::ensure;
use serde_json::json;

use crate::{
    clusters::{command, eventually, namespace, shared},
    fleet::{CLAIMS, FLEETS, Fleet, true_conditions},
    support::{assert_has, persistent},
};

const PROTECTION: &str = "celld.eric.dev/deletion-protection";

#[test]
fn the_protection_annotation_keeps_the_workload_and_the_disks() {
    let fleet = Fleet::running(&namespace("protected"), "shop", persistent());
    let pods = fleet.uids("pods");
    let disks = fleet.uids(CLAIMS);
    fleet.patch_metadata(json!({"annotations": {PROTECTION: "true"}}));
    fleet.api.delete(FLEETS, "shop").unwrap();
    assert_has(&fleet.wait_for_reason("DeletionBlocked"), &[PROTECTION]);
    assert_eq!(true_conditions(&fleet.has_members(3)), ["Ready", "Blocked", "Deleting", "PolicyReady"]);
    assert_eq!((fleet.uids("pods"), fleet.uids(CLAIMS)), (pods, disks));

    fleet.patch_metadata(json!({"annotations": {PROTECTION: null}}));
    fleet.gone();
    assert!(fleet.owned(CLAIMS).is_empty());
}

#[test]
fn disks_and_isolation_outlast_the_last_member() {
    let fleet = Fleet::running(&namespace("lingering"), "shop", persistent());
    fleet.edit(json!({"maintenance": {"paused": true}}));
    fleet.api.patch("pods", "shop-1", &json!({"metadata": {"finalizers": ["example.com/hold"]}})).unwrap();
    fleet.api.delete(FLEETS, "shop").unwrap();
    fleet.wait_for_reason("LifecycleProgress");
    fleet.status_where("one Pod left", |_| fleet.owned("pods").len() == 1);
    assert_eq!(
        fleet.owned(CLAIMS).iter().filter(|claim| claim["metadata"].get("deletionTimestamp").is_none()).count(),
        3
    );
    assert!(fleet.child("networkpolicies").is_object());

    fleet.api.patch("pods", "shop-1", &json!({"metadata": {"finalizers": null}})).unwrap();
    fleet.gone();
}

#[test]
fn a_fleet_does_not_block_the_deletion_of_its_namespace() {
    let fleet = Fleet::running(&namespace("doomed"), "shop", json!({}));
    shared().kubectl(&["delete", "rolebinding", "celld-celld-operator-fleet", "-n", "doomed"], "").unwrap();
    fleet.api.delete(FLEETS, "shop").unwrap();
    fleet.wait_for_reason("NamespaceAccessDenied");
    fleet.api.delete("namespaces", "doomed").unwrap();
    fleet.gone();
}

#[test]
fn members_that_lost_their_workload_keep_their_isolation() {
    let fleet = Fleet::running(&namespace("orphans"), "shop", persistent());
    fleet.edit(json!({"maintenance": {"paused": true}}));
    fleet.wait_for_reason("MaintenancePaused");
    shared().kubectl(&["delete", "statefulset", "shop", "-n", "orphans", "--cascade=orphan"], "").unwrap();
    fleet.api.delete(FLEETS, "shop").unwrap();
    assert_has(&fleet.wait_for_reason("LifecycleProgress"), &["Pod shop-0"]);
    assert!(fleet.child("networkpolicies").is_object());
    assert!(fleet.owned(CLAIMS).iter().all(|claim| claim["metadata"].get("deletionTimestamp").is_none()));
    shared().kubectl(&["delete", "pods", "--all", "-n", "orphans"], "").unwrap();
    fleet.gone();
}

#[test]
fn the_claims_of_an_unhealthy_fleet_are_kept_and_rebind_gives_them_to_a_new_one() {
    let api = namespace("kept-disks");
    let old = Fleet::running(&api, "shop", persistent());
    let disks = old.uids(CLAIMS);
    shared().nodes.crash_member("kept-disks", "shop-1");
    old.status_where("the crash", |status| status["readyReplicas"] == 2);
    old.delete();
    let events = api.list("events").unwrap();
    let kept = events.iter().find(|event| event["reason"] == "DisksKept").unwrap();
    assert_has(&kept["note"].to_string(), &["data-shop-0, data-shop-1, data-shop-2", "rebind shop -n kept-disks"]);

    shared().nodes.fix_member("kept-disks", "shop-1");
    let new = Fleet::create(&api, "shop", persistent());
    command(shared(), "rebind shop -n kept-disks --confirm").ends(0, &["done: give the claim data-shop-1"]);
    new.settled();
    assert_eq!(new.uids(CLAIMS), disks);
}

#[test]
fn an_orphaning_delete_is_honoured_without_the_webhook() {
    let fleet = Fleet::running(&namespace("orphaned"), "shop", persistent());
    let objects = || ["statefulsets", "networkpolicies", "services", "pods", CLAIMS].map(|kind| fleet.owned(kind));
    let before = objects();
    fleet.api.delete_orphaning(FLEETS, "shop").unwrap();
    fleet.gone();
    assert_eq!(objects(), before);
    fleet.has_event("Normal FleetOrphaned");
}

#[test]
fn a_deleted_network_policy_returns_while_the_fleet_is_paused_and_its_renderer_fails() {
    let fleet = Fleet::running(&namespace("reopened"), "shop", json!({}));
    let policy = fleet.child("networkpolicies");
    fleet.use_plugin(Some("panics"));
    fleet.edit(json!({"maintenance": {"paused": true}}));
    fleet.wait_for_reason("MaintenancePaused");
    fleet.api.delete("networkpolicies", "shop").unwrap();
    eventually("the policy", || {
        ensure!(fleet.child("networkpolicies")["spec"] == policy["spec"]);
        Ok(())
    });
}
