//! The operator under a low limit on open files, and under many deletions at once.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use celld_testbed::{CallFault, Cluster};
use serde_json::json;

use crate::{
    fleet::{FLEETS, Fleet},
    support::PROGRAM,
};

#[test]
fn it_raises_its_limit_on_open_files_and_deletes_only_a_few_fleets_at_once() {
    let cluster = Cluster::from_pool().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    let proxy = cluster.start_api_proxy().unwrap();
    // The watches of one namespace already need more files than this.
    let script = format!("ulimit -Sn 24 && exec {PROGRAM} --network-policy-enforced --health-probe-bind-address=0");
    let operator = cluster
        .start_with(&proxy.kubeconfig, "operator", Path::new("/bin/sh"), &["-c", &script], "watching fleets")
        .unwrap();
    let limits = operator.proc("limits").unwrap();
    let files: Vec<_> = limits.split_once("Max open files").unwrap().1.split_whitespace().collect();
    assert_eq!(files[0], files[1]);

    let fleets: Vec<_> =
        (0..20).map(|index| Fleet::create(&api, &format!("f{index}"), json!({"runtimeImage": null}))).collect();
    for fleet in &fleets {
        fleet.wait_for_reason("UnsupportedTransition");
    }
    let running = AtomicUsize::new(0);
    let most = Arc::new(AtomicUsize::new(0));
    let seen = most.clone();
    let slow = CallFault::Delay(Arc::new(move || {
        seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(Duration::from_secs(1));
        running.fetch_sub(1, SeqCst);
    }));
    // The last write of each deletion removes the fleet's finalizer.
    let interceptor =
        move |call: &celld_testbed::Call| (call.verb == "patch" && call.resource == FLEETS).then(|| slow.clone());
    proxy.set_interceptor("fleets", Some(Box::new(interceptor)));
    for fleet in &fleets {
        api.delete(FLEETS, &fleet.name).unwrap();
    }
    fleets.iter().for_each(Fleet::gone);
    assert!((1..=8).contains(&most.load(SeqCst)), "{most:?}");
}
