//! Measures the operator's own memory, processor time and requests with 10, 100 and 1,000 idle fleets, and after a
//! restart.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use celld_testbed::{Operator, Request};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{
    environment::{self, Environment, FLEETS, memory, processor_time},
    figures::{print_figure, print_result},
};

/// Fleets are created this many at a time, and each namespace has one such batch.
const BATCH: u32 = 50;
/// This period is just short of the five minutes in which a fleet may have one write.
const LONG: Duration = Duration::from_secs(295);
/// Each fleet has a workload, two Services, a NetworkPolicy and a PodDisruptionBudget.
const OBJECTS: u32 = 5;
const STATUS: &str = "celldfleets/status";
/// The audit log is read only this often, because reading it uses the same two cores as the operator.
const POLL_INTERVAL: Duration = Duration::from_secs(10);
/// Each of 3,000 simulated members listens on two ports.
const OPEN_FILES: u64 = 8192;

/// The resources that an idle operator uses.
struct Cost {
    fleets: u32,
    resident_kib: u32,
    /// The processor time that the operator uses in one second.
    busy: Duration,
}

impl Cost {
    /// Returns the processor time and the memory that each fleet adds to a smaller install, so that the fixed cost
    /// hides no growth.
    fn per_added_fleet(&self, smaller: &Self) -> (Duration, u32) {
        let added = self.fleets - smaller.fleets;
        (self.busy.saturating_sub(smaller.busy) / added, self.resident_kib.saturating_sub(smaller.resident_kib) / added)
    }
}

pub fn run(program: &Path) -> Result<()> {
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    ensure!(
        files >= OPEN_FILES,
        "the members need {OPEN_FILES} open files, and {files} are allowed; raise `ulimit -Hn`"
    );
    let environment = Environment::new(program)?;
    let operator = environment.start_operator()?;
    let small = idle(&environment, &operator, 0..10, Duration::from_mins(1))?;
    resident("10 fleets", small.resident_kib, 48);
    let medium = idle(&environment, &operator, 10..100, LONG)?;
    let large = idle(&environment, &operator, 100..1000, LONG)?;
    resident("1,000 fleets", large.resident_kib, 128);
    let (early_cpu, early_kib) = medium.per_added_fleet(&small);
    let (cpu, kib) = large.per_added_fleet(&medium);
    let figure = format!("{early_cpu:.0?} a second up to 100, {cpu:.0?} up to 1,000");
    print_result("CPU that each fleet adds", figure, "no growth", cpu <= early_cpu);
    let figure = format!("{early_kib} KiB up to 100, {kib} up to 1,000");
    print_result("memory that each fleet adds", figure, "no growth", kib <= early_kib);
    print_figure("peak memory", format_args!("{} MiB", memory(&operator, "VmHWM")? >> 10));
    drop(operator);
    restart(&environment, large.fleets)
}

fn restart(environment: &Environment, fleets: u32) -> Result<()> {
    let mut observed = HashMap::new();
    for batch in 0..fleets.div_ceil(BATCH) {
        let api = environment.cluster.api(&format!("fleets-{batch}"));
        for fleet in api.list(FLEETS)? {
            let text = |pointer| fleet.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let at: Timestamp = text("/status/application/observedAt").parse()?;
            observed.insert((api.namespace.clone(), text("/metadata/name").to_owned()), at);
        }
    }
    let first_request = environment.cluster.operator_requests()?.len();
    let operator = environment.start_operator()?;
    let mut compared = 0;
    while compared < (OBJECTS * fleets) as usize {
        thread::sleep(POLL_INTERVAL);
        let count = requests_since(environment, first_request)?.iter().filter(|it| it.dry_run).count();
        ensure!(count > compared, "the dry runs stopped at {count}");
        compared = count;
    }
    let time = operator.started_at.elapsed();
    thread::sleep(POLL_INTERVAL);
    let mut writes = requests_since(environment, first_request)?;
    writes.retain(Request::is_write);
    // The application's status is renewed once when it is five minutes old, with a restart or without.
    let all = writes.len();
    let due = Timestamp::now() - SignedDuration::from_mins(5);
    writes.retain(|it| {
        it.resource != STATUS || observed.remove(&(it.namespace.clone(), it.name.clone())).is_none_or(|at| at > due)
    });
    let renewals = all - writes.len();
    let peak = memory(&operator, "VmHWM")? >> 10;
    print_figure(
        "restart",
        format_args!("{compared} dry runs within {time:.0?}; {renewals} statuses fell due; peak {peak} MiB"),
    );
    print_result("restart, other writes", writes.len(), "none", writes.is_empty());
    Ok(())
}

fn resident(with: &str, kib: u32, goal_mib: u32) {
    print_result(
        &format!("resident memory, {with}"),
        format_args!("{:.1} MiB", f64::from(kib) / 1024.0),
        format_args!("under {goal_mib}"),
        kib < goal_mib << 10,
    );
}

/// Adds fleets, and then watches the operator for a while.
fn idle(environment: &Environment, operator: &Operator, indexes: std::ops::Range<u32>, time: Duration) -> Result<Cost> {
    let fleets = indexes.end;
    for index in indexes {
        let api = environment.cluster.api(&format!("fleets-{}", index / BATCH));
        if index % BATCH == 0 {
            environment.cluster.fleet_namespace(&api.namespace)?;
        }
        api.create(FLEETS, &environment::manifest(&api.namespace, index as usize))?;
        if (index + 1) % BATCH == 0 || index + 1 == fleets {
            environment::wait_until_ready(&api)?;
        }
    }
    thread::sleep(Duration::from_secs(5));
    let first_request = environment.cluster.operator_requests()?.len();
    let before = processor_time(operator)?;
    thread::sleep(time);
    let busy = processor_time(operator)?.saturating_sub(before).div_f64(time.as_secs_f64());
    let cost = Cost { fleets, resident_kib: memory(operator, "VmRSS")?, busy };
    let own = memory(operator, "RssAnon")? >> 10;
    print_figure(
        &format!("{fleets} idle fleets"),
        format_args!(
            "{} MiB resident, {own} of them not of a file; {busy:.1?} of CPU a second",
            cost.resident_kib >> 10
        ),
    );
    if time == LONG {
        let (writes, reads): (Vec<_>, Vec<_>) =
            requests_since(environment, first_request)?.into_iter().partition(Request::is_write);
        print_result("idle, reads beyond watches and the Lease", reads.len(), "none", reads.is_empty());
        let statuses: HashSet<_> =
            writes.iter().filter(|it| it.resource == STATUS).map(|it| (&it.namespace, &it.name)).collect();
        let figure = format!("{}, to the statuses of {} fleets", writes.len(), statuses.len());
        print_result("idle, writes in five minutes", figure, "at most one a fleet", writes.len() == statuses.len());
    }
    Ok(cost)
}

fn requests_since(environment: &Environment, first_request: usize) -> Result<Vec<Request>> {
    let requests = environment.cluster.operator_requests()?.split_off(first_request).into_iter();
    Ok(requests.filter(|request| request.verb != "watch" && request.resource != "leases").collect())
}
