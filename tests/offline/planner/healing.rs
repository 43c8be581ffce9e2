//! The facts and timers that the host works out for healing. `disk_rules.yaml` has the rules that use them.

use std::{sync::Arc, time::Duration};

use celld_catalog::Catalog;
use celld_catalog::config::Subject;
use celld_model::facts::ReplacementMarker;
use k8s_openapi::api::storage::v1::StorageClass;
use serde_json::json;

use super::{Scenario, check};

const REPLACES: &[&str] = &[
    "begin to replace the disk of shop-2",
    "delete the Pod shop-2",
    "commit the disk replacement of shop-2",
    "delete the claim data-shop-2",
    "take the replacement hold off the Pod shop-2",
];
const COUNTS_DOWN: &str = "it is replaced on a fresh disk at";
const STRANDED: &str =
    "1 node(s) didn't match pod topology spread constraints, 2 node(s) had volume node affinity conflict";

/// Member 2 has crashed for the whole delay, and the operator has seen that.
fn overdue(it: &mut Scenario) {
    it.crash(2);
    it.watch_for(11);
}

/// Takes member 2's replacement to its end.
fn replace(it: &mut Scenario) {
    overdue(it);
    commit(it);
    assert_eq!(it.reconcile(), ["delete the claim data-shop-2", "take the replacement hold off the Pod shop-2"]);
    it.recreate(2).ready = true;
}

fn commit(it: &mut Scenario) {
    let fleet_uid = it.fleet().uid().to_owned();
    let claim_uid = it.claim(2).version.uid.clone();
    it.terminate(2).replacement_marker =
        Some(ReplacementMarker { fleet_uid, claim_uid, claim_version: String::new(), committed: true });
}

#[test]
fn the_delay_runs_on_this_process_own_clock() {
    check(&[
        ("the whole delay", overdue, REPLACES, ""),
        (
            "its start",
            |it| {
                it.crash(2);
            },
            &[],
            "DiskReplacementScheduled: The disk of shop-2 is deleted at 2026-01-05T13:10:01Z",
        ),
        (
            "the member's node is an hour behind",
            |it| it.crash(2).ready_changed_at -= Duration::from_hours(1),
            &[],
            COUNTS_DOWN,
        ),
        (
            "the operator's clock jumps ahead",
            |it| {
                it.crash(2);
                it.watch_for(1);
                it.state.observed.now += Duration::from_hours(1);
            },
            &[],
            COUNTS_DOWN,
        ),
    ]);
}

#[test]
fn the_delay_starts_again_when_the_circumstances_change() {
    check(&[
        (
            "a new leader",
            |it| {
                overdue(it);
                it.restart_operator();
            },
            &[],
            COUNTS_DOWN,
        ),
        (
            "a swap of the healing plugin",
            |it| {
                overdue(it);
                let built_in = it.policies.healing.clone();
                it.policies.healing = Catalog::unavailable("swapped").select(Subject::in_namespace("fleets")).healing;
                it.reconcile();
                it.policies.healing = built_in;
            },
            &[],
            COUNTS_DOWN,
        ),
        (
            "its ServiceAccount returns",
            |it| {
                it.state.observed.has_service_account = false;
                overdue(it);
                it.state.observed.has_service_account = true;
            },
            &[],
            "DiskReplacementScheduled",
        ),
        (
            "a pause ends",
            |it| {
                it.edit(json!({"maintenance": {"paused": true}}));
                overdue(it);
                it.edit(json!({"maintenance": null}));
            },
            &[],
            "DiskReplacementScheduled",
        ),
        (
            "an edit that could not be applied is withdrawn",
            |it| {
                it.edit(json!({"execution": {"memoryRequest": "2Gi"}}));
                overdue(it);
                it.edit(json!({"execution": null}));
            },
            &[],
            "DiskReplacementScheduled",
        ),
        (
            "the opt-in is turned on",
            |it| {
                overdue(it);
                it.policies.replace_disks_without_evidence = true;
            },
            &[],
            COUNTS_DOWN,
        ),
        (
            "another member restarted between two reconciles",
            |it| {
                overdue(it);
                it.pod(0).identity = Some("next".into());
            },
            &[],
            COUNTS_DOWN,
        ),
        (
            "it waited for a node until now",
            |it| {
                it.leave_unscheduled(2, "full");
                it.watch_for(60);
                let pod = it.crash(2);
                pod.unschedulable = None;
                pod.ready_changed_at = pod.created_at;
                pod.node = Some("node".into());
            },
            &[],
            COUNTS_DOWN,
        ),
        (
            "celld runs for a moment between two crashes",
            |it| {
                it.crash(2);
                it.watch_for(6);
                let since = it.pod(2).ready_changed_at;
                let now = it.state.observed.now;
                let pod = it.pod(2);
                (pod.waiting, pod.celld_backs_off, pod.started_at) = (Vec::new(), false, Some(now));
                it.watch_for(5);
                it.crash(2).ready_changed_at = since;
            },
            REPLACES,
            "",
        ),
    ]);
}

