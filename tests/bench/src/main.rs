//! `make bench`: prints each figure, beside its goal if it has one. A miss is reported, and is no failure.

mod calls;
mod commands;
mod environment;
mod figures;
mod growth;
mod idle;
mod inputs;
mod memory;
mod reactions;
mod reconcile;
mod scale;
mod sizes;
mod usage;
mod webhook;

use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};

/// The part `calls` runs the operator's code in this process, so it needs the operator's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures a release build of the operator.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    programs: Programs,
    /// What to measure [default: all]
    parts: Vec<Part>,
}

/// The programs that one run measures.
#[derive(Args)]
struct Programs {
    /// The program to measure
    #[arg(long)]
    operator: PathBuf,
    /// Another release of the program, to measure in the same run and compare with
    #[arg(long)]
    baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Calls,
    Commands,
    Webhook,
    Reactions,
    Sizes,
    Memory,
    Scale,
    Growth,
}

fn main() -> anyhow::Result<()> {
    let Arguments { programs, parts } = Arguments::parse();
    anyhow::ensure!(!cfg!(debug_assertions), "a debug build's figures mean nothing; run `make bench`");
    if let Some(baseline) = &programs.baseline {
        anyhow::ensure!(baseline.is_file(), "there is no file {}; name a celld-operator program", baseline.display());
    }
    celld_registry::install_tls_provider();
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        match part {
            Part::Calls => calls::run(&programs.operator)?,
            Part::Commands => commands::run(&programs)?,
            Part::Webhook => webhook::run(&programs)?,
            Part::Reactions => reactions::run(&programs.operator)?,
            Part::Sizes => sizes::run(&programs.operator)?,
            Part::Memory => memory::run(&programs)?,
            Part::Scale => scale::run(&programs)?,
            Part::Growth => growth::run(&programs.operator)?,
        }
    }
    Ok(())
}
