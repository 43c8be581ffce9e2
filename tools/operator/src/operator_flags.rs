//! The flags of the operator itself.

use std::{path::PathBuf, time::Duration};

use crate::flags::object_name;
use anyhow::Context;
use celld_api::Quantity;
use celld_catalog::config::{Size, Span};
use celld_compat::go_flags::{self, IgnoredFlags, Listener, Switch};
use celld_sandbox::Bytes;
use clap::{Args, ValueEnum};

use crate::flags::{IdentityFlags, NamespaceFilterFlag};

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
    /// Watch each kind once for the whole cluster; the operator then needs its rights in all namespaces
    #[arg(long, switch = ())]
    pub all_namespaces: bool,
    /// How long a member must be down before its disk may be replaced; at least 1m
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = replacement_delay)]
    pub member_replacement_delay: Duration,
    /// A file with the plugins and their bindings, read again when it changes; with no configuration, the built-ins
    /// serve every fleet
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A ConfigMap in the operator's namespace with the same document under config.yaml or its only key, watched for
    /// edits
    #[arg(long, value_name = "NAME", conflicts_with = "config", value_parser = object_name)]
    pub config_map: Option<String>,
    /// The container's memory limit, from which the memory budget of plugins is derived [default: none]
    #[arg(long, value_name = "SIZE", env = "CELLD_OPERATOR_MEMORY_LIMIT", hide_env_values = true, value_parser = memory_limit)]
    pub memory_limit: Option<Bytes>,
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
    /// The Secret with its certificate, which must exist [default: the webhook's name]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub webhook_secret: Option<String>,
    /// The least level that is logged; RUST_LOG overrides it
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["error", "warn", "info", "debug"])]
    pub log_level: String,
    #[command(flatten)]
    _ignored: IgnoredFlags,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CertificateSource {
    SelfManaged,
    CertManager,
    Secret,
}

fn replacement_delay(text: &str) -> anyhow::Result<Duration> {
    let Span(delay) = text.parse()?;
    if delay < Duration::from_mins(1) {
        anyhow::bail!("an ordinary restart could take that long; use at least 1m");
    }
    Ok(delay)
}

fn memory_limit(text: &str) -> anyhow::Result<Bytes> {
    let bytes = text.parse::<Quantity>().ok().and_then(|amount| usize::try_from(amount.units()).ok());
    // `512m` is a valid quantity too, but it is less than one byte.
    bytes.map(Bytes).filter(|bytes| *bytes >= Bytes::mib(1)).context("write it like 512Mi")
}
