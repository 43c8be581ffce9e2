//! Starts the operator, and stops it on a signal.

use std::time::Duration;

use celld_allocator::release_free_memory_promptly;
use celld_catalog::source::Cache;
use celld_controller::{CertificateMode, ConfigSource, MonotonicClock, RecordSettings, Settings, WebhookSettings};
use celld_model::Options;
use celld_sandbox::ProcessMemory;

use crate::{
    kubeconfig::ClusterFlags,
    logging,
    operator_flags::{CertificateSource, OperatorFlags},
    process::{compiler, raise_open_file_limit, runtime, shutdown_signal},
};

/// After a node is lost, Kubernetes waits six minutes before it forces a volume to detach. Attaching the volume to
/// another node takes some more time.
const FORCED_DETACH: Duration = Duration::from_mins(7);

pub fn run(flags: OperatorFlags, monotonic_clock: MonotonicClock) -> anyhow::Result<()> {
    let options = Options {
        network_policy_enforced: flags.network_policy_enforced,
        automatic_scale_in: flags.automatic_scale_in,
        replacement_delay: flags.member_replacement_delay,
        ..flags.identity.options()?
    };
    logging::for_operator(&flags.log_level);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");
    raise_open_file_limit();
    release_free_memory_promptly();
    let plugin_memory = flags.memory_limit.map_or_else(ProcessMemory::unlimited, ProcessMemory::within);
    if let Some(budget) = plugin_memory.budget() {
        tracing::info!("the memory limit leaves {budget} for plugins");
    }
    if options.replacement_delay < FORCED_DETACH {
        tracing::warn!(
            "--member-replacement-delay is shorter than Kubernetes' forced detach of a volume from a lost node, which takes \
            six minutes, so it can delete a healthy disk; use 7m or more"
        );
    }
    let config_source = flags.config.map(ConfigSource::File).or(flags.config_map.map(ConfigSource::ConfigMap));
    let folder = flags.plugin_cache.unwrap_or_else(|| std::env::temp_dir().join("celld-operator-plugins"));
    let webhook = flags.webhook_bind_address.0.map(|address| WebhookSettings {
        address,
        mode: match flags.webhook_cert_mode {
            CertificateSource::SelfManaged => CertificateMode::SelfManaged,
            CertificateSource::CertManager => CertificateMode::CertManager,
            CertificateSource::Secret => CertificateMode::Secret,
        },
        secret: flags.webhook_secret.unwrap_or_else(|| flags.webhook_name.clone()),
        name: flags.webhook_name,
    });
    let settings = Settings {
        client_config: ClusterFlags::default().config()?,
        webhook,
        all_namespaces: flags.all_namespaces,
        namespace_filter: flags.namespace_filter.namespace_filter(),
        options,
        monotonic_clock,
        start_extension: celld_previews::start,
        configuration: config_source.unwrap_or(ConfigSource::BuiltIns),
        compiler: compiler()?,
        plugin_memory,
        cache: Cache { folder: Some(folder), size: flags.plugin_cache_size.0 },
        records: RecordSettings {
            buffer: flags.records_buffer.0.0,
            file: flags.records_file.map(|file| (file, flags.records_file_size.0.0)),
            are_logged: flags.records_log,
        },
        health_address: flags.health_probe_bind_address.0,
        metrics_address: flags.metrics_bind_address.0,
    };
    let runtime = runtime()?;
    let result = runtime.block_on(async { Ok(celld_controller::run(settings, shutdown_signal()?).await?) });
    // A reconcile can safely stop at any point, so there is no need to wait for a plugin that is still running.
    runtime.shutdown_background();
    result
}
