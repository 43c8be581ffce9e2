//! The command line.

use std::{path::PathBuf, time::Duration};

use anyhow::ensure;
use celld_catalog::config::{Size, Span};
use celld_controller::NamespaceFilter;
use celld_decide::Options;
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::{
    decisions, fleet,
    go_flags::{self, Listener, Switch},
    offline::flags::{RenderFlags, SimulateFlags, ValidateFlags},
    plugin::PluginCommand,
    rollout, router,
};

const DEFAULT_SERVICE_ACCOUNT: &str = "celld-operator";

/// Runs fleets of celld on Kubernetes. With no command, it runs the operator against the cluster that KUBECONFIG,
/// its Pod's ServiceAccount or ~/.kube/config leads to.
#[derive(Parser)]
#[command(name = "celld-operator", args_conflicts_with_subcommands = true, args_override_self = true)]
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
    /// Show the fleets and previews of a namespace, or all about one fleet
    Status(fleet::status::Flags),
    /// Tell why the operator did what it did to a fleet, and why it does no more
    Explain(decisions::explain::Flags),
    /// Put recorded inputs to the plugins again, and list how the answers differ
    #[command(after_help = "Exit code: 0 every answer is the same, 1 one differs, 2 could not run.")]
    Replay(decisions::replay::Flags),
    /// Gather the evidence on a fleet into a folder, before anything is replaced
    Report(fleet::evidence::Flags),
    /// Give a restored fleet the reservation and the disks of the one that it was restored from
    #[command(after_help = "Exit code: 0 done or nothing stands against it, 1 something does, 2 could not run.")]
    Rebind(fleet::rebind::Flags),
    /// Check manifests as the API server and the validation plugins would
    #[command(after_help = "Exit code: 0 valid (warnings allowed), 1 invalid, 2 could not run.")]
    Validate(ValidateFlags),
    /// Print the objects that the operator would create for the fleets in manifests
    #[command(after_help = "Exit code: 0 rendered, 1 invalid or refused by the guard, 2 could not run.")]
    Render(RenderFlags),
    /// Run a fleet's capacity policy against a load trace, on virtual time
    #[command(after_help = "Exit code: 0 simulated, 1 the fleet or the trace is invalid, 2 could not run.")]
    Simulate(SimulateFlags),
    /// Show what a new configuration, or taking over from the Go operator, would do; change nothing
    #[command(after_help = "Exit code: 0 nothing stands against it, 1 something does, 2 could not run.")]
    Plan(rollout::plan::Flags),
    /// Follow a change of policy across the fleets
    #[command(subcommand)]
    Rollout(rollout::RolloutCommand),
    /// Write, test and ship a policy of your own
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Route the requests for one namespace's previews, and wake those that sleep
    Router(router::Flags),
    /// Print the refusals of previews as JSON, in English and in model-written Arabic
    Messages,
    /// Print the JSON Schema of the configuration, for editors
    ConfigSchema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    CompilePlugin { memory_limit: u64 },
}

