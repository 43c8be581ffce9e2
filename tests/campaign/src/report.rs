//! What a campaign ran, and what it found.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use anyhow::Result;

use crate::schedule::{Fault, Schedule};

/// The figures of one campaign.
#[derive(Debug, Default)]
pub struct Report {
    schedules: usize,
    references: usize,
    /// The writes that members acknowledged, in all runs.
    acknowledged: u64,
    /// Schedules that ended before the write that was to set their fault off.
    unstruck: usize,
    faults: BTreeMap<Fault, usize>,
    steps: BTreeMap<String, usize>,
    /// How often the operator was killed before and after each kind of write.
    kills: BTreeMap<String, [usize; 2]>,
    violations: Vec<String>,
    pub(crate) evidence: Option<PathBuf>,
}

impl Report {
    /// Whether every promise held.
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    /// How many faults struck.
    pub fn injected(&self) -> usize {
        self.faults.values().sum()
    }

    /// Gives a line on the schedule.
    pub(crate) fn add(
        &mut self,
        schedule: &Schedule,
        struck: Option<String>,
        acknowledged: u64,
        verdict: Result<()>,
    ) -> String {
        self.acknowledged += acknowledged;
        match (schedule.fault, struck) {
            (None, _) => self.references += 1,
            (Some(_), None) => self.unstruck += 1,
            (Some(fault), Some(write)) => {
                *self.faults.entry(fault).or_default() += 1;
                if let Some(side) =
                    [Fault::KilledBeforeWrite, Fault::KilledAfterWrite].iter().position(|kill| *kill == fault)
                {
                    self.kills.entry(write).or_default()[side] += 1;
                }
            }
        }
        if schedule.fault.is_some() {
            self.schedules += 1;
            schedule.script.steps.iter().for_each(|step| *self.steps.entry(format!("{step:?}")).or_default() += 1);
        }
        let Err(error) = verdict else { return format!("ok    {schedule}") };
        self.violations.push(format!("{schedule}: {error:#}"));
        format!("FAIL  {schedule}: {error:#}")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { schedules, references, unstruck, .. } = self;
        writeln!(
            f,
            "{schedules} schedules, {unstruck} of which ended before their fault; {references} runs with no fault"
        )?;
        writeln!(f, "{} writes were acknowledged", self.acknowledged)?;
        self.faults.iter().try_for_each(|(fault, count)| writeln!(f, "{count:6}  fault {fault:?}"))?;
        self.steps.iter().try_for_each(|(step, count)| writeln!(f, "{count:6}  step {step}"))?;
        self.kills.iter().try_for_each(|(write, [before, after])| {
            writeln!(f, "{before:3}{after:3}  kills before and after: {write}")
        })?;
        self.violations.iter().try_for_each(|violation| writeln!(f, "violation: {violation}"))?;
        self.evidence.iter().try_for_each(|folder| {
            writeln!(f, "The logs are in {}. Run one again with `make campaign SEEDS=N`.", folder.display())
        })?;
        write!(f, "{} violations", self.violations.len())
    }
}
