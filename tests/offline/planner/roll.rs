//! One member at a time: what the planner does with a StatefulSet's strategy.

use celld_api::fleet::Part;
use serde_json::json;

use super::{Scenario, check};

const HOLD: &str = "update with 3 members and partition 3";
const ON_DELETE: &str = "set the update strategy to OnDelete";

/// An edit that member 2 has been restarted for, and is not Ready on.
fn stall(it: &mut Scenario) {
    it.restart_with("a");
    it.reconcile();
    it.recreate(2);
}

/// An edit that member 2 is Ready on, and member 1 is not.
fn stall_at_one(it: &mut Scenario) {
    stall(it);
    it.pod(2).ready = true;
    it.reconcile();
    it.recreate(1);
}

#[test]
fn the_first_pods_are_not_outdated_if_they_appear_before_the_status_of_their_statefulset() {
    let mut it = Scenario::new();
    it.is_status_late = true;
    it.reconcile();
    // The API server gives a new object its first generation.
    super::objects::edit(&mut it, Part::Workload);
    (0..3).for_each(|ordinal| it.recreate(ordinal).revision = "0".to_owned());
    assert_eq!(it.reconcile(), [""; 0]);
}

#[test]
fn a_roll_takes_one_member_at_a_time() {
    check(&[
        ("a fleet at rest", |_| (), &[], "Provisioned"),
        ("an operator that adopts it", Scenario::restart_operator, &[], "Provisioned"),
        ("an edit", |it| it.restart_with("a"), &[HOLD, "set the partition to 2"], ""),
        ("the member is not back yet", stall, &[], ""),
        (
            "it is back",
            |it| {
                stall(it);
                it.pod(2).ready = true;
            },
            &["set the partition to 1"],
            "",
        ),
        (
            "it is back, and another is down",
            |it| {
                stall(it);
                it.pod(2).ready = true;
                it.terminate(0);
            },
            &[],
            "",
        ),
        (
            "another goes down before the controller acts",
            |it| {
                it.restart_with("a");
                it.reconcile();
                it.terminate(0);
            },
            &["set the partition to 3"],
            "",
        ),
        (
            "the last member",
            |it| {
                stall_at_one(it);
                it.pod(1).ready = true;
            },
            &["set the partition to 0"],
            "",
        ),
        (
            "a second edit while a member restarts",
            |it| {
                stall_at_one(it);
                it.terminate(1);
                it.restart_with("b");
            },
            &[HOLD],
            "",
        ),
        (
            "a pause lets the roll finish",
            |it| {
                stall(it);
                it.pod(2).ready = true;
                it.edit(json!({"maintenance": {"paused": true}}));
            },
            &["set the partition to 1"],
            "",
        ),
        (
            "no Pod could be created again",
            |it| {
                stall(it);
                it.pod(2).ready = true;
                it.state.observed.has_service_account = false;
            },
            &[],
            "ServiceAccountMissing",
        ),
        (
            "a claim is Lost",
            |it| {
                it.claim(0).phase = celld_sandbox::healing::ClaimPhase::Lost;
                it.restart_with("a");
            },
            &[HOLD],
            "",
        ),
        (
            "every claim is being deleted",
            |it| {
                (0..3).for_each(|member| it.claim(member).terminating = true);
                it.crash(0);
                it.restart_with("a");
            },
            &[HOLD],
            "DisksAtRisk",
        ),
    ]);
}

#[test]
fn a_member_that_is_down_on_an_old_template_gets_the_correction() {
    check(&[
        (
            "an edit while member 0 is down",
            |it| {
                it.crash(0);
                it.restart_with("a");
            },
            &[HOLD, ON_DELETE, "delete the Pod shop-0"],
            "",
        ),
        (
            "its Pod is terminating",
            |it| {
                it.crash(0);
                it.restart_with("a");
                it.reconcile();
                it.terminate(0);
            },
            &[],
            "",
        ),
        (
            "its new Pod exists",
            |it| {
                it.crash(0);
                it.restart_with("a");
                it.reconcile();
                it.recreate(0);
            },
            &["set the partition to 3"],
            "",
        ),
        (
            "a revert during a roll",
            |it| {
                stall_at_one(it);
                it.restart_with("");
            },
            &[HOLD, "delete the Pod shop-1"],
            "",
        ),
        (
            "a second edit during a roll",
            |it| {
                stall_at_one(it);
                it.restart_with("b");
            },
            &[HOLD, ON_DELETE, "delete the Pod shop-1"],
            "",
        ),
        (
            "the top member needs a lower one that is down too",
            |it| {
                it.crash(0);
                it.crash(2);
                it.restart_with("a");
                it.reconcile();
                it.recreate(2);
            },
            &["delete the Pod shop-0"],
            "",
        ),
        (
            "a Pod that is created again in a stalled roll keeps the old template",
            |it| {
                stall(it);
                assert_eq!(it.recreate(0).revision, "0");
            },
            &[],
            "",
        ),
    ]);
}

#[test]
fn kubernetes_finishes_a_roll_that_admission_keeps_starting_again() {
    fn restamped(it: &mut Scenario) {
        stall(it);
        it.pod(2).ready = true;
        it.admission_changes_template = true;
        it.last.as_mut().unwrap().memory.template_changes_by_admission = 2;
    }
    check(&[
        ("the members are well", restamped, &["set the partition to 0"], ""),
        (
            "their claims are being deleted",
            |it| {
                restamped(it);
                (0..3).for_each(|member| it.claim(member).terminating = true);
            },
            &["set the partition to 3"],
            "DisksAtRisk",
        ),
    ]);
}

#[test]
fn a_roll_ends_with_partition_zero_and_no_further_write() {
    let mut it = Scenario::running();
    it.crash(0);
    it.restart_with("a");
    for member in [0, 2, 1] {
        it.reconcile();
        it.recreate(member).ready = true;
    }
    assert_eq!(it.reconcile(), ["set the partition to 0"]);
    it.restart_operator();
    assert_eq!(it.reconcile(), [""; 0]);
    assert!(it.workload().is_rolled_out());
}
