//! Measures how soon the operator reacts to a start, an edit and a Pod's change, with ten fleets. The API server's time
//! is included.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use celld_testbed::Api;
use serde_json::{Value, json};

use crate::{
    environment::{self, Environment, FLEETS},
    figures::{Times, print_figure, print_time},
};

const ROUNDS: usize = 300;
/// How many of the ten fleets are edited. These first fleets are Deployments.
const EDITED: usize = 8;
const GOAL: Duration = Duration::from_millis(100);

pub fn run(program: &Path) -> Result<()> {
    let environment = Environment::new(program)?;
    let api = environment.cluster.fleet_namespace("fleets")?;
    let mut operator = Some(environment.start_operator()?);
    for index in 0..10 {
        api.create(FLEETS, &environment::manifest("fleets", index))?;
    }
    environment::wait_until_ready(&api)?;
    let times = (0..ROUNDS).map(|round| set_member_readiness(&api, round % 2 == 1)).collect::<Result<Times>>()?;
    report("Pod change to status write", &times);
    environment::wait_until_ready(&api)?;
    let times =
        (0..ROUNDS).map(|round| resize(&api, &format!("fleet{}", round % EDITED))).collect::<Result<Times>>()?;
    report("fleet edit to workload write", &times);

    let mut starts = Vec::new();
    for round in 0..5 {
        drop(operator.take());
        let edited = api.patch(FLEETS, "fleet9", &json!({"spec": {"maintenance": {"paused": round % 2 == 0}}}))?;
        let mut versions = api.watch_object(FLEETS, "fleet9")?;
        let is_answered = |fleet: &Value| fleet["status"]["observedGeneration"] == edited["metadata"]["generation"];
        let seen_at = thread::scope(|scope| {
            let watcher = scope.spawn(|| versions.find(is_answered).map(|_| Instant::now()));
            operator = Some(environment.start_operator()?);
            watcher.join().ok().flatten().context("no status came")
        })?;
        starts.extend(operator.as_ref().map(|operator| seen_at - operator.started_at));
    }
    print_time(
        "process start to first status write, ten fleets, slowest of 5",
        starts.into_iter().max().unwrap_or_default(),
        Duration::from_secs(1),
    );
    Ok(())
}

fn report(measure: &str, times: &Times) {
    print_figure(&format!("{measure}, median"), format_args!("{:.1?}", times.median()));
    print_time(&format!("{measure}, p99"), times.percentile(99), GOAL);
}

/// Measures the time from sending a change until a watch shows its effect on an object.
fn time(
    api: &Api,
    resource: &str,
    name: &str,
    change: impl FnOnce() -> Result<Value>,
    is_effect: impl Fn(&Value) -> bool,
) -> Result<Duration> {
    let mut versions = api.watch_object(resource, name)?;
    // The watch has taken the open connection, and making another is no part of the operator's reaction.
    api.get(resource, name)?;
    let start = Instant::now();
    change()?;
    versions.find(is_effect).context("the change had no effect")?;
    Ok(start.elapsed())
}

fn set_member_readiness(api: &Api, is_ready: bool) -> Result<Duration> {
    thread::sleep(Duration::from_millis(100));
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let change = || Ok(api.patch("pods", "fleet9-0/status", &json!({"status": {"conditions": [ready]}}))?);
    time(api, FLEETS, "fleet9", change, |fleet| {
        fleet["status"]["joiningReplicas"].as_i64().unwrap_or(0) == i64::from(!is_ready)
    })
}

/// Scales a fleet from three members to four, or back, and measures the operator's reaction.
pub fn resize(api: &Api, name: &str) -> Result<Duration> {
    // The last edit's Pod starts or goes at about this time, so the cluster is never quiet.
    thread::sleep(Duration::from_millis(300));
    let is_small = api.get(FLEETS, name)?.is_some_and(|fleet| fleet["spec"]["replicas"] == 3);
    let count = 3 + i64::from(is_small);
    let change = || Ok(api.patch(FLEETS, name, &json!({"spec": {"replicas": count}}))?);
    time(api, "deployments", name, change, |workload| workload["spec"]["replicas"] == count)
}
