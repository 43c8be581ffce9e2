//! Why a plugin's answer cannot be used.

use celld_api::fleet::PolicyState;
use celld_sandbox::CallError;

use crate::violation::Violation;

/// Why a plugin's answer cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    /// The plugin is not loaded.
    #[error("{reason}")]
    Unavailable {
        /// The plugin.
        plugin: String,
        /// A sentence on why.
        reason: String,
    },
    /// The call gave no answer.
    #[error(transparent)]
    Failed(#[from] CallError),
    /// The guard refused the answer.
    #[error("the guard refused plugin {plugin} under {violation}")]
    Refused {
        /// The plugin.
        plugin: String,
        /// The rule and the field.
        violation: Violation,
    },
}

impl PolicyError {
    /// The plugin that is at fault.
    pub fn plugin(&self) -> &str {
        match self {
            Self::Unavailable { plugin, .. }
            | Self::Refused { plugin, .. }
            | Self::Failed(CallError { plugin, .. }) => plugin,
        }
    }

    /// How `status.policies` shows it.
    pub fn state(&self) -> PolicyState {
        match self {
            Self::Unavailable { .. } => PolicyState::Unavailable,
            Self::Failed(_) => PolicyState::Failed,
            Self::Refused { .. } => PolicyState::Refused,
        }
    }
}
