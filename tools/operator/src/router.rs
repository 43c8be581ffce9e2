//! `celld-operator router`.

use std::net::SocketAddr;

use crate::flags::object_name;
use celld_catalog::config::Span;
use celld_compat::go_flags;
use celld_router::Settings;
use clap::Args;

use crate::{
    kubeconfig::ClusterFlags,
    logging,
    process::{runtime, shutdown_signal},
};

#[derive(Args)]
pub struct Flags {
    /// The namespace of the previews
    #[arg(short, long, value_name = "NAME", value_parser = object_name)]
    namespace: String,
    /// The namespaces of the pools' routing sources, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = object_name)]
    source_namespaces: Vec<String>,
    /// Where routes lead to
    #[arg(long, value_name = "ADDRESS", default_value = ":8080", value_parser = address)]
    edge_bind_address: SocketAddr,
    /// Where callers in the cluster may name a preview by header
    #[arg(long, value_name = "ADDRESS", default_value = ":8090", value_parser = address)]
    internal_bind_address: SocketAddr,
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = ":9090", value_parser = address)]
    metrics_bind_address: SocketAddr,
    /// How long a request waits for its preview before it gets a 504
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    wake_timeout: Span,
    /// How many requests wait at once before the next gets a 503
    #[arg(long, value_name = "COUNT", default_value = "1000", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_held_requests: u32,
    /// The least level that is logged; RUST_LOG overrides it
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["error", "warn", "info", "debug"])]
    log_level: String,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    logging::for_operator(&flags.log_level);
    crate::process::raise_open_file_limit();
    let settings = Settings {
        client_config: ClusterFlags::default().config()?,
        namespace: flags.namespace,
        source_namespaces: flags.source_namespaces,
        edge: flags.edge_bind_address,
        internal: flags.internal_bind_address,
        metrics: flags.metrics_bind_address,
        wake_timeout: flags.wake_timeout.0,
        max_held: flags.max_held_requests.try_into()?,
    };
    runtime()?.block_on(async { Ok(Box::pin(celld_router::run(settings, shutdown_signal()?)).await?) })
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    go_flags::listener(text).ok().and_then(|listener| listener.0).ok_or("write :port or host:port")
}
