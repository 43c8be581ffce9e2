//! A configured plugin, loaded or not.

use std::{collections::BTreeMap, sync::Arc};

use celld_guard::Grant;
use celld_sandbox::Plugin;

use crate::{BUILTIN, ComponentDigest, Meter, config::Query};

/// A component under a name, with its settings.
pub struct Policy {
    /// Its name in the configuration.
    pub name: String,
    /// Its settings, as JSON.
    pub settings: String,
    /// The fields that it is trusted with, beyond those that any render plugin may change.
    pub allow: Vec<Grant>,
    /// The queries whose values it is given as a capacity plugin.
    pub signals: BTreeMap<String, Query>,
    /// The plugin's code, or why it is not loaded.
    pub loaded: Result<Loaded, LoadFailure>,
    /// Tells this policy from any other version of it, loaded or not. That of a built-in outlasts an upgrade.
    pub identity: String,
    /// What it has cost.
    pub meter: Arc<Meter>,
}

/// Code that is verified, compiled and content with its settings.
pub struct Loaded {
    /// What to call.
    pub plugin: Plugin,
    /// The digest of the component.
    pub digest: ComponentDigest,
}

/// Why a plugin is not loaded. Each variant has a whole sentence that names the plugin and is safe to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadFailure {
    /// The component cannot be fetched, verified, compiled or run.
    #[error("{0}")]
    Component(String),
    /// The component works, and refuses its settings.
    #[error("{0}")]
    Settings(String),
    /// No configuration is in force, or the command did not load plugins of this role.
    #[error("{0}")]
    NotRequested(String),
}

impl Policy {
    /// Whether this is the built-in of its role, with no settings.
    pub fn is_builtin(&self) -> bool {
        self.name == BUILTIN
    }

    pub(crate) fn plain(name: &str, loaded: Result<Loaded, LoadFailure>) -> Self {
        Self {
            name: name.to_owned(),
            settings: "{}".to_owned(),
            allow: Vec::new(),
            signals: BTreeMap::new(),
            loaded,
            identity: name.to_owned(),
            meter: Arc::default(),
        }
    }
}