#[test]
fn a_force_delete_and_a_deleted_claim_also_wait_on_this_process_own_clock() {
    check(&[
        (
            "a Pod on a dead node",
            |it| {
                it.terminate(2);
                it.watch_for(3);
            },
            &["force-delete the Pod shop-2"],
            "",
        ),
        (
            "a Pod that only looks so to a fast clock",
            |it| {
                it.terminate(2);
                it.state.observed.now += Duration::from_mins(3);
            },
            &[],
            "",
        ),
        ("the first of several claims to be deleted", |it| it.claim(2).terminating = true, &[], ""),
        (
            "a claim that is deleted when another member has just turned Ready",
            |it| {
                it.recreate(0).ready = true;
                it.claim(2).terminating = true;
                it.watch_for(1);
            },
            &[],
            "the member gets a fresh disk at 20",
        ),
        (
            "a claim that is deleted alone",
            |it| {
                it.claim(2).terminating = true;
                it.watch_for(1);
            },
            &["delete the Pod shop-2"],
            "",
        ),
    ]);
}

#[test]
fn a_countdown_is_announced_once() {
    let mut it = Scenario::running();
    it.crash(2);
    (0..3).for_each(|_| it.watch_for(1));
    assert_eq!(it.events.iter().map(|event| event.is_warning).collect::<Vec<_>>(), [true]);
}

#[test]
fn only_celld_itself_crashing_where_it_has_been_ready_is_evidence() {
    check(&[
        (
            "the kernel kills it",
            |it| {
                it.crash(2).last_exit.as_mut().unwrap().code = 137;
                it.watch_for(11);
            },
            &[],
            "lack of memory",
        ),
        (
            "a sidecar crashes",
            |it| {
                it.crash(2).celld_backs_off = false;
                it.watch_for(11);
            },
            &[],
            "it is not celld that crashes",
        ),
        (
            "it has never been Ready",
            |it| {
                *it = Scenario::new();
                it.reconcile();
                (0..2).for_each(|member| it.recreate(member).ready = true);
                it.recreate(2);
                it.wait(60);
                overdue(it);
            },
            &[],
            "never been Ready",
        ),
        (
            "its StorageClass is gone",
            |it| {
                it.state.observed.storage_class = None;
                overdue(it);
            },
            &[],
            "it keeps its disk, because the StorageClass",
        ),
        (
            "its StorageClass has the reclaim policy Retain",
            |it| {
                let class = json!({"provisioner": "csi", "reclaimPolicy": "Retain", "volumeBindingMode": "WaitForFirstConsumer"});
                let class: StorageClass = serde_json::from_value(class).unwrap();
                it.state.observed.storage_class = Some(Arc::new((&class).into()));
                overdue(it);
            },
            REPLACES,
            "LifecycleProgress",
        ),
        (
            "its ServiceAccount is gone",
            |it| {
                it.state.observed.has_service_account = false;
                overdue(it);
            },
            &[],
            "it keeps its disk, because the ServiceAccount",
        ),
    ]);
}

#[test]
fn a_change_that_could_be_the_cause_keeps_the_disk() {
    fn edit_and_strand(it: &mut Scenario, spec: serde_json::Value) {
        it.edit(spec);
        it.reconcile();
        it.leave_unscheduled(2, STRANDED);
        it.watch_for(11);
    }
    fn crash_after_edit(it: &mut Scenario) {
        it.restart_with("a");
        it.reconcile();
        it.recreate(2);
        overdue(it);
    }
    check(&[
        ("a crash after an edit", crash_after_edit, &[], "the rollout of an edit to the fleet is unfinished"),
        (
            "the crash outlasts the revert",
            |it| {
                crash_after_edit(it);
                it.restart_with("");
                it.reconcile();
                it.recreate(2);
                overdue(it);
            },
            REPLACES,
            "",
        ),
        (
            "an edit that cannot be applied",
            |it| {
                overdue(it);
                it.edit(json!({"execution": {"memoryRequest": "2Gi"}}));
            },
            &[],
            "an edit to the fleet waits to be applied",
        ),
        (
            "a renderer that fails, and no edit",
            |it| {
                overdue(it);
                it.policies.render = Catalog::unavailable("gone").select(Subject::in_namespace("fleets")).render;
            },
            REPLACES,
            "",
        ),
        (
            "a stranded disk and an unrelated edit",
            |it| edit_and_strand(it, json!({"maintenance": {"restartToken": "a"}})),
            REPLACES,
            "",
        ),
        (
            "a stranded disk and a larger request",
            |it| edit_and_strand(it, json!({"execution": {"cpuRequest": "2"}})),
            &[],
            "an edit to the fleet is unfinished",
        ),
    ]);
}

