//! Fleets that do not change cause no write and no read, by the API server's own audit log.

use std::{ops::Range, process::Command, thread, time::Duration};

use anyhow::ensure;
use celld_testbed::{Cluster, Request, output};
use serde_json::json;

use crate::{
    clusters::{eventually, start_operator},
    fleet::{Fleet, condition},
    preview::single,
    support::{PROGRAM, assert_has, ordered, persistent, yaml},
};

/// This period is longer than the operator's polls, so that any request that they caused would show.
const OBSERVED: Duration = Duration::from_secs(20);

#[test]
fn ready_fleets_cause_no_write_while_idle_for_a_new_configuration_or_after_a_restart() {
    let cluster = Cluster::from_pool().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    let operator = start_operator(&cluster, &[]);
    // These are values that the API server stores in another spelling, or not at all.
    let respelled =
        yaml("{execution: {cpuRequest: '0.5', memoryLimit: 1024Mi}, env: [{name: CELLD_EMPTY, value: ''}]}");
    let fleets = [("plain", respelled), ("ordered", ordered()), ("persistent", persistent())]
        .map(|(name, spec)| Fleet::running(&api, name, spec));
    for fleet in &fleets {
        fleet.has_event("Normal Provisioned");
        fleet.status_where("its application", |status| condition(status, "ApplicationConverged")["status"] == "True");
    }
    let since = |mark: usize| -> Vec<Request> {
        cluster
            .operator_requests()
            .unwrap()
            .split_off(mark)
            .into_iter()
            // The Lease is renewed whether or not there are fleets.
            .filter(|request| request.verb != "watch" && request.resource != "leases")
            .collect()
    };
    // A reply reaches the audit log a moment after its effect is seen.
    eventually("the last request", || {
        let mark = cluster.operator_requests()?.len();
        thread::sleep(Duration::from_secs(1));
        ensure!(since(mark).is_empty());
        Ok(())
    });

    let mark = cluster.operator_requests().unwrap().len();
    // A reconcile that finds nothing to do makes no request either.
    api.patch("pods", "ordered-0", &json!({"metadata": {"annotations": {"touched": "yes"}}})).unwrap();
    thread::sleep(OBSERVED);
    assert!(since(mark).is_empty(), "{:?}", since(mark));

    cluster.configure("{bindings: [{match: {namespaces: [elsewhere]}, automaticScaleIn: true}]}").unwrap();
    let mut rollout_status = Command::new(PROGRAM);
    rollout_status.args(["rollout", "status", "--watch", "--timeout=1m"]).env("KUBECONFIG", cluster.kubeconfig());
    assert_has(&output(&mut rollout_status, "").unwrap(), &["is finished: 3 of 3"]);
    let for_fleets = || since(mark).into_iter().filter(|it| it.namespace == "fleets" && it.verb != "list");
    assert_eq!(for_fleets().count(), 0, "{:?}", since(mark));

    // Of the fifteen objects, only the one that changes meanwhile is compared again.
    drop(operator);
    api.patch("services", "plain", &json!({"metadata": {"labels": {"touched": "yes"}}})).unwrap();
    let _operator = start_operator(&cluster, &[]);
    let requests = || for_fleets().map(|it| (it.resource, it.name, it.dry_run)).collect::<Vec<_>>();
    let expected = [("services", true), ("celldfleets/status", false)]
        .map(|(resource, dry_run)| (resource.to_owned(), "plain".to_owned(), dry_run));
    eventually("the comparison to be recorded", || {
        ensure!(requests() == expected, "{:?}", requests());
        Ok(())
    });
    thread::sleep(OBSERVED);
    assert_eq!(requests(), expected);
    assert!(cluster.operator_requests().unwrap().iter().all(|request| request.code != 403), "the RBAC lacks something");
}

#[test]
fn the_watches_of_four_namespaces_share_one_connection() {
    let cluster = Cluster::from_pool().unwrap();
    let operator = start_operator(&cluster, &[]);
    let add_fleets = |numbers: Range<u32>| {
        for number in numbers {
            Fleet::running(&cluster.fleet_namespace(&format!("team-{number}")).unwrap(), "shop", single());
        }
    };
    add_fleets(0..1);
    let before = operator.open_files().unwrap();
    add_fleets(1..9);
    // With a connection for each watch there would be about seventy more. Requests in flight can add a few.
    let added = operator.open_files().unwrap().saturating_sub(before);
    assert!(added < 20, "eight more namespaces took {added} connections");
}
