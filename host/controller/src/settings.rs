//! Everything that the operator is started with.

use std::net::SocketAddr;

use celld_catalog::source::Cache;
use celld_model::Options;
use celld_sandbox::Compiler;

use crate::{
    clock::MonotonicClock, config::ConfigSource, extension::StartExtension, namespace_filter::NamespaceFilter,
    records::RecordSettings, webhook::WebhookSettings,
};

/// Everything that the operator is started with.
pub struct Settings {
    /// The flags that decisions depend on.
    pub options: Options,
    /// Times the waits before a delete.
    pub monotonic_clock: MonotonicClock,
    /// Names the plugins.
    pub configuration: ConfigSource,
    /// Whether the operator has its grants in every namespace, so that one watch of each kind serves all.
    pub all_namespaces: bool,
    /// The namespaces whose fleets and previews it serves.
    pub namespace_filter: NamespaceFilter,
    /// Compiles the plugins.
    pub compiler: Compiler,
    /// Keeps them on disk.
    pub cache: Cache,
    /// How the records of plugin calls are kept.
    pub records: RecordSettings,
    /// Where to serve `/healthz` and `/readyz`.
    pub health_address: Option<SocketAddr>,
    /// Where to serve `/metrics`.
    pub metrics_address: Option<SocketAddr>,
    /// The webhook, if it is served.
    pub webhook: Option<WebhookSettings>,
    /// Starts the controller of previews.
    pub start_extension: StartExtension,
}