#[test]
fn one_disk_is_replaced_in_a_day() {
    fn crash_another(it: &mut Scenario, minutes: u64) {
        replace(it);
        it.restart_operator();
        it.crash(1);
        it.watch_for(minutes);
    }
    check(&[
        ("the same day", |it| crash_another(it, 23 * 60), &[], "in the last 24 hours"),
        (
            "the next day",
            |it| crash_another(it, 24 * 60),
            &[
                "begin to replace the disk of shop-1",
                "delete the Pod shop-1",
                "commit the disk replacement of shop-1",
                "delete the claim data-shop-1",
                "take the replacement hold off the Pod shop-1",
            ],
            "",
        ),
        (
            "the record cannot be stored",
            |it| {
                overdue(it);
                commit(it);
                it.refused.push(celld_model::Target::Status);
            },
            &["take the replacement hold off the Pod shop-2"],
            "",
        ),
        (
            "a replacement that was recorded, and then given up",
            |it| {
                let record =
                    json!({"member": "shop-0", "claimUID": it.claim(0).version.uid, "time": it.state.observed.now});
                let status = Arc::make_mut(&mut it.state.observed.fleet).status.as_mut().unwrap();
                status.disks.as_mut().unwrap().last_replacement = serde_json::from_value(record).unwrap();
                overdue(it);
            },
            REPLACES,
            "",
        ),
    ]);
}

#[test]
fn a_member_that_may_have_the_only_copy_of_a_write_keeps_its_disk() {
    fn crash_for_an_hour(it: &mut Scenario, members: &[i32]) {
        for member in members {
            it.crash(*member);
        }
        it.watch_for(60);
    }
    check(&[
        ("two members are down", |it| crash_for_an_hour(it, &[0, 1]), &[], "members shop-0, shop-1 are down"),
        ("all members are down", |it| crash_for_an_hour(it, &[0, 1, 2]), &[], "shop-0, shop-1, shop-2 are down"),
        (
            "all members return in new Pods",
            |it| {
                crash_for_an_hour(it, &[0, 1, 2]);
                for member in 0..3 {
                    it.recreate(member).ready = true;
                }
            },
            &[],
            "Provisioned",
        ),
        (
            "the fleet has one member",
            |it| {
                *it = Scenario::new();
                it.edit(json!({"replicas": 1, "placement": {"zones": ["us-east-1a"], "azCount": 1}}));
                it.reconcile();
                it.recreate(0).ready = true;
                it.watch_for(60);
                crash_for_an_hour(it, &[0]);
            },
            &[],
            "only member",
        ),
    ]);
}

#[test]
fn time_spent_waiting_for_an_image_does_not_count_against_the_disk() {
    fn wait_for_image(it: &mut Scenario) {
        let pod = it.crash(2);
        pod.waiting = vec!["ImagePullBackOff".to_owned()];
        pod.celld_backs_off = false;
        pod.last_exit = None;
        it.watch_for(60);
    }
    check(&[
        ("the image does not come", wait_for_image, &[], "ImagePullBackOff"),
        (
            "the image comes, and celld crashes",
            |it| {
                wait_for_image(it);
                let down_since = it.pod(2).ready_changed_at;
                it.reconcile();
                it.crash(2).ready_changed_at = down_since;
            },
            &[],
            COUNTS_DOWN,
        ),
    ]);
}

#[test]
fn a_new_operator_finishes_a_replacement_only_if_it_was_committed_and_is_still_safe() {
    const RELEASES: &[&str] = &["take the replacement hold off the Pod shop-2"];
    fn interrupt(it: &mut Scenario) {
        overdue(it);
        commit(it);
        it.restart_operator();
    }
    check(&[
        (
            "it was committed",
            interrupt,
            &["delete the claim data-shop-2", "take the replacement hold off the Pod shop-2"],
            "",
        ),
        (
            "the Pod was deleted, and nothing was committed",
            |it| {
                interrupt(it);
                it.pod(2).replacement_marker.as_mut().unwrap().committed = false;
            },
            RELEASES,
            "",
        ),
        (
            "the claim is already being deleted",
            |it| {
                interrupt(it);
                it.claim(2).terminating = true;
                it.claim(2).version.resource_version = "2".to_owned();
            },
            RELEASES,
            "",
        ),
        (
            "a second member has gone down",
            |it| {
                interrupt(it);
                it.crash(0);
            },
            RELEASES,
            "",
        ),
        (
            "the fleet has been paused",
            |it| {
                interrupt(it);
                it.edit(json!({"maintenance": {"paused": true}}));
            },
            RELEASES,
            "",
        ),
    ]);
}
