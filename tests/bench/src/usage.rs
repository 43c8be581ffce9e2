//! Reads the memory and the processor time of a running operator.

use std::{
    fmt,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use celld_testbed::Operator;

/// The memory of a process, in MiB.
#[derive(Clone, Copy)]
pub struct Memory {
    anonymous: f64,
    /// The most pages of files that have been resident at once. Using the highest value keeps the figure from falling
    /// when the kernel reclaims such pages.
    files: f64,
    peak: f64,
}

impl Memory {
    /// Does some work, and returns its result with the operator's memory at the end.
    pub fn after<T>(operator: &Operator, work: impl FnOnce() -> Result<T>) -> Result<(T, Self)> {
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let files = scope.spawn(move || {
                let mut most = mebibytes(operator, "RssFile")?;
                while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                    most = most.max(mebibytes(operator, "RssFile")?);
                }
                anyhow::Ok(most)
            });
            let result = work();
            drop(running);
            let files = files.join().ok().context("reading the memory has failed")??;
            let anonymous = mebibytes(operator, "RssAnon")? + mebibytes(operator, "RssShmem")?;
            Ok((result?, Self { anonymous, files, peak: mebibytes(operator, "VmHWM")? }))
        })
    }

    pub fn resident(self) -> f64 {
        self.anonymous + self.files
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} MiB resident, {:.1} of them anonymous; peak {:.1}", self.resident(), self.anonymous, self.peak)
    }
}

/// Returns a value from the process's status, such as `VmRSS`.
fn mebibytes(operator: &Operator, key: &str) -> Result<f64> {
    let status = operator.proc("status")?;
    let line =
        status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).context("there is no such line")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

/// Returns the user and system time of all the operator's threads.
pub fn processor_time(operator: &Operator) -> Result<Duration> {
    let stat = operator.proc("stat")?;
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2).map(str::parse::<u64>);
    // Linux always counts these in hundredths of a second.
    Ok(Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?))
}
