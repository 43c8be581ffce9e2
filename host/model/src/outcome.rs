//! The one reason that a pass ends with.

/// A reason in a fleet's conditions. Programs match on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Provisioned,
    Provisioning,
    Sleeping,
    LifecycleProgress,
    CapacityUncertain,
    SchedulingBlocked,
    MemberUnschedulable,
    DisksAtRisk,
    MaintenancePaused,
    InvalidConfiguration,
    PolicyBlocked,
    RolloutHalted,
    IsolationUnverified,
    NamespaceAccessDenied,
    ServiceAccountMissing,
    StorageClassMissing,
    InvalidStorageClass,
    StorageScopeConflict,
    StorageIdentityConflict,
    InfrastructureBlocked,
    LifecycleBlocked,
    UnsupportedTransition,
    DeletionBlocked,
    SeedInitializing,
    SeedReservationBlocked,
    SeedCancellationBlocked,
}

impl Reason {
    pub fn is_infrastructure_ready(self) -> bool {
        self.is_progressing()
            || matches!(
                self,
                Self::Provisioned
                    | Self::Sleeping
                    | Self::CapacityUncertain
                    | Self::SchedulingBlocked
                    | Self::MemberUnschedulable
            )
    }

    pub fn is_progressing(self) -> bool {
        matches!(self, Self::Provisioning | Self::LifecycleProgress)
    }

    pub fn is_blocked(self) -> bool {
        !self.is_infrastructure_ready() || self == Self::MemberUnschedulable
    }

    /// Whether the cause can go away unseen by any watch: a foreign object, a refused write, a plugin's timeout.
    pub fn needs_polling(self) -> bool {
        matches!(
            self,
            Self::SchedulingBlocked
                | Self::PolicyBlocked
                | Self::NamespaceAccessDenied
                | Self::StorageIdentityConflict
                | Self::InfrastructureBlocked
                | Self::LifecycleBlocked
                | Self::DeletionBlocked
                | Self::SeedReservationBlocked
                | Self::SeedCancellationBlocked
        )
    }

    pub fn because(self, message: impl Into<String>) -> Outcome {
        Outcome { reason: self, message: message.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub reason: Reason,
    pub message: String,
}

impl Outcome {
    /// This reason, with the other's message added to this one's.
    pub fn followed_by(self, other: Option<Self>) -> Self {
        match other {
            Some(other) => self.reason.because(format!("{}. {}", self.message, other.message)),
            None => self,
        }
    }
}

/// The type of the condition that reports on the route.
pub const ROUTING_READY: &str = "RoutingReady";
