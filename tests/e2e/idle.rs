//! Fleets that do not change cause no write and no read, by the API server's own audit log.

use std::{thread, time::Duration};

use anyhow::ensure;
use celld_testbed::{Cluster, Request};
use serde_json::json;

use crate::{
    clusters::{eventually, start_operator},
    fleet::{Fleet, condition},
    support::{ordered, persistent, yaml},
};

/// This period is longer than the operator's polls, so that any request that they caused would show.
const OBSERVED: Duration = Duration::from_secs(20);

#[test]
fn ready_fleets_cause_no_write_while_idle_or_after_a_restart() {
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

    drop(operator);
    let _operator = start_operator(&cluster, &[]);
    eventually("one comparison of each object", || {
        ensure!(since(mark).iter().filter(|request| request.dry_run).count() == 15);
        Ok(())
    });
    thread::sleep(OBSERVED);
    assert!(since(mark).iter().all(|request| !request.is_write()), "{:?}", since(mark));
    assert_eq!(since(mark).iter().filter(|request| request.dry_run).count(), 15);
    assert!(cluster.operator_requests().unwrap().iter().all(|request| request.code != 403), "the RBAC lacks something");
}