#[derive(Args)]
#[allow(clippy::struct_excessive_bools)]
pub struct OperatorFlags {
    #[command(flatten)]
    pub identity: IdentityFlags,
    #[command(flatten)]
    pub namespace_filter: NamespaceFilterFlag,
    /// Attest that the cluster's CNI enforces NetworkPolicy; no fleet is provisioned without it
    #[arg(long, switch = ())]
    pub network_policy_enforced: bool,
    /// Let fleets in Automatic mode remove members, and not only recommend it
    #[arg(long, switch = ())]
    pub automatic_scale_in: bool,
    /// Watch each kind once for the whole cluster; this needs the grants in all namespaces
    #[arg(long, switch = ())]
    pub all_namespaces: bool,
    /// How long a member must be down before its disk may be replaced; at least 1m
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = replacement_delay)]
    pub member_replacement_delay: Duration,
    /// A file with the plugins and their bindings, read again when it changes; with no configuration, the built-ins
    /// serve every fleet
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A ConfigMap in the operator's namespace with the same document, watched for edits
    #[arg(long, value_name = "NAME", conflicts_with = "config", value_parser = object_name)]
    pub config_map: Option<String>,
    /// Where to keep fetched plugins [default: celld-operator-plugins in the temporary folder]
    #[arg(long, value_name = "FOLDER")]
    pub plugin_cache: Option<PathBuf>,
    /// The most that the plugin cache holds
    #[arg(long, value_name = "SIZE", default_value = "256Mi")]
    pub plugin_cache_size: Size,
    /// The most that the buffer of decision records holds
    #[arg(long, value_name = "SIZE", default_value = "8Mi")]
    pub records_buffer: Size,
    /// Also append decision records to this file; they hold env values
    #[arg(long, value_name = "FILE")]
    pub records_file: Option<PathBuf>,
    /// The size at which that file becomes FILE.1
    #[arg(long, value_name = "SIZE", default_value = "64Mi")]
    pub records_file_size: Size,
    /// Also log every decision record; they hold env values
    #[arg(long, switch = ())]
    pub records_log: bool,
    /// Where to serve /metrics, such as :8084; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0", value_parser = go_flags::listener)]
    pub metrics_bind_address: Listener,
    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = ":8082", value_parser = go_flags::listener)]
    pub health_probe_bind_address: Listener,
    /// Where to serve the admission webhooks, such as :9443; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0", value_parser = go_flags::listener)]
    pub webhook_bind_address: Listener,
    /// Who makes the webhook's certificate
    #[arg(long, value_name = "MODE", default_value = "self-managed")]
    pub webhook_cert_mode: CertificateSource,
    /// The webhook's Service and its two configurations
    #[arg(long, value_name = "NAME", default_value = "celld-operator-webhook", value_parser = object_name)]
    pub webhook_name: String,
    /// The Secret with its certificate [default: the webhook's name]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub webhook_secret: Option<String>,
    /// The least level that is logged; RUST_LOG overrides it
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["error", "warn", "info", "debug"])]
    pub log_level: String,
    /// Accepted and ignored
    #[arg(long, value_name = "IMAGE")]
    pub launcher_image: Option<String>,
}

#[derive(Args)]
pub struct OperatorNamespaceFlag {
    /// The namespace that the operator runs in, which holds its ConfigMaps and which fleets let in to port 8081
    #[arg(long, value_name = "NAME", default_value = "celld-system")]
    pub operator_namespace: String,
}

#[derive(Args)]
pub struct NamespaceFilterFlag {
    /// The only namespaces that the install serves, separated by commas, where several divide a cluster [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = object_name)]
    only_namespaces: Vec<String>,
}

impl NamespaceFilterFlag {
    pub fn namespace_filter(&self) -> NamespaceFilter {
        NamespaceFilter::of(&self.only_namespaces)
    }
}

/// The flags that shape rendered objects.
#[derive(Args)]
pub struct IdentityFlags {
    #[command(flatten)]
    pub operator: OperatorNamespaceFlag,
    /// The operator's ServiceAccount
    #[arg(long, value_name = "NAME", default_value = DEFAULT_SERVICE_ACCOUNT)]
    operator_service_account: String,
    /// The namespaces that have a preview router, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = object_name)]
    router_namespaces: Vec<String>,
    /// For test clusters: use a MinIO in the cluster, and ReadWriteOnce claims
    #[arg(long, switch = ())]
    local_test: bool,
    /// Keep ReadWriteOncePod claims under --local-test
    #[arg(long, switch = ())]
    local_rwop: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CertificateSource {
    SelfManaged,
    CertManager,
    Secret,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ObjectFormat {
    Yaml,
    Json,
}

impl IdentityFlags {
    /// The options of an operator with these flags, and defaults for the rest.
    pub fn options(&self) -> anyhow::Result<Options> {
        ensure!(
            self.local_test || !self.local_rwop,
            "--local-rwop applies only to a test cluster; add --local-test, or remove it"
        );
        let namespace = &self.operator.operator_namespace;
        let is_label = (1..=63).contains(&namespace.len())
            && namespace.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        ensure!(is_label, "--operator-namespace is {namespace:?}; name the namespace that the operator runs in");
        let account = Some(self.operator_service_account.as_str()).filter(|name| !name.is_empty());
        Ok(Options {
            namespace: namespace.clone(),
            service_account: account.unwrap_or(DEFAULT_SERVICE_ACCOUNT).to_owned(),
            local_test: self.local_test,
            local_rwop: self.local_rwop,
            router_namespaces: self.router_namespaces.clone(),
            ..Options::default()
        })
    }
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    let name = Some(text).filter(|name| celld_catalog::config::is_object_name(name));
    name.map(str::to_owned).ok_or("use lower-case letters, digits, dashes and dots")
}

fn replacement_delay(text: &str) -> Result<Duration, String> {
    let Span(delay) = text.parse()?;
    if delay < Duration::from_mins(1) {
        Err("an ordinary restart could take that long; use at least 1m".to_owned())
    } else {
        Ok(delay)
    }
}
