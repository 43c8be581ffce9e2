//! The one reason that the reconcile of a fleet ends with.

use celld_api::fleet::FleetReason;

/// The reason and the message that a fleet's conditions give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The reason, for programs.
    pub reason: FleetReason,
    /// The message, for people.
    pub message: String,
    /// Whether the fleet only waits for one of its objects to finish being deleted, so as to create it again.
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
