//! Decides whether a loaded configuration is put in force. The first row that matches applies.
//!
//! | The configuration | Result |
//! |---|---|
//! | Cannot be read, or is not valid | Rejected |
//! | Has a plugin that fails to load, unless that plugin failed in the last good configuration too and is unchanged | Rejected |
//! | Cannot be saved, and would replace a different configuration that is saved | Rejected |
//! | Cannot be saved otherwise | In force, with a warning |
//! | Anything else | In force |
//!
//! After a rejection the last good configuration stays in force. If there is none, the second and third rows do not
//! apply, and a plugin that fails to load affects only the fleets that are bound to it.

use std::sync::Arc;

use celld_catalog::{
    Catalog, LoadFailure, Saved,
    config::{ConfigError, ConfigText},
};
use celld_sandbox::LoadError;

use crate::cluster;

/// Holds a configuration and its plugins, some of which may have failed to load.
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

/// Says whether the configuration from the source was put in force.
pub enum Acceptance {
    /// The configuration is in force. `is_newly_saved` is false if the ConfigMap had it already, or if this process is
    /// a standby.
    Accepted {
        config: LoadedConfig,
        is_newly_saved: bool,
    },
    /// The configuration is in force, but could not be saved, so it may not survive a restart.
    Unsaved {
        config: LoadedConfig,
        error: SaveError,
    },
    Rejected(Rejection),
}

/// Says why a configuration is not put in force.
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
    Unsaved(SaveError),
}

#[derive(Debug, thiserror::Error)]
#[error("it cannot be saved in the ConfigMap {name}; check that, and the operator's Role in its namespace: {0}", name = Saved::CONFIG_MAP)]
pub struct SaveError(pub cluster::Error);

impl Acceptance {
    pub fn has_failed_to_save(&self) -> bool {
        matches!(self, Self::Unsaved { .. } | Self::Rejected(Rejection::Unsaved(_)))
    }
}

/// Rejects a configuration in which a plugin has newly failed to load.
pub fn check_plugins(new: &LoadedConfig, last_good: Option<&LoadedConfig>) -> Result<(), Rejection> {
    let Some(last_good) = last_good else { return Ok(()) };
    let new_failures: Vec<_> = new.catalog.failures_new_since(&last_good.catalog).cloned().collect();
    if new_failures.is_empty() { Ok(()) } else { Err(Rejection::PluginsFailed(new_failures)) }
}

/// Returns true if a failure to save `new` must reject it. If fleets moved to an unsaved configuration and the operator
/// then crashed, the operator would come back with the saved configuration, and restart those fleets again.
pub fn must_be_saved(new: Option<&Saved>, saved: Option<&Saved>, last_good: Option<&LoadedConfig>) -> bool {
    match (saved, last_good) {
        (Some(saved), Some(_)) => new.map(Saved::fingerprint) != Some(saved.fingerprint()),
        _ => false,
    }
}
