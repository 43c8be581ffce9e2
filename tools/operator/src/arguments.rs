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
    #[command(after_help = "Examples:\n  celld-operator status -A\n  celld-operator status shop -n fleets\n\n\
        JSON: fleets, previews and configurationRejected. Each fleet has namespace, name, waitingFor and status. For\n\
        one fleet, those keys are at the top level, beside members. One preview is under the key preview.")]
    Status(fleet::status::Flags),
    /// Upload a bundled Worker to a fleet's bucket, and wait until every member runs it
    #[command(after_help = "Example:\n  celld-operator deploy chat ./dist -n fleets\n\n\
        Exit code: 0 deployed, 1 the upload failed or the members did not take it, 2 could not run.")]
    Deploy(job::deploy::Flags),
    /// Test a fleet's store and its credentials, from inside the cluster
    #[command(after_help = "Example:\n  celld-operator check chat -n fleets\n\n\
        Exit code: 0 the store passed, 1 it did not, 2 could not run.")]
    Check(job::check::Flags),
    /// Show the operator's decisions about a fleet, and what the fleet is waiting for
    #[command(after_help = "Example:\n  celld-operator explain shop -n fleets --last 5")]
    Explain(decisions::explain::Flags),
    /// Give recorded inputs to the plugins again, and list how the answers differ
    #[command(after_help = "Example:\n  celld-operator replay shop.jsonl --config policies.yaml\n\n\
        Exit code: 0 every answer is the same, 1 one differs, 2 could not run.\n\n\
        JSON: the counts identical and skipped, and the list different. Each entry has line, time, namespace, name,\n\
        role, recorded, redacted, plugins, isSamePlugin and differences (field, before, after).")]
    Replay(decisions::replay::Flags),
    /// Save a fleet's objects, Events and logs in a folder
    #[command(after_help = "Example:\n  celld-operator report shop -n fleets")]
    Report(fleet::evidence::Flags),
    /// Give a fleet that was restored or created again the reservation and the disks of the earlier one
    #[command(
        after_help = "Examples:\n  celld-operator rebind shop -n fleets\n  celld-operator rebind shop -n fleets --confirm\n\n\
        Exit code: 0 done or can be done, 1 it is not safe and nothing was changed, 2 could not run."
    )]
    Rebind(fleet::rebind::Flags),
    /// Delete storage reservations that nothing uses any more; the data stays in the bucket
    #[command(after_help = "Example:\n  celld-operator release --expired-previews --confirm\n\n\
        Exit code: 0 released or can be released, 1 a reservation must stay, 2 could not run.")]
    Release(fleet::release::Flags),
    /// Check manifests as the API server and the validation plugins would
    #[command(
        after_help = "Examples:\n  celld-operator validate -f fleet.yaml\n  kubectl kustomize overlays/prod | celld-operator validate -f -\n\n\
        Exit code: 0 valid (warnings allowed), 1 invalid, 2 could not run.\n\n\
        JSON: valid, the counts objects, errors and warnings, and the list findings. Each finding has file, line,\n\
        kind, namespace, name, severity, field, message, remedy, key, params and plugin. With --defaults, each entry\n\
        of defaults has namespace, name, field, value and source (crd or render)."
    )]
    Validate(ValidateFlags),
    /// Print the objects that the operator would create for the fleets in manifests
    #[command(after_help = "Example:\n  celld-operator render -f fleet.yaml --config policies.yaml\n\n\
        Exit code: 0 rendered, 1 invalid or refused by the guard, 2 could not run.")]
    Render(RenderFlags),
    /// Run a fleet's capacity policy against its load in Prometheus or in a file, on virtual time
    #[command(
        after_help = "Example:\n  celld-operator simulate -f fleet.yaml --prometheus http://localhost:9090 --since 7d\n\n\
        Exit code: 0 simulated, 1 the fleet or the trace is invalid, 2 could not run.\n\n\
        JSON: plugin, seconds, replicaHours, peakReplicas, overloadedSeconds, actions (seconds, from, to, reason,\n\
        message) and steps (seconds, reason, replicas, recommended, cpuMillicores, overloaded). With --compare, the\n\
        second run is under compare."
    )]
    Simulate(SimulateFlags),
    /// Show what a new configuration, or taking over from the Go operator, would do; change nothing
    #[command(after_help = "Example:\n  celld-operator plan --config policies.yaml --deny-restarts\n\n\
        Exit code: 0 no fleet has a problem, 1 one has or --deny-restarts forbids a restart, 2 could not run.\n\n\
        JSON: ok, paused, restarts (namespace/name, in the order of the waves), notLoaded, unused (field, message)\n\
        and fleets. Each fleet has namespace, name, wave, changesObjects, restarts, restartsLater, skipped, diff\n\
        (field, before, after), swaps (role, from, to), and the lists takeover, blocked, invalid, refused, failed,\n\
        warnings and notes.")]
    Plan(rollout::plan::Flags),
    /// Follow a change of policy across the fleets
    #[command(subcommand)]
    #[command(after_help = "Example:\n  celld-operator rollout status --watch")]
    Rollout(rollout::RolloutCommand),
    /// List the included plugins, or write, test and ship one of your own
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
