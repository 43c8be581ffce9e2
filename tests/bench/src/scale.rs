//! The operator's own memory, processor time and requests with 10, 100 and 1,000 idle fleets, and after a restart.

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
    figures::{judge, note},
    stage::{self, FLEETS, Stage, memory, processor_time},
};

/// Fleets are created so many at a time, and each namespace has one such batch.
const BATCH: u32 = 50;
/// Just short of the five minutes in which a fleet may have one write.
const LONG: Duration = Duration::from_secs(295);
/// A workload, two Services, a NetworkPolicy and a budget.
const OBJECTS: u32 = 5;
const STATUS: &str = "celldfleets/status";
/// Each reading of the audit log takes from the same two cores.
const PROBE: Duration = Duration::from_secs(10);
/// Each of 3,000 simulated members listens on two ports.
const OPEN_FILES: u64 = 8192;

/// What an idle operator takes.
struct Cost {
    fleets: u32,
    resident_kib: u32,
    /// Processor time in a second.
    busy: Duration,
}

impl Cost {
    /// What each fleet adds to a smaller install, so that the fixed cost hides no growth.
    fn beyond(&self, smaller: &Self) -> (Duration, u32) {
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
    let stage = Stage::new(program)?;
    let operator = stage.operate()?;
    let small = idle(&stage, &operator, 0..10, Duration::from_mins(1))?;
    resident("10 fleets", small.resident_kib, 48);
    let medium = idle(&stage, &operator, 10..100, LONG)?;
    let large = idle(&stage, &operator, 100..1000, LONG)?;
    resident("1,000 fleets", large.resident_kib, 128);
    let ((early_cpu, early_kib), (cpu, kib)) = (medium.beyond(&small), large.beyond(&medium));
    let figure = format!("{early_cpu:.0?} a second up to 100, {cpu:.0?} up to 1,000");
    judge("CPU that each fleet adds", figure, "no growth", cpu <= early_cpu);
    let figure = format!("{early_kib} KiB up to 100, {kib} up to 1,000");
    judge("memory that each fleet adds", figure, "no growth", kib <= early_kib);
    note("peak memory", format_args!("{} MiB", memory(&operator, "VmHWM")? >> 10));
    drop(operator);
    restart(&stage, large.fleets)
}

fn restart(stage: &Stage, fleets: u32) -> Result<()> {
    let mut observed = HashMap::new();
    for batch in 0..fleets.div_ceil(BATCH) {
        let api = stage.cluster.api(&format!("fleets-{batch}"));
        for fleet in api.list(FLEETS)? {
            let text = |pointer| fleet.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let at: Timestamp = text("/status/application/observedAt").parse()?;
            observed.insert((api.namespace.clone(), text("/metadata/name").to_owned()), at);
        }
    }
    let mark = stage.cluster.operator_requests()?.len();
    let (operator, mut compared) = (stage.operate()?, 0);
    while compared < (OBJECTS * fleets) as usize {
        thread::sleep(PROBE);
        let count = since(stage, mark)?.iter().filter(|it| it.dry_run).count();
        ensure!(count > compared, "the dry runs stopped at {count}");
        compared = count;
    }
    let time = operator.started_at.elapsed();
    thread::sleep(PROBE);
    let mut writes = since(stage, mark)?;
    writes.retain(Request::is_write);
    // The application's status is renewed once when it is five minutes old, with a restart or without.
    let (all, due) = (writes.len(), Timestamp::now() - SignedDuration::from_mins(5));
    writes.retain(|it| {
        it.resource != STATUS || observed.remove(&(it.namespace.clone(), it.name.clone())).is_none_or(|at| at > due)
    });
    let (renewals, peak) = (all - writes.len(), memory(&operator, "VmHWM")? >> 10);
    note(
        "restart",
        format_args!("{compared} dry runs within {time:.0?}; {renewals} statuses fell due; peak {peak} MiB"),
    );
    judge("restart, other writes", writes.len(), "none", writes.is_empty());
    Ok(())
}

fn resident(with: &str, kib: u32, goal_mib: u32) {
    judge(
        &format!("resident memory, {with}"),
        format_args!("{:.1} MiB", f64::from(kib) / 1024.0),
        format_args!("under {goal_mib}"),
        kib < goal_mib << 10,
    );
}

/// Adds fleets, and then watches the operator for a while.
fn idle(stage: &Stage, operator: &Operator, indexes: std::ops::Range<u32>, time: Duration) -> Result<Cost> {
    let fleets = indexes.end;
    for index in indexes {
        let api = stage.cluster.api(&format!("fleets-{}", index / BATCH));
        if index % BATCH == 0 {
            stage.cluster.fleet_namespace(&api.namespace)?;
        }
        api.create(FLEETS, &stage::manifest(&api.namespace, index as usize))?;
        if (index + 1) % BATCH == 0 || index + 1 == fleets {
            stage::settle(&api)?;
        }
    }
    thread::sleep(Duration::from_secs(5));
    let (mark, before) = (stage.cluster.operator_requests()?.len(), processor_time(operator)?);
    thread::sleep(time);
    let busy = processor_time(operator)?.saturating_sub(before).div_f64(time.as_secs_f64());
    let cost = Cost { fleets, resident_kib: memory(operator, "VmRSS")?, busy };
    let own = memory(operator, "RssAnon")? >> 10;
    note(
        &format!("{fleets} idle fleets"),
        format_args!(
            "{} MiB resident, {own} of them not of a file; {busy:.1?} of CPU a second",
            cost.resident_kib >> 10
        ),
    );
    if time == LONG {
        let (writes, reads): (Vec<_>, Vec<_>) = since(stage, mark)?.into_iter().partition(Request::is_write);
        judge("idle, reads beyond watches and the Lease", reads.len(), "none", reads.is_empty());
        let statuses: HashSet<_> =
            writes.iter().filter(|it| it.resource == STATUS).map(|it| (&it.namespace, &it.name)).collect();
        let figure = format!("{}, to the statuses of {} fleets", writes.len(), statuses.len());
        judge("idle, writes in five minutes", figure, "at most one a fleet", writes.len() == statuses.len());
    }
    Ok(cost)
}

fn since(stage: &Stage, mark: usize) -> Result<Vec<Request>> {
    let requests = stage.cluster.operator_requests()?.split_off(mark).into_iter();
    Ok(requests.filter(|request| request.verb != "watch" && request.resource != "leases").collect())
}
