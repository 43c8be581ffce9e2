//! The fault campaign runs seeded schedules against the real operator, behind a proxy that fails on request.
//!
//! A schedule is a script of edits and outages, and one fault. Each script is first run with no fault. That run is the
//! baseline, and every schedule with the same script must reach the baseline's final state. A client writes to the fleet
//! throughout, and the checker verifies what happened to the writes, the disks and the members.

mod audit_log;
mod checker;
mod disruption;
mod environment;
mod fault;
mod report;
mod run;
mod schedule;
mod steps;

use std::{collections::BTreeMap, path::Path, thread};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{environment::Environment, run::Run};
pub use crate::{
    report::Report,
    schedule::{SEEDS, Schedule},
};

/// Runs the schedules on `workers` threads. `progress` is called with one line for each run that ends.
pub fn run_campaign(
    program: &Path,
    schedules: &[Schedule],
    workers: usize,
    progress: impl Fn(&str) + Sync,
) -> Result<Report> {
    let environment = Environment::new(program, workers.min(schedules.len()))?;
    let report = Mutex::new(Report::default());
    let baselines = Mutex::new(BTreeMap::new());
    for phase in phases(schedules) {
        let queue = Mutex::new(phase.into_iter());
        // The lock must not be held while the schedule runs.
        let next = || queue.lock().next();
        let work = |worker: usize| {
            while let Some(schedule) = next() {
                let run = Run::new(&environment, worker, &schedule);
                let result =
                    run.execute().and_then(|state| compare_with_baseline(&mut baselines.lock(), &schedule, state));
                progress(&report.lock().add(&schedule, run.injected_at(), run.acknowledged_writes(), result));
            }
        };
        thread::scope(|scope| {
            for worker in 0..environment.workers {
                scope.spawn(move || work(worker));
            }
        });
    }
    let mut report = report.into_inner();
    if !report.has_passed() {
        report.log_folder = Some(environment.save_logs()?);
    }
    Ok(report)
}

/// Groups the runs in the order in which they happen. The baselines come first. The faults that restart the operator
/// come last, because a new operator starts with fresh caches, which would end the other faults early.
fn phases(schedules: &[Schedule]) -> [Vec<Schedule>; 3] {
    let mut baselines = BTreeMap::new();
    let mut without_restart = Vec::new();
    let mut with_restart = Vec::new();
    for schedule in schedules {
        baselines.insert(schedule.script.number, schedule.without_fault());
        if schedule.can_restart_operator() {
            with_restart.push(schedule.clone());
        } else if schedule.fault.is_some() {
            without_restart.push(schedule.clone());
        }
    }
    [baselines.into_values().collect(), without_restart, with_restart]
}

/// `baselines` has the final state of each script by its number. A script's run with no fault adds that state.
fn compare_with_baseline(baselines: &mut BTreeMap<u64, Value>, schedule: &Schedule, final_state: Value) -> Result<()> {
    if let Some(baseline) = baselines.get(&schedule.script.number) {
        return checker::check_same_state(baseline, &final_state);
    }
    ensure!(schedule.fault.is_none(), "its script failed with no fault");
    baselines.insert(schedule.script.number, final_state);
    Ok(())
}
