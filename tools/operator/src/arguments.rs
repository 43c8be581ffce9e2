//! Defines the command line.

use celld_compat::go_flags::Switch;
use clap::{Parser, Subcommand};

use crate::{
    decisions, fleet, job,
    kubeconfig::ClusterFlags,
    offline::flags::{RenderFlags, SimulateFlags, ValidateFlags},
    operator_flags::OperatorFlags,
    plugin::PluginCommand,
    rollout, router, version,
};

/// Runs fleets of celld on Kubernetes. With no command, it runs the operator against the cluster that KUBECONFIG,
/// its Pod's ServiceAccount or ~/.kube/config leads to.
#[derive(Parser)]
#[command(name = "celld-operator", args_conflicts_with_subcommands = true, args_override_self = true)]
#[command(
    after_help = "Examples:\n  celld-operator status -A\n  celld-operator --network-policy-enforced --config policies.yaml"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub operator: OperatorFlags,
    /// Print the version
    #[arg(long, switch = ())]
    pub version: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the fleets and previews of a namespace, or all about one of them
    #[command(after_help = "Examples:\n  celld-operator status -A\n  celld-operator status shop -n fleets")]
    Status(fleet::status::Flags),
    /// Upload a bundled Worker to a fleet's bucket, and wait until every member runs it
    #[command(after_help = "Example:\n  celld-operator deploy chat ./dist -n fleets\n\n\
        Exit code: 0 deployed, 1 the upload failed or the members did not take it, 2 could not run.")]
    Deploy(job::deploy::Flags),
    /// Test a fleet's store and its credentials, from inside the cluster
    #[command(after_help = "Example:\n  celld-operator check chat -n fleets\n\n\
        Exit code: 0 the store passed, 1 it did not, 2 could not run.")]
    Check(job::check::Flags),
    /// Tell why the operator did what it did to a fleet, and what the fleet is waiting for
    #[command(after_help = "Example:\n  celld-operator explain shop -n fleets --last 5")]
    Explain(decisions::explain::Flags),
    /// Put recorded inputs to the plugins again, and list how the answers differ
    #[command(after_help = "Example:\n  celld-operator replay shop.jsonl --config policies.yaml\n\n\
        Exit code: 0 every answer is the same, 1 one differs, 2 could not run.")]
    Replay(decisions::replay::Flags),
    /// Gather the evidence on a fleet into a folder, before anything is replaced
    #[command(after_help = "Example:\n  celld-operator report shop -n fleets")]
    Report(fleet::evidence::Flags),
    /// Give a fleet that was restored or created again the reservation and the disks of the earlier one
    #[command(
        after_help = "Examples:\n  celld-operator rebind shop -n fleets\n  celld-operator rebind shop -n fleets --confirm\n\n\
        Exit code: 0 done or nothing stands against it, 1 something does, 2 could not run."
    )]
    Rebind(fleet::rebind::Flags),
    /// Delete storage reservations that nothing uses any more; the data stays in the bucket
    #[command(after_help = "Example:\n  celld-operator release --expired-previews --confirm\n\n\
        Exit code: 0 released or can be released, 1 a reservation must stay, 2 could not run.")]
    Release(fleet::release::Flags),
    /// Check manifests as the API server and the validation plugins would
    #[command(
        after_help = "Examples:\n  celld-operator validate -f fleet.yaml\n  kubectl kustomize overlays/prod | celld-operator validate -f -\n\n\
        Exit code: 0 valid (warnings allowed), 1 invalid, 2 could not run."
    )]
    Validate(ValidateFlags),
    /// Print the objects that the operator would create for the fleets in manifests
    #[command(after_help = "Example:\n  celld-operator render -f fleet.yaml --config policies.yaml\n\n\
        Exit code: 0 rendered, 1 invalid or refused by the guard, 2 could not run.")]
    Render(RenderFlags),
    /// Run a fleet's capacity policy against its load in Prometheus or in a file, on virtual time
    #[command(
        after_help = "Example:\n  celld-operator simulate -f fleet.yaml --prometheus http://localhost:9090 --since 7d\n\n\
        Exit code: 0 simulated, 1 the fleet or the trace is invalid, 2 could not run."
    )]
    Simulate(SimulateFlags),
    /// Show what a new configuration, or taking over from the Go operator, would do; change nothing
    #[command(after_help = "Example:\n  celld-operator plan --config policies.yaml --deny-restarts\n\n\
        Exit code: 0 nothing stands against it, 1 something does, 2 could not run.")]
    Plan(rollout::plan::Flags),
    /// Follow a change of policy across the fleets
    #[command(subcommand)]
    #[command(after_help = "Example:\n  celld-operator rollout status --watch")]
    Rollout(rollout::RolloutCommand),
    /// List the policies that ship, or write, test and ship one of your own
    #[command(subcommand)]
    #[command(after_help = "Example:\n  celld-operator plugin new floor --role capacity")]
    Plugin(PluginCommand),
    /// Route the requests for one namespace's previews, and wake those that sleep
    #[command(after_help = "Example:\n  celld-operator router --namespace previews --source-namespaces gateway")]
    Router(router::Flags),
    /// Print the refusals of previews as JSON, in English and in model-written Arabic
    #[command(after_help = "Example:\n  celld-operator messages > messages.json")]
    Messages,
    /// Print the JSON Schema of the configuration, for editors
    #[command(after_help = "Example:\n  celld-operator config-schema > policies.schema.json")]
    ConfigSchema,
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  celld-operator completions bash > ~/.local/share/bash-completion/completions/celld-operator"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the version of this program, and of the API and the plugin contract that it serves
    #[command(after_help = "Example:\n  celld-operator version -o json")]
    Version(version::Flags),
    #[command(hide = true)]
    OidcToken(ClusterFlags),
    #[command(hide = true)]
    CompilePlugin { memory_limit: u64 },
}
