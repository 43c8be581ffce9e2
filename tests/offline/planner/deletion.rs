//! Deleting a fleet deletes its disks only with a stored record that the bucket has all their writes.

use std::{sync::Arc, time::Duration};

use celld_model::{Target, facts::Exit};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Scenario, check};

const DELETES_DISKS: &[&str] = &[
    "delete the claim data-shop-0",
    "delete the claim data-shop-1",
    "delete the claim data-shop-2",
    "delete the NetworkPolicy shop",
    "delete the PodDisruptionBudget shop",
    "delete the Service shop",
    "delete the Service shop-peers",
    "let the fleet go",
];
const KEEPS_DISKS: &[&str] = &[
    "record the Event DisksKept",
    "delete the NetworkPolicy shop",
    "delete the PodDisruptionBudget shop",
    "delete the Service shop",
    "delete the Service shop-peers",
    "let the fleet go",
];
const ORPHANS: &[&str] = &["record the Event FleetOrphaned", "let the fleet go"];
const NAMES_CLAIMS: &str = "Kept claims: data-shop-0, data-shop-1, data-shop-2. To use them, create the fleet again and run `celld-operator rebind shop -n fleets`";

pub fn delete(it: &mut Scenario) {
    it.fleet().metadata.deletion_timestamp = Some(Time(it.state.observed.now));
}

/// Deletes the fleet. Member 2 ends with this exit code after so many seconds, and the others with 0 at once.
fn stop(it: &mut Scenario, code: i32, seconds: u64) {
    delete(it);
    assert_eq!(it.reconcile(), ["delete"]);
    let now = it.state.observed.now;
    for (member, code, seconds) in [(0, 0, 0), (1, 0, 0), (2, code, seconds)] {
        let pod = it.terminate(member);
        pod.ready = false;
        pod.celld_has_ended = true;
        pod.last_exit = Some(Exit { code, reason: String::new(), at: Some(now + Duration::from_secs(seconds)) });
        let pod = Arc::new(pod.clone());
        it.state.observed.stopped_pods.push(pod);
        it.remove_pod(member);
    }
}

/// A new fleet whose members cannot pull their image.
fn never_ready(it: &mut Scenario) {
    *it = Scenario::new();
    it.reconcile();
    (0..3).for_each(|member| it.recreate(member).waiting = vec!["ImagePullBackOff".to_owned()]);
    it.watch_for(60);
}

#[test]
fn disks_go_only_if_every_member_was_ready_and_stopped_cleanly() {
    check(&[
        ("they did", |it| stop(it, 0, 5), DELETES_DISKS, ""),
        (
            "one was down",
            |it| {
                it.crash(1);
                stop(it, 0, 0);
            },
            KEEPS_DISKS,
            NAMES_CLAIMS,
        ),
        ("one failed as it stopped", |it| stop(it, 3, 0), KEEPS_DISKS, "shop-2 was not seen to stop cleanly"),
        (
            "one may have given up on its handoff",
            |it| stop(it, 0, 13),
            KEEPS_DISKS,
            "shop-2 was not seen to stop cleanly",
        ),
        (
            "the operator missed how they stopped",
            |it| {
                stop(it, 0, 0);
                it.restart_operator();
            },
            KEEPS_DISKS,
            NAMES_CLAIMS,
        ),
        (
            "the record cannot be stored",
            |it| {
                stop(it, 0, 0);
                it.refused.push(Target::Status);
            },
            KEEPS_DISKS,
            "",
        ),
        (
            "hold-disks",
            |it| {
                it.annotate("celld.eric.dev/hold-disks");
                stop(it, 0, 0);
            },
            KEEPS_DISKS,
            "hold-disks",
        ),
    ]);
}

#[test]
fn disks_also_go_if_no_member_was_ever_ready() {
    fn stop_unready(it: &mut Scenario) {
        delete(it);
        assert_eq!(it.reconcile(), ["delete"]);
        it.state.observed.pods.clear();
    }
    check(&[
        (
            "none was",
            |it| {
                never_ready(it);
                stop_unready(it);
            },
            DELETES_DISKS,
            "",
        ),
        (
            "a new operator can tell that",
            |it| {
                never_ready(it);
                it.restart_operator();
                stop_unready(it);
            },
            DELETES_DISKS,
            "",
        ),
        (
            "one was for a while",
            |it| {
                never_ready(it);
                it.pod(0).ready = true;
                it.reconcile();
                it.recreate(0);
                stop_unready(it);
            },
            KEEPS_DISKS,
            "",
        ),
        (
            "one may have been while no operator watched",
            |it| {
                never_ready(it);
                it.restart_operator();
                it.recreate(0);
                stop_unready(it);
            },
            KEEPS_DISKS,
            "",
        ),
        (
            "the claims are new, and bound to rescued volumes",
            |it| {
                it.state.observed.children.clear();
                it.state.observed.pods.clear();
                it.state.observed.claims.clear();
                it.reconcile();
                (0..3).for_each(|member| it.recreate(member).ready = false);
                stop_unready(it);
            },
            KEEPS_DISKS,
            "",
        ),
        (
            "the claims are older than the workload",
            |it| {
                it.state.observed.children.clear();
                it.state.observed.pods.clear();
                it.fleet().status = None;
                it.reconcile();
                (0..3).for_each(|member| it.recreate(member).ready = false);
                stop_unready(it);
            },
            KEEPS_DISKS,
            "",
        ),
    ]);
}

#[test]
fn some_deletions_stop_no_member_and_a_dead_node_holds_none_up() {
    check(&[
        (
            "the finalizer orphan",
            |it| {
                delete(it);
                it.fleet().metadata.finalizers.as_mut().unwrap().push("orphan".into());
            },
            ORPHANS,
            NAMES_CLAIMS,
        ),
        (
            "it was seen, and is gone",
            |it| {
                delete(it);
                it.state.observed.was_deleted_as_orphan = true;
            },
            ORPHANS,
            "",
        ),
        (
            "every claim is being deleted",
            |it| {
                (0..3).for_each(|member| it.claim(member).terminating = true);
                delete(it);
            },
            &[],
            "DeletionBlocked: The operator removes no member's Pod",
        ),
        (
            "one claim is being deleted, under hold-disks",
            |it| {
                it.annotate("celld.eric.dev/hold-disks");
                it.claim(1).terminating = true;
                delete(it);
            },
            &[],
            "DeletionBlocked: The operator removes no member's Pod",
        ),
        (
            "a Pod on a dead node",
            |it| {
                delete(it);
                it.reconcile();
                (0..2).for_each(|member| it.remove_pod(member));
                it.terminate(2);
                it.watch_for(3);
            },
            &["force-delete the Pod shop-2"],
            "",
        ),
    ]);
}
