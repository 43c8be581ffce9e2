//! `make bench`: prints each figure beside its goal. A miss is reported, and is no failure.

mod calls;
mod environment;
mod figures;
mod inputs;
mod reactions;
mod reconcile;
mod scale;
mod sizes;
mod webhook;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

/// Measures a release build of the operator.
#[derive(Parser)]
struct Arguments {
    /// The program to measure
    #[arg(long)]
    operator: PathBuf,
    /// What to measure [default: all]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Calls,
    Webhook,
    Reactions,
    Sizes,
    Scale,
}

fn main() -> anyhow::Result<()> {
    let Arguments { operator, parts } = Arguments::parse();
    anyhow::ensure!(!cfg!(debug_assertions), "a debug build's figures mean nothing; run `make bench`");
    celld_registry::install_tls_provider();
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        match part {
            Part::Calls => calls::run(&operator)?,
            Part::Webhook => webhook::run(&operator)?,
            Part::Reactions => reactions::run(&operator)?,
            Part::Sizes => sizes::run(&operator)?,
            Part::Scale => scale::run(&operator)?,
        }
    }
    Ok(())
}
