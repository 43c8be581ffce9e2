//! The read-only commands that predict and follow a change of policy.

pub mod plan;
pub mod status;

mod progress;
mod report;
mod takeover;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum RolloutCommand {
    /// Show how far the latest configuration has reached
    #[command(after_help = "Example:\n  celld-operator rollout status --watch --timeout 30m\n\n\
        Exit code: 0 finished, paused or under way; 1 rejected, failing, halted or timed out; 2 could not run.\n\n\
        JSON: configuration, total, done, skipped, errors, warnings, fleets and state. The state is Finished,\n\
        Progressing, Paused, Rejected, Failing, Halted or Loading.")]
    Status(status::Flags),
}
