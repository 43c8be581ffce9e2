//! Measures 1,000 fleets in 200 namespaces: while they are idle, after an edit of the configuration, and after a restart.

use std::{
    collections::HashMap,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use celld_testbed::{Operator, Request, output, wait_for};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    Programs,
    environment::{self, Environment, FLEETS},
    figures::{print_figure, print_ratio, print_result},
    idle::{self, Cost, STATUS, requests_since},
    usage::Memory,
};

const FLEET_COUNT: usize = 1000;
const NAMESPACES: usize = 200;
/// After a restart, this is enough time to reconcile every fleet, and to sample its members twice.
const SETTLING_TIME: Duration = Duration::from_mins(1);

pub fn run(programs: &Programs) -> Result<()> {
    let environment = Environment::new(&programs.operator)?;
    let operator = environment.start_operator()?;
    let cost = measure_idle("1,000 fleets in 200 namespaces", &environment, &operator)?;
    let resident = cost.memory.resident();
    print_result("their memory", format_args!("{resident:.1} MiB"), "under 128", resident < 128.0);
    let others = cost.other_requests;
    print_result("their requests in five minutes, beyond one status write each", others, "none", others == 0);

    let requests = requests_during(&environment, || edit_configuration(&environment, programs))?;
    let writes = requests.iter().filter(|it| it.is_write() && it.namespace.starts_with("fleets-")).count();
    print_result("an edit of the configuration, writes for fleets", writes, "none", writes == 0);

    drop(operator);
    let requests = requests_during(&environment, || restart(&environment))?;
    let dry_runs = requests.iter().filter(|request| request.dry_run).count();
    print_result("a restart, dry runs", dry_runs, "none", dry_runs == 0);
    let writes = requests.iter().filter(|it| it.is_write() && it.namespace.starts_with("fleets-")).count();
    print_result("a restart, writes for fleets", writes, "none", writes == 0);
    drop(environment);

    if let Some(baseline) = &programs.baseline {
        let environment = Environment::new(baseline)?;
        let baseline = measure_idle("the baseline with those fleets", &environment, &environment.start_operator()?)?;
        print_ratio("idle CPU", cost.busy.div_duration_f64(baseline.busy), ..=0.5);
    }
    Ok(())
}

fn namespace(number: usize) -> String {
    format!("fleets-{number}")
}

fn measure_idle(title: &str, environment: &Environment, operator: &Operator) -> Result<Cost> {
    let manifest = |index| environment::manifest(&namespace(index / (FLEET_COUNT / NAMESPACES)), index);
    idle::measure(title, environment, operator, 0..FLEET_COUNT, manifest)
}

/// Adds a binding for a namespace that has no fleet, and waits as a user would.
fn edit_configuration(environment: &Environment, programs: &Programs) -> Result<()> {
    let start = Instant::now();
    let binding = json!({"match": {"namespaces": ["elsewhere"]}, "automaticScaleIn": true});
    environment.cluster.configure(&json!({"bindings": [binding]}).to_string())?;
    let mut command = Command::new(&programs.operator);
    command.args(["rollout", "status", "--watch", "--timeout=3m"]).env("KUBECONFIG", environment.cluster.kubeconfig());
    output(&mut command, "")?;
    print_figure("an edit of the configuration, until `rollout status` ends", format_args!("{:.1?}", start.elapsed()));
    Ok(())
}

fn restart(environment: &Environment) -> Result<()> {
    let operator = environment.start_operator()?;
    let (time, memory) = Memory::after(&operator, || {
        let reconciled = || environment.metrics().map(|text| text.matches("celld_fleet_ready_replicas{").count());
        wait_for("every fleet to be reconciled", || {
            anyhow::ensure!(reconciled()? == FLEET_COUNT, "some have no metrics");
            Ok(())
        })?;
        let time = operator.started_at.elapsed();
        thread::sleep(SETTLING_TIME);
        Ok(time)
    })?;
    print_figure("a restart", format_args!("every fleet is reconciled within {time:.0?}; {memory}"));
    Ok(())
}

/// Returns the requests that some work causes. The operator writes any status that is five minutes old, so those
/// writes are left out.
fn requests_during(environment: &Environment, work: impl FnOnce() -> Result<()>) -> Result<Vec<Request>> {
    let mut renewed_at = HashMap::new();
    for api in (0..NAMESPACES).map(|number| environment.cluster.api(&namespace(number))) {
        for fleet in api.list(FLEETS)? {
            let text = |pointer| fleet.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let at: Timestamp = text("/status/application/observedAt").parse()?;
            renewed_at.insert((api.namespace.clone(), text("/metadata/name").to_owned()), at);
        }
    }
    let first_request = environment.cluster.operator_requests()?.len();
    work()?;
    let mut requests = requests_since(environment, first_request)?;
    let due = Timestamp::now() - SignedDuration::from_mins(5);
    requests.retain(|request| {
        let key = (request.namespace.clone(), request.name.clone());
        request.resource != STATUS || renewed_at.remove(&key).is_none_or(|at| at > due)
    });
    Ok(requests)
}
