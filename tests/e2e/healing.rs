//! Lost nodes and disks, and the members that must be left alone.

use std::time::Duration;

use celld_testbed::{Cluster, volume_of};
use serde_json::{Value, json};

use crate::{
    clusters::{child_writes, namespace, shared, start_operator},
    fleet::{CLAIMS, FLEETS, Fleet, condition},
    support::{assert_has, image, merged, persistent, text},
};

pub fn advance_minutes(cluster: &Cluster, fleet: &Fleet, minutes: u64) {
    cluster.advance_time(&fleet.api.namespace, Duration::from_mins(minutes)).unwrap();
}

/// A fleet whose disks are older than its Pods, as after any restart, and whose members have long been Ready.
pub fn long_running_fleet(cluster: &Cluster, api: &celld_testbed::Api, spec: Value) -> Fleet {
    let fleet = Fleet::running(api, "shop", merged(persistent(), spec));
    advance_minutes(cluster, &fleet, 60);
    fleet.edit(json!({"maintenance": {"restartToken": "once"}}));
    fleet.settled();
    advance_minutes(cluster, &fleet, 60);
    fleet
}

pub fn object(fleet: &Fleet, resource: &str, name: &str) -> Value {
    fleet.api.get(resource, name).unwrap().unwrap_or_default()
}

#[track_caller]
pub fn wait_for_message(fleet: &Fleet, phrase: &str) -> Value {
    fleet.status_where(phrase, |status| text(&condition(status, "Ready")["message"]).contains(phrase))
}

/// Waits until exactly this member has another disk, and the fleet is whole again.
#[track_caller]
pub fn wait_for_new_disk(fleet: &Fleet, disks: &[Value], ordinal: usize) {
    fleet.status_where("a fresh disk", |_| fleet.uids(CLAIMS).len() == disks.len() && fleet.uids(CLAIMS) != disks);
    fleet.status_where("its member", |_| {
        condition(&object(fleet, "pods", &format!("shop-{ordinal}"))["status"], "Ready")["status"] == "True"
    });
    let changed: Vec<_> = fleet.uids(CLAIMS).iter().zip(disks).map(|(new, old)| new != old).collect();
    assert_eq!(changed, (0..disks.len()).map(|index| index == ordinal).collect::<Vec<_>>());
}

/// Waits for the countdown to a replacement, and lets it run out.
pub fn let_countdown_end(cluster: &Cluster, fleet: &Fleet) {
    fleet.has_event("Warning DiskReplacementScheduled");
    advance_minutes(cluster, fleet, 11);
}

/// Lets an hour pass, and shows that the operator has since looked at the fleet and deleted nothing.
fn assert_nothing_is_deleted(fleet: &Fleet) {
    let deletes = || child_writes(shared(), &fleet.api.namespace).iter().filter(|write| write.verb == "delete").count();
    let before = deletes();
    advance_minutes(shared(), fleet, 60);
    for flag in [true, false] {
        fleet.edit(json!({"maintenance": {"allowCoordinatedDowntime": flag}}));
        fleet.status_where("another look", |_| true);
    }
    assert_eq!(deletes(), before);
}

#[test]
fn a_lost_disk_is_replaced_without_the_delay_even_while_the_fleet_is_blocked() {
    let fleet = Fleet::running(&namespace("lost-disk"), "shop", persistent());
    let disks = fleet.uids(CLAIMS);
    fleet.api.patch("services", "shop", &json!({"spec": {"selector": {"track": "other"}}})).unwrap();
    fleet.wait_for_reason("InfrastructureBlocked");
    shared().nodes.lose_disk("lost-disk", "data-shop-1");
    wait_for_new_disk(&fleet, &disks, 1);
    fleet.has_event("Warning MemberDiskLost");
}

