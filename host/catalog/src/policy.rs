//! A configured plugin, whether or not it has loaded.

use std::{collections::BTreeMap, sync::Arc};

use celld_guard::Grant;
use celld_sandbox::Plugin;

use crate::{BUILTIN, CallStats, ComponentDigest, config::Query};

/// A `Policy` is a configured plugin: a component under a name, with its settings.
pub struct Policy {
    /// The plugin's name in the configuration.
    pub name: String,
    /// The plugin's settings as JSON.
    pub settings: String,
    /// The fields that the plugin may change in addition to the fields that any render plugin may change.
    pub allow: Vec<Grant>,
    /// The queries whose values are passed to the plugin in the capacity role.
    pub signals: BTreeMap<String, Query>,
    /// The plugin's code, or why it is not loaded.
    pub loaded: Result<Loaded, LoadFailure>,
    /// Distinguishes this version of the policy from any other, whether or not it is loaded. The identity of a built-in
    /// stays the same across operator upgrades.
    pub identity: String,
    /// The running totals of the plugin's calls.
    pub call_stats: Arc<CallStats>,
}

/// A plugin that is verified and compiled, and that has accepted its settings.
pub struct Loaded {
    /// The plugin in its sandbox, ready to be called.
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
    /// The component runs, but refuses its settings.
    #[error("{0}")]
    Settings(String),
    /// No configuration is active, or the command did not load plugins of this role.
    #[error("{0}")]
    NotAttempted(String),
}

impl Policy {
    /// Returns true if this is the built-in of its role, and not a built-in that is configured under another name.
    pub fn is_builtin(&self) -> bool {
        self.name == BUILTIN
    }

    pub(crate) fn without_settings(name: &str, loaded: Result<Loaded, LoadFailure>) -> Self {
        Self {
            name: name.to_owned(),
            settings: "{}".to_owned(),
            allow: Vec::new(),
            signals: BTreeMap::new(),
            loaded,
            identity: name.to_owned(),
            call_stats: Arc::default(),
        }
    }
}
