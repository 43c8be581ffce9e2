//! What the status says about members that are not Ready.

use std::time::Duration;

use celld_model::WarningRead;
use celld_sandbox::healing::ClaimPhase;

use super::{Scenario, check};

/// Makes this the latest Event of the object with this UID.
fn warn(it: &mut Scenario, uid: String, message: &str) {
    it.watch_for(1);
    let read = WarningRead { uid, read_at: Duration::ZERO, message: Some(message.to_owned()) };
    it.last.as_mut().unwrap().memory.warning = Some(read);
}

#[test]
fn the_status_gives_the_cause_in_the_words_of_kubernetes() {
    check(&[
        (
            "a quota",
            |it| {
                it.remove_pod(2);
                warn(it, "workload".to_owned(), "exceeded quota: pods");
            },
            &[],
            "Kubernetes cannot create a member's Pod: exceeded quota: pods",
        ),
        (
            "the scheduler",
            |it| (1..3).for_each(|ordinal| it.leave_unscheduled(ordinal, "3 Insufficient cpu")),
            &[],
            "3 Insufficient cpu",
        ),
        (
            "an image",
            |it| {
                let pod = it.recreate(1);
                pod.waiting = vec!["ErrImagePull".to_owned()];
                pod.waiting_message = Some("manifest unknown".to_owned());
            },
            &[],
            "Member shop-1 cannot start (ErrImagePull): manifest unknown",
        ),
        (
            "a crash",
            |it| (0..3).for_each(|ordinal| _ = it.crash(ordinal)),
            &[],
            "Member shop-0 exited with code 1 (Error)",
        ),
        (
            "a volume that cannot be created",
            |it| {
                it.recreate(1).node = None;
                it.claim(1).phase = ClaimPhase::Pending;
                let uid = it.claim(1).version.uid.clone();
                warn(it, uid, "the volume limit is reached");
            },
            &[],
            "The volume of shop-1 cannot be created: the volume limit is reached",
        ),
    ]);
}

/// The fleet, how each of its members starts, and whether the status then names `deploy`.
type Row = (fn() -> Scenario, fn(&mut Scenario, i32), bool);

#[test]
fn only_a_fleet_that_has_never_been_ready_is_told_to_deploy() {
    let waits = |it: &mut Scenario, ordinal| it.recreate(ordinal).started_at = Some(jiff::Timestamp::UNIX_EPOCH);
    let exits = |it: &mut Scenario, ordinal| {
        it.recreate(ordinal);
        it.crash(ordinal);
    };
    let pulls = |it: &mut Scenario, ordinal| it.recreate(ordinal).waiting = vec!["ErrImagePull".to_owned()];
    let rows: [Row; 4] = [
        (Scenario::new, waits, true),
        (Scenario::new, exits, true),
        (Scenario::new, pulls, false),
        (Scenario::running, waits, false),
    ];
    for (index, (scenario, start, is_told)) in rows.into_iter().enumerate() {
        let mut it = scenario();
        it.reconcile();
        (0..3).for_each(|ordinal| start(&mut it, ordinal));
        it.watch_for(1);
        it.reconcile();
        assert_eq!(it.message().contains("Run `celld-operator deploy shop"), is_told, "{index}: {}", it.message());
    }
}

#[test]
fn a_warning_holds_until_an_event_shows_progress() {
    for (later, expected) in [
        ("Scheduled", Some("failed")),
        ("ExternalProvisioning", Some("failed")),
        ("Pulling", None),
        ("SuccessfulCreate", None),
    ] {
        let events = serde_json::json!([
            {"metadata": {"resourceVersion": "10"}, "type": "Normal", "reason": later},
            {"metadata": {"resourceVersion": "9"}, "type": "Warning", "reason": "Failed", "note": "failed"},
        ]);
        let events: Vec<_> = serde_json::from_value(events).unwrap();
        assert_eq!(celld_model::facts::latest_warning(&events).as_deref(), expected, "{later}");
    }
}