#[test]
fn a_corrupt_disk_is_replaced_after_the_delay_unless_disks_are_held() {
    let fleet = long_running_fleet(shared(), &namespace("corrupt"), json!({}));
    let disks = fleet.uids(CLAIMS);
    shared().nodes.corrupt_disk(&volume_of(text(&disks[2])));
    wait_for_message(&fleet, "member shop-2 is down; it is replaced on a fresh disk at 20");
    fleet.has_event("Warning DiskReplacementScheduled");
    fleet.api.patch("services", "shop", &json!({"spec": {"selector": {"track": "other"}}})).unwrap();
    assert_has(&fleet.wait_for_reason("InfrastructureBlocked"), &["it is replaced on a fresh disk at 20"]);
    fleet.patch_metadata(json!({"annotations": {"celld.eric.dev/hold-disks": "true"}}));
    wait_for_message(&fleet, "hold-disks");
    assert_nothing_is_deleted(&fleet);
    fleet.patch_metadata(json!({"annotations": null}));
    wait_for_new_disk(&fleet, &disks, 2);
    fleet.has_event("Warning MemberReplaced");
}

#[test]
fn deleting_every_claim_restarts_no_member_until_a_person_gives_the_disks_up() {
    let fleet = Fleet::running(&namespace("all-claims"), "shop", persistent());
    advance_minutes(shared(), &fleet, 60);
    let pods = fleet.uids("pods");
    let disks = fleet.uids(CLAIMS);
    shared().kubectl(&["delete", "pvc", "--all", "-n", "all-claims", "--wait=false"], "").unwrap();
    let message = fleet.wait_for_reason("DisksAtRisk");
    fleet.edit(json!({"maintenance": {"restartToken": "again"}}));
    assert_nothing_is_deleted(&fleet);
    assert_eq!(fleet.uids("pods"), pods);

    let command = message.split('`').nth(1).unwrap().strip_prefix("kubectl ").unwrap();
    shared().kubectl(&command.split(' ').collect::<Vec<_>>(), "").unwrap();
    wait_for_new_disk(&fleet, &disks, 0);
}

#[test]
fn a_pod_held_by_a_foreign_finalizer_starves_no_other_rule() {
    let fleet = Fleet::running(&namespace("finalizer"), "shop", persistent());
    let disks = fleet.uids(CLAIMS);
    // A member that has left the fleet, so that every remaining one has been placed.
    fleet.scale(4);
    fleet.has_members(4);
    fleet.api.patch("pods", "shop-3", &json!({"metadata": {"finalizers": ["example.com/keep"]}})).unwrap();
    fleet.scale(3);
    fleet.status_where("a held Pod", |_| {
        object(&fleet, "pods", "shop-3")["metadata"]["deletionGracePeriodSeconds"] == 0
    });
    advance_minutes(shared(), &fleet, 10);
    shared().nodes.lose_disk("finalizer", "data-shop-0");
    fleet.has_event("Warning MemberDiskLost");
    fleet.status_where("a fresh disk", |_| !fleet.uids(CLAIMS).contains(&disks[0]));
    assert_eq!(object(&fleet, "pods", "shop-3")["metadata"]["finalizers"], json!(["example.com/keep"]));
}

#[test]
fn a_bad_image_or_renderer_costs_no_disk_and_its_revert_heals() {
    let fleet = long_running_fleet(shared(), &namespace("bad-roll"), json!({}));
    let disks = fleet.uids(CLAIMS);
    fleet.edit(json!({"runtimeImage": image('b').replace("registry.", "unreachable.")}));
    fleet.status_where("a stuck roll", |_| {
        object(&fleet, "pods", "shop-2")["status"].to_string().contains("ImagePullBackOff")
    });
    assert_nothing_is_deleted(&fleet);
    fleet.edit(json!({"runtimeImage": image('a')}));
    fleet.settled();

    fleet.use_plugin(Some("crashes"));
    fleet.status_where("an unschedulable member", |_| {
        object(&fleet, "pods", "shop-2")["status"].to_string().contains("Unschedulable")
    });
    assert_nothing_is_deleted(&fleet);
    assert_has(&fleet.wait_for_reason("MemberUnschedulable"), &["shop-2", "node affinity/selector"]);
    fleet.use_plugin(None);
    fleet.settled();
    assert_eq!(fleet.uids(CLAIMS), disks);
}

