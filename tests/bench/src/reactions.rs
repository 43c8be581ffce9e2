//! How soon the operator answers a start, an edit and a Pod's change, with ten fleets. The API server's time is included.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use celld_testbed::Api;
use serde_json::{Value, json};

use crate::{
    figures::{Times, note, under},
    stage::{self, FLEETS, Stage},
};

const ROUNDS: usize = 300;
/// The first so many of the ten are Deployments.
const EDITED: usize = 8;
const GOAL: Duration = Duration::from_millis(100);

pub fn run(program: &Path) -> Result<()> {
    let stage = Stage::new(program)?;
    let (api, mut operator) = (stage.cluster.fleet_namespace("fleets")?, Some(stage.operate()?));
    for index in 0..10 {
        api.create(FLEETS, &stage::manifest("fleets", index))?;
    }
    stage::settle(&api)?;
    let times = (0..ROUNDS).map(|round| flip_member(&api, round % 2 == 1)).collect::<Result<Times>>()?;
    report("Pod change to status write", &times);
    stage::settle(&api)?;
    let times =
        (0..ROUNDS).map(|round| resize(&api, &format!("fleet{}", round % EDITED))).collect::<Result<Times>>()?;
    report("fleet edit to workload write", &times);

    let mut starts = Vec::new();
    for round in 0..5 {
        drop(operator.take());
        let edited = api.patch(FLEETS, "fleet9", &json!({"spec": {"maintenance": {"paused": round % 2 == 0}}}))?;
        let mut versions = api.follow(FLEETS, &edited)?;
        let is_answered = |fleet: &Value| fleet["status"]["observedGeneration"] == edited["metadata"]["generation"];
        let seen_at = thread::scope(|scope| {
            let watcher = scope.spawn(|| versions.find(is_answered).map(|_| Instant::now()));
            operator = Some(stage.operate()?);
            watcher.join().ok().flatten().context("no status came")
        })?;
        starts.extend(operator.as_ref().map(|operator| seen_at - operator.started_at));
    }
    under(
        "process start to first status write, ten fleets, slowest of 5",
        starts.into_iter().max().unwrap_or_default(),
        Duration::from_secs(1),
    );
    Ok(())
}

fn report(measure: &str, times: &Times) {
    note(&format!("{measure}, median"), format_args!("{:.1?}", times.median()));
    under(&format!("{measure}, p99"), times.percentile(99), GOAL);
}

/// From sending a change until a watch shows its effect on an object.
fn time(
    api: &Api,
    [resource, name]: [&str; 2],
    change: impl FnOnce() -> Result<Value>,
    is_effect: impl Fn(&Value) -> bool,
) -> Result<Duration> {
    let mut versions = api.follow(resource, &api.get(resource, name)?.context("it is gone")?)?;
    // The watch has taken the open connection, and making another is no part of the operator's reaction.
    api.get(resource, name)?;
    let start = Instant::now();
    change()?;
    versions.find(is_effect).context("the change had no effect")?;
    Ok(start.elapsed())
}

fn flip_member(api: &Api, is_ready: bool) -> Result<Duration> {
    thread::sleep(Duration::from_millis(100));
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let change = || Ok(api.patch("pods", "fleet9-0/status", &json!({"status": {"conditions": [ready]}}))?);
    time(api, [FLEETS, "fleet9"], change, |fleet| {
        fleet["status"]["joiningReplicas"].as_i64().unwrap_or(0) == i64::from(!is_ready)
    })
}

/// From three members to four, or back.
fn resize(api: &Api, name: &str) -> Result<Duration> {
    // The last edit's Pod starts or goes at about this time, so the cluster is never quiet.
    thread::sleep(Duration::from_millis(300));
    let is_small = api.get(FLEETS, name)?.is_some_and(|fleet| fleet["spec"]["replicas"] == 3);
    let count = 3 + i64::from(is_small);
    let change = || Ok(api.patch(FLEETS, name, &json!({"spec": {"replicas": count}}))?);
    time(api, ["deployments", name], change, |workload| workload["spec"]["replicas"] == count)
}
