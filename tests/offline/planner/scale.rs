//! When a member may be removed, and the count that a fleet keeps.

use celld_api::fleet::Part;
use celld_guard::{Members, limit_count};
use celld_sandbox::capacity::Verdict;
use serde_json::json;

use super::{Scenario, check};

const WAITS: &str = "one at a time, each once all the others are Ready";

/// Raises the count to five, and leaves the new members without a node.
fn grow_into_full_pool(it: &mut Scenario) {
    it.edit(json!({"replicas": 5}));
    it.reconcile();
    (3..5).for_each(|member| it.leave_unscheduled(member, "0/3 nodes are available: 3 Insufficient cpu"));
    it.reconcile();
}

/// A fleet whose five members have all been Ready.
fn grow(it: &mut Scenario) {
    grow_into_full_pool(it);
    (3..5).for_each(|member| it.recreate(member).ready = true);
    it.reconcile();
}

/// A fleet with `replicas: 3` that a policy has taken to five members.
pub fn autoscale(it: &mut Scenario) {
    it.edit(json!({"capacity": {"mode": "Automatic"}}));
    it.reconcile();
    let workload = it.state.observed.children.get_mut(&Part::Workload).unwrap();
    std::sync::Arc::make_mut(workload).spec.edit(|spec| spec["replicas"] = 5.into());
    (3..5).for_each(|member| it.recreate(member).ready = true);
    assert_eq!(it.reconcile(), [""; 0]);
    let status = it.fleet().status.as_mut().unwrap();
    status.capacity = serde_json::from_value(json!({"mode": "Automatic", "reason": "WithinThresholds"})).unwrap();
}

fn lower(it: &mut Scenario, count: i32) {
    it.edit(json!({"replicas": count}));
}

#[test]
fn a_scale_in_never_takes_a_second_member_down() {
    check(&[
        (
            "every member is Ready",
            |it| {
                grow(it);
                lower(it, 4);
            },
            &["scale to 4"],
            "",
        ),
        (
            "a member that stays is down",
            |it| {
                grow(it);
                it.crash(0);
                lower(it, 4);
            },
            &[],
            WAITS,
        ),
        (
            "a member that leaves later is down",
            |it| {
                grow(it);
                it.crash(3);
                lower(it, 3);
            },
            &[],
            WAITS,
        ),
        (
            "a member that leaves later is recovering on a fresh disk",
            |it| {
                grow(it);
                it.claim(3).version.uid = "fresh".to_owned();
                it.recreate(3);
                it.reconcile();
                lower(it, 3);
            },
            &[],
            WAITS,
        ),
        (
            "two members that leave are down",
            |it| {
                grow(it);
                it.crash(3);
                it.crash(4);
                lower(it, 3);
            },
            &[],
            WAITS,
        ),
        (
            "the member that leaves is down",
            |it| {
                grow(it);
                it.crash(4);
                lower(it, 4);
            },
            &["scale to 4"],
            "",
        ),
        (
            "the roll has a member to replace",
            |it| {
                grow(it);
                it.restart_with("a");
                lower(it, 4);
            },
            &["update with 5 members and partition 5", "set the partition to 4"],
            WAITS,
        ),
        (
            "claims are being deleted",
            |it| {
                grow(it);
                (3..5).for_each(|member| it.claim(member).terminating = true);
                lower(it, 4);
            },
            &[],
            "DisksAtRisk",
        ),
    ]);
}

#[test]
fn a_scale_out_that_finds_no_nodes_can_be_undone() {
    check(&[
        (
            "new members find no node",
            |it| {
                grow_into_full_pool(it);
                lower(it, 3);
            },
            &["scale to 4", "scale to 3"],
            "",
        ),
        (
            "they did so before this operator adopted the fleet",
            |it| {
                grow_into_full_pool(it);
                (3..5).for_each(|member| it.claim(member).phase = celld_sandbox::healing::ClaimPhase::Pending);
                it.fleet().status.as_mut().unwrap().disks = None;
                lower(it, 3);
            },
            &["scale to 4", "scale to 3"],
            "",
        ),
        (
            "only some of them are taken back",
            |it| {
                grow_into_full_pool(it);
                lower(it, 4);
            },
            &["scale to 4"],
            "",
        ),
        (
            "the highest has found one",
            |it| {
                grow_into_full_pool(it);
                it.recreate(4).ready = true;
                lower(it, 3);
            },
            &["scale to 4", "scale to 3"],
            "",
        ),
    ]);
}

#[test]
fn the_count_outlasts_the_workload_and_the_reservation() {
    fn delete_workload(it: &mut Scenario) {
        it.state.observed.children.remove(&Part::Workload);
    }
    check(&[
        (
            "the workload is deleted",
            |it| {
                autoscale(it);
                delete_workload(it);
                it.state.observed.pods.clear();
            },
            &["create with 5 members and partition 0"],
            "",
        ),
        (
            "its Pods are orphaned",
            |it| {
                autoscale(it);
                delete_workload(it);
            },
            &["create with 5 members and partition 5", "set the partition to 0"],
            "",
        ),
        (
            "it is deleted during a pause",
            |it| {
                autoscale(it);
                it.edit(json!({"maintenance": {"paused": true}}));
                delete_workload(it);
                it.state.observed.pods.clear();
                it.watch_for(1);
                it.watch_for(1);
                it.edit(json!({"maintenance": null}));
            },
            &["create with 5 members and partition 0"],
            "",
        ),
        (
            "the reservation is deleted",
            |it| {
                autoscale(it);
                it.state.observed.reservation = None;
            },
            &[super::reservation::RESERVES, "write the reservation's annotation celld.eric.dev/current-operation"],
            "",
        ),
    ]);
}

#[test]
fn the_guard_refuses_growth_while_a_member_is_pending() {
    let policy = serde_json::from_value(json!({"mode": "Automatic", "minReplicas": 1, "maxReplicas": 9})).unwrap();
    // How many of three members are Ready, the plugin's target, and the next count.
    for (ready, target, next) in [(3, 4, Some(4)), (2, 4, None), (2, 2, Some(2))] {
        let ruling = limit_count(&policy, Verdict::Target(target), Members { applied: 3, ready }, None, true);
        assert_eq!(ruling.next, next, "{ready} are Ready, and the target is {target}");
    }
}
