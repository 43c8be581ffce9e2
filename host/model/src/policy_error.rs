//! The error for a plugin call that produced no usable answer.

use celld_api::fleet::PolicyState;
use celld_sandbox::CallError;

use crate::violation::Violation;

/// Why a plugin's answer cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    /// The plugin is not loaded.
    #[error("{reason}")]
    Unavailable {
        /// The plugin's name in the configuration.
        plugin: String,
        /// A sentence that says why the plugin is not loaded.
        reason: String,
    },
    /// The call returned no answer.
    #[error(transparent)]
    Failed(#[from] CallError),
    /// The guard refused the answer.
    #[error("the guard refused plugin {plugin} under {violation}")]
    Refused {
        /// The plugin's name in the configuration.
        plugin: String,
        /// The rule that the answer breaks, and where.
        violation: Violation,
    },
}

impl PolicyError {
    /// Returns the name of the plugin that is at fault.
    pub fn plugin(&self) -> &str {
        match self {
            Self::Unavailable { plugin, .. }
            | Self::Refused { plugin, .. }
            | Self::Failed(CallError { plugin, .. }) => plugin,
        }
    }

    /// Returns the state that `status.policies` shows for this error.
    pub fn state(&self) -> PolicyState {
        match self {
            Self::Unavailable { .. } => PolicyState::Unavailable,
            Self::Failed(_) => PolicyState::Failed,
            Self::Refused { .. } => PolicyState::Refused,
        }
    }
}
