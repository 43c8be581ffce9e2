//! `make campaign` runs this program.

use std::{path::PathBuf, process::ExitCode};

use celld_campaign::{Schedule, run_campaign};
use clap::Parser;

/// Runs the operator under seeded faults, and checks what happened to the fleets' writes, disks and members.
#[derive(Parser)]
struct Arguments {
    /// The program to test
    #[arg(long)]
    operator: PathBuf,
    /// How many schedules to run, from seed 0
    #[arg(long, default_value_t = celld_campaign::SEEDS)]
    schedules: u64,
    /// Run only the schedules of these seeds
    #[arg(long, value_delimiter = ',')]
    seeds: Vec<u64>,
    /// Run each step once with no fault, in place of the schedules
    #[arg(long, conflicts_with_all = ["schedules", "seeds"])]
    each_step: bool,
    /// How many schedules run at the same time
    #[arg(long = "lanes", value_name = "COUNT", default_value = "24", value_parser = clap::value_parser!(u8).range(1..))]
    workers: u8,
    /// Print the schedules, and run none
    #[arg(long)]
    list: bool,
}

fn main() -> anyhow::Result<ExitCode> {
    let Arguments { operator, schedules, seeds, each_step, workers, list } = Arguments::parse();
    let seeds = if seeds.is_empty() { (0..schedules).collect() } else { seeds };
    let schedules =
        if each_step { Schedule::each_step() } else { seeds.into_iter().map(Schedule::from_seed).collect() };
    if list {
        for schedule in &schedules {
            println!("{schedule}");
        }
        return Ok(ExitCode::SUCCESS);
    }
    let report = run_campaign(&operator, &schedules, workers.into(), |line| eprintln!("{line}"))?;
    println!("{report}");
    Ok(if report.has_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
