//! The report says what a campaign ran, and what the campaign found.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use anyhow::Result;

use crate::schedule::{Fault, Schedule};

/// A report has the counts and the violations of one campaign.
#[derive(Debug, Default)]
pub struct Report {
    schedules: usize,
    baselines: usize,
    /// Members acknowledged this many writes, in all runs together.
    acknowledged_writes: u64,
    /// This many schedules ended before the API write at which their fault was due.
    not_injected: usize,
    faults: BTreeMap<Fault, usize>,
    steps: BTreeMap<String, usize>,
    /// The kills are counted by the verb and the resource of the API write.
    kills: BTreeMap<String, Kills>,
    violations: Vec<String>,
    pub(crate) log_folder: Option<PathBuf>,
}

/// This counts how often the operator was killed before and after one kind of API write.
#[derive(Debug, Default)]
struct Kills {
    before: usize,
    after: usize,
}

impl Report {
    /// Returns true if no run had a violation.
    pub fn has_passed(&self) -> bool {
        self.violations.is_empty()
    }

    /// Returns the number of faults that were injected.
    pub fn injected(&self) -> usize {
        self.faults.values().sum()
    }

    /// Records one run, and returns a line that describes its result.
    pub(crate) fn add(
        &mut self,
        schedule: &Schedule,
        injected_at: Option<String>,
        acknowledged_writes: u64,
        result: Result<()>,
    ) -> String {
        self.acknowledged_writes += acknowledged_writes;
        match (schedule.fault, injected_at) {
            (None, _) => self.baselines += 1,
            (Some(_), None) => self.not_injected += 1,
            (Some(fault), Some(write)) => {
                *self.faults.entry(fault).or_default() += 1;
                match fault {
                    Fault::KilledBeforeWrite => self.kills.entry(write).or_default().before += 1,
                    Fault::KilledAfterWrite => self.kills.entry(write).or_default().after += 1,
                    _ => {}
                }
            }
        }
        if schedule.fault.is_some() {
            self.schedules += 1;
            for step in &schedule.script.steps {
                *self.steps.entry(format!("{step:?}")).or_default() += 1;
            }
        }
        match result {
            Ok(()) => format!("ok    {schedule}"),
            Err(error) => {
                self.violations.push(format!("{schedule}: {error:#}"));
                format!("FAIL  {schedule}: {error:#}")
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { schedules, baselines, not_injected, .. } = self;
        writeln!(
            f,
            "{schedules} schedules, {not_injected} of which ended before their fault; {baselines} runs with no fault"
        )?;
        writeln!(f, "{} writes were acknowledged", self.acknowledged_writes)?;
        for (fault, count) in &self.faults {
            writeln!(f, "{count:6}  fault {fault:?}")?;
        }
        for (step, count) in &self.steps {
            writeln!(f, "{count:6}  step {step}")?;
        }
        for (write, Kills { before, after }) in &self.kills {
            writeln!(f, "{before:3}{after:3}  kills before and after: {write}")?;
        }
        for violation in &self.violations {
            writeln!(f, "violation: {violation}")?;
        }
        if let Some(folder) = &self.log_folder {
            writeln!(f, "The logs are in {}. Run one again with `make campaign SEEDS=N`.", folder.display())?;
        }
        write!(f, "{} violations", self.violations.len())
    }
}
