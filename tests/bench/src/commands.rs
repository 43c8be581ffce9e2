//! Measures the processor time of `validate` over many previews, and of `simulate` over a week.

use std::{fmt::Write, fs, path::Path, process::Command, time::Duration};

use anyhow::Result;
use celld_testbed::{output, repository};
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use serde_json::json;

use crate::{
    Programs,
    figures::{Times, print_figure, print_ratio, print_result},
};

const RUNS: usize = 5;
const MINUTES_IN_A_DAY: u32 = 24 * 60;

pub fn run(programs: &Programs) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let validate = |program: &Path, count| {
        let file = folder.path().join("previews.yaml");
        fs::write(&file, previews(count)?)?;
        let once = |_| processor_time(Command::new(program).args(["validate", "-f"]).arg(&file));
        anyhow::Ok((0..RUNS).map(once).collect::<Result<Times>>()?.median())
    };
    let few = validate(&programs.operator, 100)?;
    let many = validate(&programs.operator, 1000)?;
    let most = validate(&programs.operator, 3000)?;
    print_figure("validate, 100, 1,000 and 3,000 previews", format_args!("{few:.0?}, {many:.0?} and {most:.0?}"));
    let ratio = many.div_duration_f64(few);
    print_result("validate, 1,000 previews against 100", format_args!("{ratio:.1} times"), "at most 12", ratio <= 12.0);

    let trace = folder.path().join("week.csv");
    fs::write(&trace, week()?)?;
    let simulate = |program: &Path| {
        let fleet = repository().join("examples/autoscaled-fleet.yaml");
        processor_time(
            Command::new(program)
                .args(["simulate", "--automatic-scale-in", "-f"])
                .arg(fleet)
                .arg("--trace")
                .arg(&trace),
        )
    };
    // The two programs take turns, so that whatever slows the machine slows both.
    let mut own_times = Vec::new();
    let mut baseline_times = Vec::new();
    for _ in 0..RUNS {
        own_times.push(simulate(&programs.operator)?);
        baseline_times.extend(programs.baseline.as_deref().map(simulate).transpose()?);
    }
    let own = Times::from_iter(own_times).median();
    print_figure("simulate, a week", format_args!("{own:.2?}"));
    if !baseline_times.is_empty() {
        print_ratio("simulate", own.div_duration_f64(Times::from_iter(baseline_times).median()), ..=0.5);
    }
    Ok(())
}

/// Runs a command, and returns its user and system time.
fn processor_time(command: &mut Command) -> Result<Duration> {
    let of_children = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        anyhow::Ok(Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().unsigned_abs()))
    };
    let before = of_children()?;
    output(command, "")?;
    Ok(of_children()?.saturating_sub(before))
}

/// Returns the example of a pool and a policy, with further previews. Each owner has the five that the policy allows.
fn previews(count: usize) -> Result<String> {
    let mut text = fs::read_to_string(repository().join("examples/preview.yaml"))?;
    for index in 1..count {
        let preview = json!({
            "apiVersion": "celld.eric.dev/v1alpha1",
            "kind": "CelldPreview",
            "metadata": {"name": format!("change-{index}"), "namespace": "fleets"},
            "spec": {"fleetRef": {"name": "docs"}, "source": format!("pull/{index}"), "owner": format!("user-{}", index / 5)},
        });
        writeln!(text, "---\n{preview}")?;
    }
    Ok(text)
}

/// Returns a trace with a row for each minute of a week. The load rises until noon, and falls until midnight.
fn week() -> Result<String> {
    let mut text = "seconds,cpu_millicores,memory_mib\n".to_owned();
    for minute in 0..=7 * MINUTES_IN_A_DAY {
        let level = MINUTES_IN_A_DAY / 2 - (minute % MINUTES_IN_A_DAY).abs_diff(MINUTES_IN_A_DAY / 2);
        writeln!(text, "{},{},{}", 60 * minute, 100 + 2 * level, 500 + level)?;
    }
    Ok(text)
}
