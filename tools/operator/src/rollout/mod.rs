//! The read-only commands that predict and follow a change of policy.

pub mod plan;
pub mod status;

mod report;
mod takeover;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum RolloutCommand {
    /// Show how far the configuration in force has reached
    #[command(after_help = "Exit code: 0 finished or under way, 1 halted, 2 could not run.")]
    Status(status::Flags),
}
