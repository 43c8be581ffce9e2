//! When a fleet may take a change of policy, and how `status.rollout` follows it.

use std::time::Duration;

use celld_api::fleet::Part;
use celld_catalog::Catalog;
use celld_catalog::config::Subject;
use celld_model::{Target, WaitingFor};
use serde_json::json;

use super::{Scenario, plugins::CUSTOM};

const TAKES_SLOT: &str = "record the start of the fleet's rollout in its status";
pub const UPDATES: &str = "update with 3 members and partition 3";
pub const RESTARTS_ONE: &str = "set the partition to 2";

/// A name, what happens to a fleet of three Ready members, the writes of the next reconcile, and `status.rollout` after it.
type Row = (&'static str, fn(&mut Scenario), &'static [&'static str], &'static str);

#[track_caller]
fn check(rows: &[Row]) {
    let mut failures = Vec::new();
    for (name, arrange, expected_writes, expected_state) in rows {
        let mut scenario = Scenario::running();
        arrange(&mut scenario);
        let writes = scenario.reconcile();
        let state = state_and_reason(&mut scenario);
        if writes != *expected_writes || state != *expected_state {
            failures.push(format!("{name}: {writes:?}; {state}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

fn state_and_reason(it: &mut Scenario) -> String {
    let rollout = it.fleet().status.clone().unwrap().rollout.unwrap();
    match rollout.reason {
        Some(reason) => format!("{:?} ({reason})", rollout.state),
        None => format!("{:?}", rollout.state),
    }
}

/// Puts the configuration of this name in force. A name that no binding has selects the built-ins.
pub fn configure(it: &mut Scenario, name: &str) {
    it.earlier_policies = vec![it.policies.clone()];
    it.policies = CUSTOM.select(Subject::in_namespace(name));
    name.clone_into(&mut it.permit.configuration);
}

fn pause(it: &mut Scenario) {
    it.edit(json!({"maintenance": {"paused": true}}));
}

/// The fleet has taken a slot for the pipeline `pool-a`, and its first member has been restarted.
pub fn rolling(it: &mut Scenario) {
    configure(it, "pool-a");
    it.permit.is_slot_reserved = true;
    it.reconcile();
    it.permit.is_slot_reserved = false;
    it.recreate(2);
}

/// Every member is Ready under `pool-a`, and the slot has been held for long enough.
fn rolled(it: &mut Scenario) {
    rolling(it);
    finish_roll(it);
}

pub fn finish_roll(it: &mut Scenario) {
    for member in [2, 1, 0] {
        it.recreate(member).ready = true;
        it.reconcile();
    }
    it.wait(1);
}

fn soaking(it: &mut Scenario) {
    it.permit.soak = Duration::from_mins(30);
    rolled(it);
    it.reconcile();
}

fn stalled(it: &mut Scenario) {
    rolling(it);
    it.wait(16);
    it.reconcile();
    it.permit.waiting_for = Some(WaitingFor::Halted("fleets/shop".to_owned()));
}

#[test]
fn a_change_of_policy_waits_for_a_slot() {
    fn waiting_for(it: &mut Scenario, cause: WaitingFor) {
        configure(it, "pool-a");
        it.permit.is_slot_reserved = true;
        it.permit.waiting_for = Some(cause);
    }
    check(&[
        ("no change", |_| (), &[], "Current"),
        ("a pipeline with the same output", |it| configure(it, "no-change"), &[], "Current"),
        ("no slot", |it| configure(it, "pool-a"), &[], "Waiting (NoSlot)"),
        ("an earlier wave", |it| waiting_for(it, WaitingFor::Wave("canary".into())), &[], "Waiting (EarlierWave)"),
        ("a paused rollout", |it| waiting_for(it, WaitingFor::Paused), &[], "Waiting (Paused)"),
        ("a halted rollout", |it| waiting_for(it, WaitingFor::Halted("a/b".into())), &[], "Waiting (Halted)"),
        (
            "a slot",
            |it| {
                configure(it, "pool-a");
                it.permit.is_slot_reserved = true;
            },
            &[TAKES_SLOT, UPDATES, RESTARTS_ONE],
            "Rolling",
        ),
        (
            "a slot that cannot be stored",
            |it| {
                configure(it, "pool-a");
                it.permit.is_slot_reserved = true;
                it.refused.push(Target::Slot);
            },
            &[],
            "Skipped (FleetBlocked)",
        ),
        (
            "a change that is withdrawn",
            |it| {
                configure(it, "pool-a");
                it.reconcile();
                configure(it, "built-ins");
            },
            &[],
            "Current",
        ),
    ]);
}

#[test]
fn a_fleet_that_cannot_take_a_change_is_skipped() {
    fn with_slot(it: &mut Scenario, name: &str) {
        configure(it, name);
        it.permit.is_slot_reserved = true;
    }
    check(&[
        (
            "it is paused",
            |it| {
                pause(it);
                with_slot(it, "pool-a");
            },
            &[],
            "Skipped (FleetPaused)",
        ),
        (
            "a member is down",
            |it| {
                it.crash(1);
                with_slot(it, "pool-a");
            },
            &[],
            "Skipped (FleetNotReady)",
        ),
        (
            "its ServiceAccount is missing",
            |it| {
                it.state.observed.has_service_account = false;
                with_slot(it, "pool-a");
            },
            &[],
            "Skipped (FleetBlocked)",
        ),
        (
            "a new validation rule refuses it",
            |it| {
                with_slot(it, "fleets");
                it.reconcile();
            },
            &[],
            "Skipped (ChangeRefused)",
        ),
        (
            "it was invalid before the change",
            |it| {
                it.edit(json!({"execution": {"memoryRequest": "2Gi"}}));
                it.reconcile();
                with_slot(it, "pool-a");
            },
            &[],
            "Skipped (FleetBlocked)",
        ),
        ("the guard refuses the new pipeline", |it| with_slot(it, "forbidden"), &[], "Skipped (FleetBlocked)"),
        (
            "the API server refuses the new workload",
            |it| {
                it.refused.push(Target::Part(Part::Workload));
                with_slot(it, "pool-a");
            },
            &[],
            "Skipped (ChangeRefused)",
        ),
        (
            "the API server refuses the new NetworkPolicy, and the fleet still scales",
            |it| {
                it.refused.push(Target::Part(Part::NetworkPolicy));
                with_slot(it, "labelled-policy");
                it.edit(json!({"replicas": 4}));
            },
            &["scale to 4"],
            "Skipped (ChangeRefused)",
        ),
        (
            "a fleet that the guard blocks still scales",
            |it| {
                with_slot(it, "forbidden");
                it.reconcile();
                it.edit(json!({"replicas": 4}));
            },
            &["scale to 4"],
            "Skipped (FleetBlocked)",
        ),
    ]);
}

#[test]
fn an_edit_by_the_owner_needs_no_slot() {
    fn edit_while_waiting(it: &mut Scenario, cause: Option<WaitingFor>) {
        configure(it, "pool-a");
        it.permit.waiting_for = cause;
        it.reconcile();
        it.restart_with("a");
    }
    check(&[
        ("with no change of policy", |it| it.restart_with("a"), &[UPDATES, RESTARTS_ONE], "Current"),
        ("while the fleet waits", |it| edit_while_waiting(it, None), &[UPDATES, RESTARTS_ONE], "Rolling"),
        (
            "while the rollout is paused",
            |it| edit_while_waiting(it, Some(WaitingFor::Paused)),
            &[UPDATES, RESTARTS_ONE],
            "Rolling",
        ),
        (
            "while the rollout is halted",
            |it| edit_while_waiting(it, Some(WaitingFor::Halted("a/b".into()))),
            &[],
            "Waiting (Halted)",
        ),
        (
            "a new count is no such edit",
            |it| {
                configure(it, "pool-a");
                it.reconcile();
                it.edit(json!({"replicas": 4}));
            },
            &["scale to 4"],
            "Skipped (FleetNotReady)",
        ),
    ]);
}

#[test]
fn a_change_is_followed_until_its_soak_ends() {
    check(&[
        ("a member restarts", rolling, &[], "Rolling"),
        (
            "the operator restarts",
            |it| {
                rolling(it);
                it.restart_operator();
            },
            &[],
            "Rolling",
        ),
        (
            "every member is Ready within ten seconds",
            |it| {
                rolled(it);
                it.state.observed.now -= Duration::from_secs(55);
            },
            &[],
            "Rolling",
        ),
        ("every member is Ready, and there is no soak", rolled, &[], "Current"),
        (
            "the change also drops an object under a grant",
            |it| {
                configure(it, "no-budget");
                it.permit.is_slot_reserved = true;
                it.reconcile();
                finish_roll(it);
            },
            &[],
            "Current",
        ),
        ("every member is Ready, and there is a soak", soaking, &[], "Soaking"),
        (
            "the soak ends",
            |it| {
                soaking(it);
                it.wait(30);
            },
            &[],
            "Current",
        ),
    ]);
}

#[test]
fn a_soak_is_restarted_only_by_a_member_that_goes_down() {
    check(&[
        (
            "a member goes down in the soak",
            |it| {
                soaking(it);
                it.crash(1);
            },
            &[],
            "Rolling",
        ),
        (
            "a member joins in the soak",
            |it| {
                soaking(it);
                it.wait(1);
                it.edit(json!({"replicas": 4}));
                it.reconcile();
                it.recreate(3);
            },
            &[],
            "Soaking",
        ),
        (
            "that member is not Ready by the end of the soak and the deadline",
            |it| {
                soaking(it);
                it.wait(1);
                it.edit(json!({"replicas": 4}));
                it.reconcile();
                it.recreate(3);
                it.wait(45);
            },
            &[],
            "Rolling",
        ),
        (
            "another change comes in the soak",
            |it| {
                soaking(it);
                configure(it, "pool-b");
            },
            &[],
            "Waiting (NoSlot)",
        ),
        (
            "a pipeline that blocks the fleet comes and goes in the soak",
            |it| {
                soaking(it);
                configure(it, "forbidden");
                it.reconcile();
                configure(it, "pool-a");
            },
            &[],
            "Soaking",
        ),
        (
            "that other change is withdrawn",
            |it| {
                soaking(it);
                configure(it, "pool-b");
                it.reconcile();
                configure(it, "pool-a");
            },
            &[],
            "Soaking",
        ),
    ]);
}

#[test]
fn a_fleet_that_misses_the_deadline_stalls_and_goes_back_first() {
    const GOES_BACK: &[&str] = &[UPDATES, "delete the Pod shop-2", "set the partition to 0"];
    fn finished_and_halted(it: &mut Scenario, next: &str) {
        rolled(it);
        it.reconcile();
        configure(it, next);
        it.permit.is_slot_reserved = true;
        it.permit.waiting_for = Some(WaitingFor::Halted("a/b".into()));
    }
    check(&[
        ("the deadline passes", stalled, &[], "Stalled (ProgressDeadlineExceeded)"),
        (
            "a member that turns Ready moves the deadline",
            |it| {
                rolling(it);
                it.wait(10);
                it.recreate(2).ready = true;
                it.reconcile();
                it.recreate(1);
                it.wait(10);
            },
            &[],
            "Rolling",
        ),
        (
            "a revert before the deadline",
            |it| {
                rolling(it);
                configure(it, "built-ins");
            },
            GOES_BACK,
            "Rolling",
        ),
        (
            "a third pipeline before the deadline",
            |it| {
                rolling(it);
                configure(it, "pool-b");
            },
            &[],
            "Rolling",
        ),
        (
            "a revert after the deadline",
            |it| {
                stalled(it);
                configure(it, "built-ins");
            },
            GOES_BACK,
            "Recovering",
        ),
        (
            "a revert of a fleet that is paused",
            |it| {
                stalled(it);
                pause(it);
                configure(it, "built-ins");
            },
            &[],
            "Stalled (ProgressDeadlineExceeded)",
        ),
        (
            "every member is Ready after the revert",
            |it| {
                stalled(it);
                configure(it, "built-ins");
                it.reconcile();
                it.recreate(2).ready = true;
                it.reconcile();
                it.wait(1);
            },
            &[],
            "Current",
        ),
        (
            "a fleet that had finished goes back while another halts the rollout",
            |it| finished_and_halted(it, "built-ins"),
            &[TAKES_SLOT, UPDATES, RESTARTS_ONE],
            "Rolling",
        ),
        ("that fleet takes no third pipeline", |it| finished_and_halted(it, "pool-b"), &[], "Waiting (Halted)"),
        (
            "a revert reaches a fleet that broke after it had finished",
            |it| {
                rolled(it);
                it.reconcile();
                it.crash(2);
                configure(it, "built-ins");
            },
            &[UPDATES, "set the update strategy to OnDelete", "delete the Pod shop-2"],
            "Current",
        ),
    ]);
}

#[test]
fn a_new_healing_or_capacity_plugin_follows_the_waves_and_takes_no_slot() {
    fn failing(it: &mut Scenario) {
        it.permit.soak = Duration::from_mins(30);
        configure(it, "other-healing");
        it.policies.healing = Catalog::unavailable("gone").select(Subject::in_namespace("fleets")).healing;
    }
    check(&[
        ("no soak", |it| configure(it, "other-healing"), &[], "Current"),
        (
            "a soak",
            |it| {
                it.permit.soak = Duration::from_mins(30);
                configure(it, "other-healing");
            },
            &[],
            "Soaking",
        ),
        (
            "an earlier wave",
            |it| {
                configure(it, "other-healing");
                it.permit.waiting_for = Some(WaitingFor::Wave("canary".into()));
            },
            &[],
            "Waiting (EarlierWave)",
        ),
        (
            "a new capacity plugin has had no samples to fail on",
            |it| {
                it.edit(json!({"capacity": {"mode": "Shadow"}}));
                it.reconcile();
                configure(it, "other-capacity");
            },
            &[],
            "Waiting (PluginNotCalled)",
        ),
        ("the plugin fails", failing, &[], "Rolling"),
        (
            "the plugin fails until the deadline",
            |it| {
                failing(it);
                it.watch_for(16);
            },
            &[],
            "Stalled (PluginFailed)",
        ),
    ]);
}

#[test]
fn a_stall_a_recovery_and_a_finish_each_have_an_event() {
    let reasons = |it: &Scenario| {
        let all = it.status_events.iter().map(|event| event.reason.to_string());
        all.filter(|reason| reason.starts_with("Rollout")).collect::<Vec<_>>()
    };
    let mut it = Scenario::running();
    stalled(&mut it);
    assert_eq!(reasons(&it), ["RolloutStalled"]);
    configure(&mut it, "built-ins");
    it.reconcile();
    assert_eq!(reasons(&it), ["RolloutRecovering"]);
    it.recreate(2).ready = true;
    it.watch_for(1);
    it.reconcile();
    assert_eq!(reasons(&it), ["RolloutFinished"]);
}
