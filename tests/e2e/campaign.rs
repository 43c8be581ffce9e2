//! Runs a few minutes of the fault campaign; `make campaign` runs all of it. Each bug that the campaign has found also
//! has a test here.

use std::path::Path;

use anyhow::ensure;
use celld_campaign::{Schedule, run_campaign};
use celld_testbed::{Cluster, WatchFault};
use serde_json::json;

use crate::{
    clusters::{eventually, requests},
    fleet::Fleet,
    support::{PROGRAM, PROGRAM_WITH_TEST_CLOCK},
};

/// Together these seeds cover every layout, and every fault but the silent watch, which takes over three minutes to be
/// noticed. The last seed has a preview, a route and edits of the configuration. `celld-campaign --list` shows their steps.
const SEEDS: [u64; 13] = [21, 23, 30, 35, 61, 63, 139, 144, 148, 251, 452, 492, 514];

#[test]
fn no_fault_causes_a_violation_or_changes_the_final_state() {
    let report = run_campaign(Path::new(PROGRAM_WITH_TEST_CLOCK), &SEEDS.map(Schedule::from_seed), 13, |_| ()).unwrap();
    assert!(report.has_passed() && report.injected() == SEEDS.len(), "{report}");
}

/// An API server refuses watches for a moment as it starts.
#[test]
fn watches_that_are_refused_for_a_moment_do_not_block_a_fleet() {
    let cluster = Cluster::from_pool().unwrap();
    let (api, proxy) = (cluster.fleet_namespace("fleets").unwrap(), cluster.start_api_proxy().unwrap());
    let flags = ["--network-policy-enforced", "--health-probe-bind-address=0"];
    let _operator =
        cluster.start_with(&proxy.kubeconfig, "operator", Path::new(PROGRAM), &flags, "watching fleets").unwrap();
    let fleet = Fleet::running(&api, "shop", json!({}));
    let role = "celld-celld-operator-fleet";
    let rules = api.get("roles", role).unwrap().unwrap()["rules"].take();
    api.patch("roles", role, &json!({"rules": []})).unwrap();
    eventually("a refusal", || {
        proxy.inject_watch_fault("fleets", WatchFault::Drop);
        ensure!(requests(&cluster, "fleets").iter().any(|request| request.verb == "watch" && request.code == 403));
        Ok(())
    });
    api.patch("roles", role, &json!({"rules": rules})).unwrap();
    // The fleet's status can follow this edit only once the watches are back.
    fleet.scale(4);
    fleet.has_members(4);
    assert!(!fleet.events().contains(&"Warning NamespaceAccessDenied".to_owned()));
}
