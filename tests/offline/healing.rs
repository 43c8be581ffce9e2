//! Tests the built-in healing policy in states that a case of `plugin test` cannot describe. `disk_rules.yaml` has the
//! rest.

use celld_sdk::{
    healing::{Claim, ClaimPhase, Decision, HealingPolicy, Input, Pod, Unschedulable, Verdict},
    testing::{self, NOW},
};

use crate::support::{assert_has, persistent};

type Change = fn(&mut Input);

const MINUTE: i64 = 60_000;

fn pod(input: &mut Input, ordinal: usize) -> &mut Pod {
    input.members[ordinal].pod.as_mut().unwrap()
}

fn claim(input: &mut Input, ordinal: usize) -> &mut Claim {
    input.members[ordinal].claim.as_mut().unwrap()
}

fn down(input: &mut Input, ordinal: usize, minutes: i64) {
    (pod(input, ordinal).ready, pod(input, ordinal).ready_changed_at) = (false, NOW - minutes * MINUTE);
}

fn decide(change: impl FnOnce(&mut Input)) -> Decision {
    let mut input = testing::healing_input(testing::fleet(persistent()));
    change(&mut input);
    celld_healing::Builtin::default().decide(&input).unwrap()
}

/// Returns the verdict on a member that has been down for the delay, after one more change.
fn decide_after_delay(change: fn(&mut Input)) -> Decision {
    decide(|input| {
        down(input, 2, 10);
        pod(input, 2).waiting = vec!["CrashLoopBackOff".into()];
        change(input);
    })
}

#[test]
fn a_replacement_that_is_due_waits_for_the_stateful_set_and_for_a_member_that_is_leaving() {
    assert_eq!(decide(|_| ()).verdict, Verdict::Nothing);
    assert_eq!(decide_after_delay(|_| ()).verdict, Verdict::ReplaceDisk(2));
    let cases: [(Change, &str); 2] = [
        (|input| input.rollout.settled = false, "replacement is due"),
        (
            |input| {
                let leaving = celld_sdk::healing::Member { ordinal: 3, ..input.members[0].clone() };
                input.members.push(leaving);
            },
            "another member is still stopping",
        ),
    ];
    for (change, phrase) in cases {
        let decision = decide_after_delay(change);
        assert_eq!(decision.verdict, Verdict::Nothing, "{phrase}");
        assert_has(&decision.message, &[phrase]);
    }
}

#[test]
fn a_lost_disk_waits_only_for_the_scheduler() {
    let lost = |change: fn(&mut Input)| {
        decide(|input| {
            claim(input, 1).phase = ClaimPhase::Lost;
            down(input, 1, 0);
            change(input);
        })
        .verdict
    };
    assert_eq!(lost(|input| down(input, 0, 0)), Verdict::ReplaceDisk(1));
    assert_eq!(lost(|input| pod(input, 0).node = None), Verdict::Nothing);
    assert_eq!(lost(|input| input.members[1].pod = None), Verdict::Nothing);
    assert_eq!(lost(|input| claim(input, 1).terminating = true), Verdict::Restart(1));
}

#[test]
fn a_stuck_pod_is_force_deleted_once_and_then_starves_no_other_rule() {
    assert_eq!(
        decide(|input| pod(input, 1).deletion_due = Some(NOW - MINUTE)).verdict,
        Verdict::WaitUntil(NOW + MINUTE + 1)
    );
    let overdue = |input: &mut Input| pod(input, 2).deletion_due = Some(NOW - 3 * MINUTE);
    let expected =
        "Force-deleted Pod shop-2: its node has not confirmed termination; the member returns on its own disk";
    assert_eq!((decide(overdue).verdict, decide(overdue).message.as_str()), (Verdict::ForceDelete(2), expected));
    let released = decide(|input| {
        overdue(input);
        claim(input, 2).terminating = true;
    });
    assert_has(&released.message, &["returns on a fresh disk"]);
    let held = decide(|input| {
        overdue(input);
        (pod(input, 2).force_deleted, input.applied, claim(input, 0).phase) = (true, 2, ClaimPhase::Lost);
    });
    assert_eq!(held.verdict, Verdict::ReplaceDisk(0));

    // A member that is to return needs its zone kept free, so a fresh disk waits and says for what.
    let current = decide(|input| {
        overdue(input);
        (pod(input, 2).force_deleted, pod(input, 2).finalizers) = (true, vec!["example.com/keep".into()]);
        claim(input, 0).phase = ClaimPhase::Lost;
        down(input, 0, 0);
    });
    assert_has(&current.message, &["remove the finalizer example.com/keep from shop-2"]);
    let another = decide(|input| {
        overdue(input);
        (pod(input, 1).deletion_due, pod(input, 1).force_deleted) = (Some(NOW - 9 * MINUTE), true);
    });
    assert_eq!(another.verdict, Verdict::ForceDelete(2));
}

#[test]
fn an_unready_pod_of_an_abandoned_revision_is_restarted() {
    assert_eq!(decide_after_delay(|input| pod(input, 2).revision = "reverted".into()).verdict, Verdict::Restart(2));
    assert_eq!(decide(|input| pod(input, 2).revision = "reverted".into()).verdict, Verdict::Nothing);
}

#[test]
fn an_unschedulable_member_that_is_not_replaced_blocks_the_fleet_after_the_delay() {
    let after = |minutes: i64| {
        decide(|input| {
            down(input, 0, minutes);
            down(input, 1, minutes);
            pod(input, 1).unschedulable =
                Some(Unschedulable { since: NOW - minutes * MINUTE, message: "0/3 nodes".into() });
        })
    };
    assert_eq!(after(9).verdict, Verdict::WaitUntil(NOW + MINUTE));
    assert_eq!(after(10).reason, "MemberUnschedulable");
    assert_has(&after(10).message, &["shop-1", "2026-01-05T11:50:00Z", "0/3 nodes", "shop-0, shop-1 are down"]);
}
