//! The one reason that the reconcile of a fleet ends with.

use celld_api::fleet::FleetReason;

/// The reason and the message that a fleet's conditions report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The machine-readable reason.
    pub reason: FleetReason,
    /// The human-readable message.
    pub message: String,
    /// True if the fleet is only waiting for one of its objects to be deleted, so that the object can be created again.
    pub is_recreating: bool,
}

impl Outcome {
    /// Makes an outcome with this reason and message.
    pub fn new(reason: FleetReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), is_recreating: false }
    }

    /// Keeps this reason, and adds the other outcome's message to this one's.
    #[must_use]
    pub fn followed_by(mut self, other: Option<Self>) -> Self {
        if let Some(other) = other {
            self.message = format!("{}. {}", self.message, other.message);
        }
        self
    }
}
