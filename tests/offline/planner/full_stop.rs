//! `maintenance.stopped` and the upgrade strategy `StopAll`.

use std::sync::Arc;

use celld_api::{fleet::Part, names::STOPPED_REPLICAS};
use celld_model::Target;
use serde_json::json;

use super::{Scenario, check};

const UPDATES: &str = "update with 0 members and partition 0";
const WAITS_FOR_LEASES: &str = "waiting for their leases to end";

fn set_stopped(it: &mut Scenario, is_stopped: bool) {
    it.edit(json!({"maintenance": {"stopped": is_stopped}}));
}

fn set_version(it: &mut Scenario, version: &str, digit: &str) {
    it.edit(json!({"runtimeImage": format!("registry.example.com/celld:{version}@sha256:{}", digit.repeat(64))}));
}

fn remove_pods(it: &mut Scenario) {
    it.state.observed.pods.clear();
}

/// A fleet that has had no Pod for a minute.
fn stopped(it: &mut Scenario) {
    set_stopped(it, true);
    it.reconcile();
    remove_pods(it);
    it.watch_for(1);
}

/// A fleet whose three members are Ready on celld 0.4.1.
fn on_old_version(it: &mut Scenario) {
    set_version(it, "0.4.1", "4");
    it.reconcile();
    for ordinal in (0..3).rev() {
        it.recreate(ordinal).ready = true;
        it.reconcile();
    }
    it.watch_for(1);
}

fn ask_for_stop_all(it: &mut Scenario) {
    on_old_version(it);
    it.edit(json!({"maintenance": {"upgradeStrategy": "StopAll"}}));
    set_version(it, "0.5.0", "5");
}

/// A `StopAll` upgrade whose Pods have just gone.
fn emptied_for_upgrade(it: &mut Scenario) {
    ask_for_stop_all(it);
    it.reconcile();
    remove_pods(it);
}

#[test]
fn a_person_can_stop_a_fleet_unless_that_would_release_its_disks() {
    check(&[
        (
            "a healthy fleet",
            |it| set_stopped(it, true),
            &["scale to 0"],
            "Scaled from 3 to 0 members, because maintenance.stopped",
        ),
        (
            "a paused fleet",
            |it| it.edit(json!({"maintenance": {"stopped": true, "paused": true}})),
            &["scale to 0"],
            "",
        ),
        (
            "a fleet that is not valid",
            |it| it.edit(json!({"maintenance": {"stopped": true}, "execution": {"memoryRequest": "2Gi"}})),
            &["scale to 0"],
            "InvalidConfiguration",
        ),
        (
            "a new template in the same edit waits for the Pods",
            |it| it.edit(json!({"maintenance": {"stopped": true, "restartToken": "a"}})),
            &["scale to 0"],
            "Stopping every member",
        ),
        (
            "claims that are being deleted",
            |it| {
                (0..2).for_each(|ordinal| it.claim(ordinal).terminating = true);
                set_stopped(it, true);
            },
            &[],
            "DisksAtRisk",
        ),
        (
            "a write that is refused",
            |it| {
                it.refused.push(Target::Count);
                set_stopped(it, true);
            },
            &[],
            "InfrastructureBlocked: The API server refused to scale from 3",
        ),
    ]);
}

#[test]
fn a_stopped_fleet_stays_stopped_and_keeps_its_count() {
    check(&[
        ("nothing happens", stopped, &[], "Stopped: No member runs. Clear maintenance.stopped to start 3"),
        (
            "a lost disk is not healed, and a new count waits",
            |it| {
                stopped(it);
                it.claim(1).phase = celld_sandbox::healing::ClaimPhase::Lost;
                it.edit(json!({"replicas": 5}));
                it.watch_for(60);
            },
            &[],
            "start 3 members",
        ),
        (
            "someone scales the workload",
            |it| {
                stopped(it);
                let workload = Arc::make_mut(it.state.observed.children.get_mut(&Part::Workload).unwrap());
                workload.spec.edit(|spec| spec["replicas"] = 1.into());
            },
            &["scale to 0"],
            "start 3 members",
        ),
        (
            "an earlier version of the operator has started the members, and they do not stop again",
            |it| {
                let workload = Arc::make_mut(it.state.observed.children.get_mut(&Part::Workload).unwrap());
                workload.metadata.annotations.get_or_insert_default().insert(STOPPED_REPLICAS.into(), "3".into());
            },
            &[],
            "Provisioned",
        ),
        (
            "someone deletes the workload",
            |it| {
                stopped(it);
                it.edit(json!({"replicas": 5}));
                it.state.observed.children.remove(&Part::Workload);
            },
            &["create with 0 members and partition 0"],
            "start 3 members",
        ),
        (
            "a Pod on a silent node is never force-deleted",
            |it| {
                set_stopped(it, true);
                it.reconcile();
                it.terminate(2);
                it.watch_for(60);
            },
            &[],
            "LifecycleBlocked: The node of shop-2 has not confirmed",
        ),
    ]);
}

#[test]
fn every_member_comes_back_before_the_count_changes() {
    let mut it = Scenario::running();
    it.edit(json!({"replicas": 5, "capacity": {"mode": "Automatic"}}));
    it.reconcile();
    (3..5).for_each(|ordinal| it.recreate(ordinal).ready = true);
    it.reconcile();
    stopped(&mut it);
    it.restart_operator();
    it.edit(json!({"replicas": 3, "maintenance": {"stopped": false}}));
    assert_eq!(it.reconcile(), [""; 0]);
    it.wait(1);
    assert_eq!(it.reconcile()[0], "scale to 5");
    assert_eq!(it.workload().replicas(), 5);
    assert!(!it.workload().metadata.annotations.as_ref().unwrap().contains_key(STOPPED_REPLICAS));
}

