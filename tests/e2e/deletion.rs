//! The order of a deletion, and what can hold it.

use serde_json::json;

use crate::{
    fleet::{CLAIMS, FLEETS, Fleet, holding},
    support::{assert_has, persistent},
    world::{namespace, shared},
};

const PROTECTION: &str = "celld.eric.dev/deletion-protection";

#[test]
fn the_protection_annotation_keeps_the_workload_and_the_disks() {
    let fleet = Fleet::running(&namespace("protected"), "shop", persistent());
    let (pods, disks) = (fleet.uids("pods"), fleet.uids(CLAIMS));
    fleet.mark(json!({"annotations": {PROTECTION: "true"}}));
    fleet.api.delete(FLEETS, "shop").unwrap();
    assert_has(&fleet.reports("DeletionBlocked"), &[PROTECTION]);
    assert_eq!(holding(&fleet.has_members(3)), ["Ready", "Blocked", "Deleting", "PolicyReady"]);
    assert_eq!((fleet.uids("pods"), fleet.uids(CLAIMS)), (pods, disks));

    fleet.mark(json!({"annotations": {PROTECTION: null}}));
    fleet.gone();
    assert!(fleet.owned(CLAIMS).is_empty());
}

#[test]
fn disks_and_isolation_outlast_the_last_member() {
    let fleet = Fleet::running(&namespace("lingering"), "shop", persistent());
    fleet.edit(json!({"maintenance": {"paused": true}}));
    fleet.api.patch("pods", "shop-1", &json!({"metadata": {"finalizers": ["example.com/hold"]}})).unwrap();
    fleet.api.delete(FLEETS, "shop").unwrap();
    fleet.reports("LifecycleProgress");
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
fn a_fleet_does_not_keep_its_namespace_from_going() {
    let fleet = Fleet::running(&namespace("doomed"), "shop", json!({}));
    shared().kubectl(&["delete", "rolebinding", "celld-celld-operator-fleet", "-n", "doomed"], "").unwrap();
    fleet.api.delete(FLEETS, "shop").unwrap();
    fleet.reports("NamespaceAccessDenied");
    fleet.api.delete("namespaces", "doomed").unwrap();
    fleet.gone();
}

#[test]
fn members_that_lost_their_workload_keep_their_isolation() {
    let fleet = Fleet::running(&namespace("orphans"), "shop", persistent());
    fleet.edit(json!({"maintenance": {"paused": true}}));
    fleet.reports("MaintenancePaused");
    shared().kubectl(&["delete", "statefulset", "shop", "-n", "orphans", "--cascade=orphan"], "").unwrap();
    fleet.api.delete(FLEETS, "shop").unwrap();
    assert_has(&fleet.reports("LifecycleProgress"), &["Pod shop-0"]);
    assert!(fleet.child("networkpolicies").is_object());
    assert!(fleet.owned(CLAIMS).iter().all(|claim| claim["metadata"].get("deletionTimestamp").is_none()));
    shared().kubectl(&["delete", "pods", "--all", "-n", "orphans"], "").unwrap();
    fleet.gone();
}
