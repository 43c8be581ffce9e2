//! The fault campaign: seeded schedules against the real operator, behind a proxy that fails on request.
//!
//! A schedule is a script of edits and losses, and one fault. Each script is first run with no fault, and every
//! schedule must end as that run did. A client writes to the fleet throughout, and the checker judges what became of
//! the writes, the disks and the members.

mod checker;
mod disruption;
mod fault;
mod ledger;
mod report;
mod run;
mod schedule;
mod stage;
mod steps;

use std::{collections::BTreeMap, path::Path, thread};

use anyhow::Result;
use parking_lot::Mutex;

pub use crate::{report::Report, schedule::Schedule};
use crate::{run::Run, stage::Stage};

/// Runs schedules, so many side by side. `progress` is told of each as it ends.
pub fn conduct(program: &Path, schedules: &[Schedule], lanes: usize, progress: impl Fn(&str) + Sync) -> Result<Report> {
    let stage = Stage::new(program, lanes.min(schedules.len()))?;
    let (report, references) = (Mutex::new(Report::default()), Mutex::new(BTreeMap::new()));
    let scripts: BTreeMap<_, _> =
        schedules.iter().map(|schedule| (schedule.script.number, schedule.without_fault())).collect();
    // A new operator starts with fresh caches, which would cut the other faults short.
    let faulty = schedules.iter().filter(|schedule| schedule.fault.is_some());
    let (harsh, mild): (Vec<_>, Vec<_>) = faulty.cloned().partition(Schedule::replaces_the_operator);
    for phase in [scripts.into_values().collect(), mild, harsh] {
        let queue = Mutex::new(phase.into_iter());
        // The lock must not be held while the schedule runs.
        let next = || queue.lock().next();
        let work = |lane: usize| {
            while let Some(schedule) = next() {
                let run = Run::new(&stage, lane, &schedule);
                let ending = run.play();
                let verdict = ending.and_then(|state| {
                    let mut references = references.lock();
                    match references.get(&schedule.script.number) {
                        Some(reference) => checker::same_ending(reference, &state),
                        None if schedule.fault.is_some() => anyhow::bail!("its script failed with no fault"),
                        None => {
                            references.insert(schedule.script.number, state);
                            Ok(())
                        }
                    }
                });
                progress(&report.lock().add(&schedule, run.struck(), run.acknowledged(), verdict));
            }
        };
        thread::scope(|scope| (0..stage.lanes).for_each(|lane| drop(scope.spawn(move || work(lane)))));
    }
    let mut report = report.into_inner();
    if !report.is_clean() {
        report.evidence = Some(stage.save_evidence()?);
    }
    Ok(report)
}