#[test]
fn a_stop_does_not_reset_a_count_that_the_capacity_plugin_chose() {
    let mut it = Scenario::running();
    super::scale::autoscale(&mut it);
    stopped(&mut it);
    set_stopped(&mut it, false);
    assert_eq!(it.reconcile(), ["scale to 5"]);
    (0..5).for_each(|ordinal| it.recreate(ordinal).ready = true);
    assert_eq!(it.reconcile(), [""; 0]);
}

#[test]
fn stop_all_writes_the_new_image_only_after_the_pods_and_their_leases_are_gone() {
    check(&[
        ("the members stop on the old template", ask_for_stop_all, &["scale to 0"], "Stopping every member"),
        ("the Pods have just gone", emptied_for_upgrade, &[], WAITS_FOR_LEASES),
        (
            "the leases have ended",
            |it| {
                emptied_for_upgrade(it);
                it.watch_for(1);
            },
            &[UPDATES, "scale to 3"],
            "Provisioning",
        ),
        (
            "a new operator waits a whole lease again",
            |it| {
                emptied_for_upgrade(it);
                it.watch_for(1);
                it.restart_operator();
            },
            &[],
            WAITS_FOR_LEASES,
        ),
        (
            "the strategy is removed halfway",
            |it| {
                emptied_for_upgrade(it);
                it.edit(json!({"maintenance": null}));
                it.watch_for(1);
            },
            &[UPDATES, "scale to 3"],
            "Provisioning",
        ),
        (
            "the edit is reverted halfway",
            |it| {
                emptied_for_upgrade(it);
                set_version(it, "0.4.1", "4");
                it.watch_for(1);
            },
            &["scale to 3"],
            "Provisioning",
        ),
        (
            "a template that the API server refuses stops nothing",
            |it| {
                ask_for_stop_all(it);
                it.refused.push(Target::Part(Part::Workload));
            },
            &[],
            "InfrastructureBlocked",
        ),
        (
            "the members do not start on the old image",
            |it| {
                emptied_for_upgrade(it);
                it.edit(json!({"execution": {"memoryRequest": "2Gi"}}));
                it.watch_for(1);
            },
            &[],
            "The members stay stopped",
        ),
    ]);
}

#[test]
fn stop_all_holds_when_something_else_changes_meanwhile() {
    check(&[
        (
            "a change of policy that comes halfway does not wait for the members to be Ready",
            |it| {
                emptied_for_upgrade(it);
                it.reconcile();
                let record = &mut it.fleet().status.as_mut().unwrap().rollout.as_mut().unwrap().record;
                record.renderer = "earlier".to_owned();
                record.objects = "earlier".to_owned();
                it.wait(1);
            },
            &[UPDATES, "scale to 3"],
            "Provisioning",
        ),
        (
            "a workload that is deleted halfway comes back with no members",
            |it| {
                ask_for_stop_all(it);
                it.reconcile();
                it.state.observed.children.remove(&Part::Workload);
            },
            &["create with 0 members and partition 0"],
            "Stopping every member",
        ),
        (
            "the strategy is set once a roll has begun",
            |it| {
                on_old_version(it);
                (0..3).for_each(|ordinal| it.pod(ordinal).image_digest = Some("4".repeat(64)));
                set_version(it, "0.4.2", "5");
                it.reconcile();
                it.edit(json!({"maintenance": {"upgradeStrategy": "StopAll"}}));
            },
            &["scale to 0", "set the partition to 0"],
            "Stopping every member",
        ),
        (
            "a pause holds the members stopped, and says so",
            |it| {
                emptied_for_upgrade(it);
                it.edit(json!({"maintenance": {"paused": true}}));
                it.watch_for(1);
            },
            &[],
            "do not start until maintenance.paused is cleared",
        ),
        (
            "any other edit rolls",
            |it| it.edit(json!({"maintenance": {"upgradeStrategy": "StopAll", "restartToken": "a"}})),
            &["update with 3 members and partition 3", "set the partition to 2"],
            "",
        ),
    ]);
}

#[test]
fn without_the_webhook_a_step_that_cannot_roll_is_still_refused() {
    check(&[
        (
            "a rolling upgrade",
            |it| {
                on_old_version(it);
                set_version(it, "0.5.0", "5");
                it.watch_for(1);
            },
            &[],
            "upgradeStrategy to StopAll",
        ),
        (
            "an upgrade of a stopped fleet",
            |it| {
                on_old_version(it);
                stopped(it);
                set_version(it, "0.5.0", "5");
                set_stopped(it, false);
            },
            &[UPDATES, "scale to 3"],
            "Provisioning",
        ),
        (
            "an upgrade while the workload is missing",
            |it| {
                on_old_version(it);
                it.state.observed.children.remove(&Part::Workload);
                set_version(it, "0.5.0", "5");
                it.watch_for(1);
            },
            &[],
            "upgradeStrategy to StopAll",
        ),
        (
            "a downgrade",
            |it| {
                ask_for_stop_all(it);
                set_version(it, "0.4.0", "0");
            },
            &[],
            "can lose writes",
        ),
        (
            "a downgrade that the owner allows",
            |it| {
                on_old_version(it);
                set_version(it, "0.4.0", "0");
                let annotations = it.fleet().metadata.annotations.get_or_insert_default();
                annotations.insert(celld_api::names::ALLOW_DOWNGRADE.to_owned(), "0.4.1-to-0.4.0".to_owned());
            },
            &["update with 3 members and partition 3", "set the partition to 2"],
            "",
        ),
    ]);
}
