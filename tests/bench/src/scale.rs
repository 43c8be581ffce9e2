//! The operator's own memory, processor time and requests with 10, 100 and 1,000 idle fleets, and after a restart.

use std::{collections::HashMap, path::Path, thread, time::Duration};

use anyhow::{Result, ensure};
use celld_testbed::{Operator, Request, wait_for};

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

/// What an idle operator takes.
struct Cost {
    fleets: u32,
    resident_kib: u32,
    /// Processor time in a second.
    busy: Duration,
}

pub fn run(program: &Path) -> Result<()> {
    let stage = Stage::new(program)?;
    let operator = stage.operate()?;
    let small = idle(&stage, &operator, 0..10, Duration::from_secs(30))?;
    resident("10 fleets", small.resident_kib, 48);
    let medium = idle(&stage, &operator, 10..100, Duration::from_mins(1))?;
    let large = idle(&stage, &operator, 100..1000, LONG)?;
    resident("1,000 fleets", large.resident_kib, 128);
    let [(cpu_before, memory_before), (cpu, memory_after)] =
        [&medium, &large].map(|it| (it.busy / it.fleets, it.resident_kib / it.fleets));
    judge(
        "CPU for each fleet, 100 to 1,000",
        format_args!("{cpu_before:.0?} to {cpu:.0?} a second"),
        "no growth",
        cpu <= cpu_before,
    );
    judge(
        "memory for each fleet, 100 to 1,000",
        format_args!("{memory_before} to {memory_after} KiB"),
        "no growth",
        memory_after <= memory_before,
    );
    note(
        "each fleet past the 100th adds",
        format_args!("{} KiB", large.resident_kib.saturating_sub(medium.resident_kib) / 900),
    );
    note("peak memory", format_args!("{} MiB", memory(&operator, "VmHWM")? >> 10));

    drop(operator);
    let mark = stage.cluster.operator_requests()?.len();
    let operator = stage.operate()?;
    let requests = wait_for("a dry run of every object", || {
        thread::sleep(Duration::from_secs(5));
        let requests = since(&stage, mark)?;
        ensure!(requests.iter().filter(|it| it.dry_run).count() >= (OBJECTS * large.fleets) as usize);
        Ok(requests)
    })?;
    // The application's status is renewed every five minutes, with a restart or without.
    let (statuses, others): (Vec<_>, Vec<_>) =
        requests.iter().filter(|it| it.is_write()).partition(|it| it.resource == "celldfleets/status");
    let (time, peak) = (operator.started_at.elapsed(), memory(&operator, "VmHWM")? >> 10);
    note(
        "restart",
        format_args!("{time:.0?} to compare every object; {} status writes meanwhile; peak {peak} MiB", statuses.len()),
    );
    judge("restart, objects rewritten", others.len(), "none", others.is_empty());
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
        let (mut writes, mut reads) = (HashMap::<_, u32>::new(), 0);
        for request in since(stage, mark)? {
            if request.is_write() {
                *writes.entry((request.namespace, request.name)).or_default() += 1;
            } else {
                reads += 1;
            }
        }
        let most = writes.into_values().max().unwrap_or_default();
        judge("idle, reads beyond watches and the Lease", reads, "none", reads == 0);
        judge("idle, most writes for one fleet in five minutes", most, "at most 1", most <= 1);
    }
    Ok(cost)
}

fn since(stage: &Stage, mark: usize) -> Result<Vec<Request>> {
    let requests = stage.cluster.operator_requests()?.split_off(mark).into_iter();
    Ok(requests.filter(|request| request.verb != "watch" && request.resource != "leases").collect())
}