#[test]
fn a_crash_after_the_owners_edit_costs_a_disk_only_under_the_opt_in() {
    let fleet = long_running_fleet(shared(), &namespace("opt-in"), json!({}));
    let disks = fleet.uids(CLAIMS);
    fleet.use_plugin(Some("setting-off"));
    fleet.status_where("the note on the setting", |status| {
        text(&condition(status, "PolicyReady")["message"]).contains("keepDiskAfterOwnerChange: false is ignored")
    });
    fleet.edit(json!({"runtimeImage": image('b').replace("registry.", "incompatible.")}));
    fleet.status_where("the crash", |_| object(&fleet, "pods", "shop-2")["status"].to_string().contains("CrashLoop"));
    assert_nothing_is_deleted(&fleet);
    fleet.use_plugin(Some("opt-in"));
    let_countdown_end(shared(), &fleet);
    fleet.has_event("Warning MemberReplaced");
    assert_eq!(fleet.get()["status"]["disks"]["lastReplacement"]["claimUID"], disks[2]);
}

#[test]
fn a_guest_that_demands_every_disk_is_refused() {
    let fleet = long_running_fleet(shared(), &namespace("shredder"), json!({}));
    fleet.use_plugin(Some("shredder"));
    let status = fleet.status_where("a refusal", |status| condition(status, "PolicyReady")["reason"] == "GuardRefused");
    assert_has(
        text(&condition(&status, "PolicyReady")["message"]),
        &["plugin shredder", "replace-disk", "member shop-"],
    );
    assert_nothing_is_deleted(&fleet);
}

#[test]
fn a_lost_node_frees_its_member_and_a_stranded_disk_is_replaced() {
    let cluster = Cluster::start().unwrap();
    let _operator = start_operator(&cluster, &[]);
    let fleet = long_running_fleet(
        &cluster,
        &cluster.fleet_namespace("fleets").unwrap(),
        json!({"placement": {"mode": "Relaxed"}}),
    );
    let (disks, lost) = (fleet.uids(CLAIMS), object(&fleet, "pods", "shop-1"));
    let node = text(&lost["spec"]["nodeName"]);
    cluster.nodes.stop_node(node);
    fleet.status_where("an eviction", |status| status["terminatingReplicas"] == 1);
    advance_minutes(&cluster, &fleet, 3);
    fleet.has_event("Warning MemberForceDeleted");
    fleet.status_where("its return", |status| status["readyReplicas"] == 3);
    assert_eq!(fleet.uids(CLAIMS), disks);

    // A cordon passes, so it costs no disk. A zone whose nodes are all tainted strands one.
    let zone = format!("topology.kubernetes.io/zone={}", &node[..10]);
    cluster.kubectl(&["cordon", "-l", &zone], "").unwrap();
    cluster.nodes.start_node(node);
    fleet.api.delete("pods", "shop-1").unwrap();
    wait_for_message(&fleet, "may only be full or cordoned");
    cluster.kubectl(&["taint", "nodes", "-l", &zone, "retired:NoSchedule"], "").unwrap();
    cluster.kubectl(&["uncordon", "-l", &zone], "").unwrap();
    // The scheduler need not try again for nodes that are still of no use.
    let earlier_pod = object(&fleet, "pods", "shop-1")["metadata"]["uid"].clone();
    fleet.api.delete("pods", "shop-1").unwrap();
    // If it did try, the earlier Pod had a countdown too. Time must pass only once the new Pod's countdown has begun.
    fleet.status_where("the countdown of the new Pod", |status| {
        let member = &status["application"]["nodes"][1];
        let is_new_pod = member["name"] == "shop-1" && member["uid"] != earlier_pod;
        is_new_pod && text(&condition(status, "Ready")["message"]).contains("it is replaced on a fresh disk at")
    });
    let_countdown_end(&cluster, &fleet);
    wait_for_new_disk(&fleet, &disks, 1);
    assert_ne!(text(&object(&fleet, "pods", "shop-1")["spec"]["nodeName"])[..10], node[..10]);

    // A Pod on a dead node does not hold up the fleet's deletion. Nobody has seen it stop, so the disks stay.
    fleet.settled();
    cluster.nodes.stop_node(text(&object(&fleet, "pods", "shop-0")["spec"]["nodeName"]));
    fleet.api.delete(FLEETS, "shop").unwrap();
    fleet.status_where("a Pod that stays", |status| status["terminatingReplicas"] == 1 && status["replicas"] == 1);
    advance_minutes(&cluster, &fleet, 3);
    fleet.gone();
    fleet.has_event("Warning DisksKept");
    assert_eq!(fleet.owned(CLAIMS).len(), 3);
}
