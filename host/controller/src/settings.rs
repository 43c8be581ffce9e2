//! Defines the operator's startup settings.

use std::net::SocketAddr;

use celld_catalog::source::Cache;
use celld_model::Options;
use celld_sandbox::{Compiler, ProcessMemory};

use crate::{
    clock::MonotonicClock, config::ConfigSource, extension::StartExtension, namespace_filter::NamespaceFilter,
    records::RecordSettings, webhook::WebhookSettings,
};

/// The caller builds these settings once, and they do not change while the operator runs.
pub struct Settings {
    /// The address of the API server, and the credentials for it.
    pub client_config: kube::Config,
    /// The flags that decisions depend on.
    pub options: Options,
    /// Times the waits before a delete.
    pub monotonic_clock: MonotonicClock,
    /// Where to read the configuration, which names the plugins.
    pub configuration: ConfigSource,
    /// True if the operator has its grants in every namespace, so that one watch of each kind serves all.
    pub all_namespaces: bool,
    /// Selects the namespaces whose fleets and previews the operator serves.
    pub namespace_filter: NamespaceFilter,
    /// Compiles the plugins.
    pub compiler: Compiler,
    /// The memory that all plugins share, shadows included.
    pub plugin_memory: ProcessMemory,
    /// Keeps the downloaded plugins on disk.
    pub cache: Cache,
    /// How the records of plugin calls are kept.
    pub records: RecordSettings,
    /// If this is set, the operator serves `/healthz` and `/readyz` on this address.
    pub health_address: Option<SocketAddr>,
    /// If this is set, the operator serves `/metrics` on this address.
    pub metrics_address: Option<SocketAddr>,
    /// If this is set, the operator serves the admission webhooks.
    pub webhook: Option<WebhookSettings>,
    /// Starts the preview controller.
    pub start_extension: StartExtension,
}
