//! Starts the operator, and stops it on a signal.

use std::path::Path;

use celld_catalog::{
    Catalog,
    config::{Config, Prometheus},
};
use celld_controller::Settings;
use celld_decide::Options;
use celld_sandbox::{EngineLimits, Role};
use tokio::signal::unix::{SignalKind, signal};

use crate::{arguments::OperatorFlags, logging};

pub fn run(flags: OperatorFlags) -> anyhow::Result<()> {
    let OperatorFlags {
        identity, config, network_policy_enforced, automatic_scale_in, member_replacement_delay, ..
    } = flags;
    let options = Options {
        network_policy_enforced,
        automatic_scale_in,
        replacement_delay: member_replacement_delay,
        ..identity.options()?
    };
    logging::for_operator();
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");
    let (catalog, prometheus) = load(config.as_deref())?;
    let settings = Settings {
        options,
        catalog,
        prometheus,
        health_address: flags.health_probe_bind_address.0,
        metrics_address: flags.metrics_bind_address.0,
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(EngineLimits::THREAD_STACK.0)
        .build()?;
    let result = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        tokio::select! {
            result = celld_controller::run(settings) => result?,
            _ = terminate.recv() => tracing::info!("stopping"),
            _ = interrupt.recv() => tracing::info!("stopping"),
        }
        Ok(())
    });
    // A pass can be cut off anywhere, so there is no need to wait for a plugin that is still running.
    runtime.shutdown_background();
    result
}

/// A broken configuration does not stop the operator: people can then still pause, scale and delete their fleets.
fn load(file: Option<&Path>) -> anyhow::Result<(Catalog, Option<Prometheus>)> {
    let config = match file.map(Config::read).transpose() {
        Ok(config) => config.unwrap_or_default(),
        Err(error) => {
            tracing::error!("every role holds until the operator starts with a sound configuration: {error}");
            return Ok((Catalog::unavailable(&error), None));
        }
    };
    for key in config.idle_keys() {
        tracing::warn!("this version does not act on the configuration key {key}");
    }
    let prometheus = config.prometheus.clone();
    let catalog =
        Catalog::load(config, &[Role::Render, Role::Capacity, Role::Healing, Role::Validation], crate::compiler()?)?;
    for policy in catalog.policies() {
        match &policy.loaded {
            Ok(loaded) => {
                tracing::info!(plugin = policy.name, roles = ?loaded.plugin.roles(), digest = %loaded.digest, "loaded");
            }
            Err(reason) => tracing::error!(plugin = policy.name, "{reason}"),
        }
    }
    Ok((catalog, prometheus))
}
