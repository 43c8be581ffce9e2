//! Whatever a capacity or healing plugin answers, whatever the guard allows satisfies the guard's guarantees.

use celld_api::fleet::{Capacity, CapacityMode};
use celld_guard::{Members, RepairApproval, check_repair, limit_count};
use celld_sandbox::{
    capacity,
    healing::{Cause, Claim, ClaimPhase, Input, Member, Pod, Rollout, TemplateChange, Unschedulable, Verdict},
};
use proptest::{
    bool::weighted,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::json;

use crate::support::{merged, persistent};

const MINUTE: i64 = 60_000;

fn runner() -> TestRunner {
    TestRunner::new(Config {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

#[test]
fn no_count_gets_past_the_bounds_the_step_the_mode_or_the_cooldowns() {
    let base: Capacity = serde_json::from_value(json!({})).unwrap();
    let modes = select(vec![CapacityMode::Shadow, CapacityMode::ScaleOut, CapacityMode::Automatic]);
    let count = prop_oneof![0..20_u32, any::<u32>()];
    let cases = (
        modes,
        1..8_i32,
        0..8_i32,
        1..4_i32,
        1..20_i32,
        count,
        0..4_usize,
        proptest::option::of(-10..1000_i64),
        any::<bool>(),
    );
    let applied_steps = std::cell::Cell::new(0);
    let check = |(mode, min, room, step, applied, count, kind, since, scale_in): (
        _,
        i32,
        i32,
        _,
        i32,
        _,
        usize,
        Option<i64>,
        bool,
    )| {
        use capacity::Verdict::{Advise, Hold, Target, Uncertain};
        let policy =
            Capacity { mode, min_replicas: min, max_replicas: min + room, scale_out_step: step, ..base.clone() };
        let verdict = [Target(count), Hold, Advise(count), Uncertain(count)][kind];
        let step_with = |ready| {
            let since = since.map(|seconds| seconds * 1000);
            limit_count(&policy, verdict, Members { applied, ready }, since, scale_in).next
        };
        prop_assert!(step_with(applied - 1).is_none_or(|next| next < applied), "it grew while a member was pending");
        let Some(next) = step_with(applied) else { return Ok(()) };
        applied_steps.set(applied_steps.get() + 1);
        prop_assert!(kind == 0 && mode != CapacityMode::Shadow);
        if next > applied {
            prop_assert!(
                next <= min + room
                    && next <= applied + step
                    && next.unsigned_abs() <= count
                    && since.is_none_or(|since| since >= 300)
            );
        } else {
            prop_assert!(
                next == applied - 1
                    && next >= min
                    && next.unsigned_abs() >= count
                    && since.is_none_or(|since| since >= 900)
            );
            prop_assert!(mode == CapacityMode::Automatic && scale_in);
        }
        Ok(())
    };
    runner().run(&cases, check).unwrap();
    assert!(applied_steps.get() > 500, "{}", applied_steps.get());
}

/// Generates members that are mostly healthy, so that the rare states in which a delete is allowed do come up. Times
/// are before now, which is 0.
fn member() -> impl Strategy<Value = Member> {
    let ago = |minutes: &[i64]| select(minutes.iter().map(|minutes| -minutes * MINUTE).collect::<Vec<_>>());
    let waiting = select(vec![None, None, None, Some("CrashLoopBackOff"), Some("ImagePullBackOff")]);
    let pod = (
        proptest::option::weighted(0.15, ago(&[0, 1, 3])),
        weighted(0.6),
        ago(&[4, 5, 9, 10, 60, 60]),
        0..12,
        waiting,
        select(vec!["old", "new", "new", "gone"]),
    );
    let pod = pod.prop_map(|(deletion_due, ready, ready_changed_at, place, waiting, revision)| Pod {
        uid: String::new(),
        created_at: -60 * MINUTE,
        deletion_due,
        force_deleted: false,
        finalizers: Vec::new(),
        node: (place > 1).then(String::new),
        ready,
        ready_changed_at,
        unschedulable: (place == 1).then(|| Unschedulable { since: 0, message: String::new() }),
        waiting: waiting.into_iter().map(str::to_owned).collect(),
        revision: revision.to_owned(),
    });
    let phases = select(vec![
        ClaimPhase::Bound,
        ClaimPhase::Bound,
        ClaimPhase::Bound,
        ClaimPhase::Bound,
        ClaimPhase::Lost,
        ClaimPhase::Pending,
    ]);
    let claim = (ago(&[61, 62, 999]), phases, weighted(0.1)).prop_map(|(created_at, phase, terminating)| Claim {
        uid: String::new(),
        created_at,
        phase,
        terminating,
    });
    (proptest::option::weighted(0.95, pod), proptest::option::weighted(0.95, claim)).prop_map(|(pod, claim)| Member {
        ordinal: 0,
        name: String::new(),
        pod,
        claim,
    })
}

fn facts() -> impl Strategy<Value = Input> {
    let cause = proptest::option::weighted(0.3, select(vec![Cause::Owner, Cause::Platform]));
    (proptest::collection::vec(member(), 1..4), weighted(0.1), weighted(0.9), select(vec!["old", "new"]), cause)
        .prop_map(|(mut members, is_leaving, settled, current, cause)| {
            (0..).zip(&mut members).for_each(|(ordinal, member)| member.ordinal = ordinal);
            let applied = u32::try_from(members.len()).unwrap() - u32::from(is_leaving);
            let rollout = Rollout {
                settled,
                current_revision: current.into(),
                update_revision: "new".into(),
                change: cause.map(|cause| TemplateChange { at: 0, cause }),
            };
            Input {
                settings: String::new(),
                fleet: String::new(),
                now: 0,
                applied,
                members,
                rollout,
                replacement_delay_ms: 600_000,
                extra: json!({"observedSince": -60 * MINUTE}).to_string(),
            }
        })
}

#[test]
fn no_verdict_deletes_what_the_rules_protect() {
    let well = celld_sdk::testing::fleet(persistent());
    let mut held = well.clone();
    held.metadata.annotations = Some([("celld.eric.dev/hold-disks".into(), "true".into())].into());
    let fleets: Vec<_> = vec![
        well.clone(),
        well.clone(),
        well,
        held,
        celld_sdk::testing::fleet(merged(persistent(), json!({"maintenance": {"paused": true}}))),
    ];
    let allowed = std::cell::RefCell::new(std::collections::BTreeSet::new());

    let check = |(facts, which, restarted): (Input, usize, Option<i64>)| {
        for ordinal in [0, 1, 2, u32::MAX] {
            for verdict in [Verdict::ForceDelete(ordinal), Verdict::Restart(ordinal), Verdict::ReplaceDisk(ordinal)] {
                let Ok(permit) = check_repair(&fleets[which], &facts, verdict, restarted) else { continue };
                let member = &facts.members[ordinal as usize];
                let (pod, claim) = (member.pod.as_ref().unwrap(), member.claim.as_ref());
                let others = || {
                    facts
                        .members
                        .iter()
                        .take(facts.applied as usize)
                        .filter(|other| other.ordinal != ordinal)
                        .map(|other| other.pod.as_ref())
                };
                let is_stable = |pod: Option<&Pod>| {
                    pod.is_some_and(|pod| {
                        pod.deletion_due.is_none() && pod.ready && pod.ready_changed_at <= -5 * MINUTE
                    })
                };
                let is_placed = |pod: Option<&Pod>| {
                    pod.is_some_and(|pod| {
                        pod.deletion_due.is_none() && (pod.node.is_some() || pod.unschedulable.is_some())
                    })
                };
                let (case, is_sound) = match verdict {
                    Verdict::ForceDelete(_) => ("force", pod.deletion_due.unwrap() <= -2 * MINUTE),
                    Verdict::Restart(_) if permit == RepairApproval::NotRateLimited => {
                        let is_abandoned = pod.revision != "new" && pod.revision != facts.rollout.current_revision;
                        ("stuck", claim.is_some_and(|claim| claim.terminating) || !pod.ready && is_abandoned)
                    }
                    Verdict::Restart(_) => (
                        "well",
                        facts.applied >= 2
                            && is_stable(Some(pod))
                            && others().all(is_stable)
                            && restarted.is_none_or(|at| at <= -10 * MINUTE),
                    ),
                    _ if claim.unwrap().phase == ClaimPhase::Lost => (
                        "lost",
                        which != 3
                            && facts.rollout.settled
                            && others().all(is_placed)
                            && (!pod.ready || others().all(is_stable)),
                    ),
                    _ => {
                        let claim = claim.unwrap();
                        let is_spared =
                            which == 3 || facts.rollout.change.is_some() || pod.waiting != ["CrashLoopBackOff"];
                        let is_bound = claim.phase == ClaimPhase::Bound && !claim.terminating;
                        let is_due = !pod.ready && pod.deletion_due.is_none() && pod.ready_changed_at <= -10 * MINUTE;
                        (
                            "down",
                            !is_spared
                                && is_bound
                                && is_due
                                && facts.applied >= 2
                                && facts.rollout.settled
                                && others().all(is_stable),
                        )
                    }
                };
                prop_assert!(is_sound && which != 4, "{case}: {verdict:?}");
                allowed.borrow_mut().insert(case);
            }
        }
        Ok(())
    };
    runner().run(&(facts(), 0..5_usize, proptest::option::of(select(vec![-9 * MINUTE, -10 * MINUTE]))), check).unwrap();
    assert_eq!(allowed.into_inner().into_iter().collect::<Vec<_>>(), ["down", "force", "lost", "stuck", "well"]);
}
