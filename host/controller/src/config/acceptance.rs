//! Decides whether a loaded configuration becomes active. The first row that matches applies.
//!
//! | The configuration | An earlier one was accepted | Result |
//! |---|---|---|
//! | Cannot be read, or is not valid | Yes | Rejected, and the last accepted one stays active |
//! | Cannot be read, or is not valid | No | Rejected, and no plugin is loaded |
//! | Has a plugin that fails to load, unless that plugin failed before and is unchanged | Yes | Rejected |
//! | Cannot be saved, and would replace a different configuration that is saved | Yes | Rejected |
//! | Cannot be saved otherwise | Yes or no | Active, with a warning |
//! | Anything else | Yes or no | Active |
//!
//! So an accepted configuration can have a plugin that failed to load: either no earlier configuration was accepted, or
//! the plugin failed in that one too. The failure then affects only the fleets that are bound to the plugin.

use std::sync::Arc;

use celld_catalog::{
    Catalog, LoadFailure, Saved,
    config::{ConfigError, ConfigText},
};
use celld_sandbox::LoadError;

use crate::cluster;

/// A configuration and its plugins, some of which may have failed to load.
#[derive(Clone)]
pub struct LoadedConfig {
    pub text: ConfigText,
    pub catalog: Arc<Catalog>,
}

impl LoadedConfig {
    pub fn has_all_plugins(&self) -> bool {
        self.catalog.failures().next().is_none()
    }
}

/// The result of applying the table above to the configuration from the source.
pub enum Acceptance {
    /// The configuration is active. `is_newly_saved` is false if the ConfigMap had it already, or if this process is a
    /// standby.
    Accepted {
        config: LoadedConfig,
        is_newly_saved: bool,
    },
    /// The configuration is active, but could not be saved, so it may not survive a restart.
    AcceptedUnsaved {
        config: LoadedConfig,
        error: SaveError,
    },
    Rejected(Rejection),
}

/// Why a configuration is not activated.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    /// The sandbox cannot be started with the configuration's limits.
    #[error(transparent)]
    Sandbox(#[from] LoadError),
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join(". "))]
    PluginsFailed(Vec<LoadFailure>),
    #[error(transparent)]
    SaveFailed(SaveError),
}

#[derive(Debug, thiserror::Error)]
#[error("it cannot be saved in the ConfigMap {name}; check that, and the operator's Role in its namespace: {0}", name = Saved::CONFIG_MAP)]
pub struct SaveError(pub cluster::Error);

impl Acceptance {
    pub fn has_failed_to_save(&self) -> bool {
        matches!(self, Self::AcceptedUnsaved { .. } | Self::Rejected(Rejection::SaveFailed(_)))
    }
}

/// Rejects a configuration in which a plugin has newly failed to load.
pub fn check_plugins(new: &LoadedConfig, last_accepted: Option<&LoadedConfig>) -> Result<(), Rejection> {
    let Some(last_accepted) = last_accepted else { return Ok(()) };
    let new_failures: Vec<_> = new.catalog.failures_new_since(&last_accepted.catalog).cloned().collect();
    if new_failures.is_empty() { Ok(()) } else { Err(Rejection::PluginsFailed(new_failures)) }
}

/// Returns true if a failure to save `new` must reject it. If fleets moved to an unsaved configuration and the operator
/// then crashed, the operator would come back with the saved configuration, and restart those fleets again.
pub fn must_be_saved(new: Option<&Saved>, saved: Option<&Saved>, last_accepted: Option<&LoadedConfig>) -> bool {
    match (saved, last_accepted) {
        (Some(saved), Some(_)) => new.map(Saved::fingerprint) != Some(saved.fingerprint()),
        _ => false,
    }
}
