//! The types of a fleet's conditions, and the reasons in its status and its Events.

use super::ConditionStatus;
use crate::reason::reasons;

reasons! {
    /// Names a condition of a fleet or a preview.
    pub enum ConditionType {
        Ready = "Ready",
        InfrastructureReady = "InfrastructureReady",
        Progressing = "Progressing",
        Blocked = "Blocked",
        Recreating = "Recreating",
        MaintenancePaused = "MaintenancePaused",
        Deleting = "Deleting",
        OperationSizeWarning = "OperationSizeWarning",
        PolicyReady = "PolicyReady",
        RoutingReady = "RoutingReady",
        ApplicationConverged = "ApplicationConverged",
        DisksExpanded = "DisksExpanded",
        Ttl = "TTL",
        CanSleep = "CanSleep",
    }
}

reasons! {
    /// Lists the reasons that a fleet's conditions `Ready`, `InfrastructureReady`, `Progressing`, `Blocked`,
    /// `MaintenancePaused` and `Deleting` share.
    pub enum FleetReason {
        Provisioned = "Provisioned",
        Provisioning = "Provisioning",
        Sleeping = "Sleeping",
        Stopped = "Stopped",
        LifecycleProgress = "LifecycleProgress",
        CapacityUncertain = "CapacityUncertain",
        SchedulingBlocked = "SchedulingBlocked",
        MemberUnschedulable = "MemberUnschedulable",
        DisksAtRisk = "DisksAtRisk",
        MaintenancePaused = "MaintenancePaused",
        InvalidConfiguration = "InvalidConfiguration",
        PolicyBlocked = "PolicyBlocked",
        RolloutHalted = "RolloutHalted",
        IsolationUnverified = "IsolationUnverified",
        NamespaceAccessDenied = "NamespaceAccessDenied",
        ServiceAccountMissing = "ServiceAccountMissing",
        StorageClassMissing = "StorageClassMissing",
        InvalidStorageClass = "InvalidStorageClass",
        StorageScopeConflict = "StorageScopeConflict",
        StorageIdentityConflict = "StorageIdentityConflict",
        InfrastructureBlocked = "InfrastructureBlocked",
        LifecycleBlocked = "LifecycleBlocked",
        UnsupportedTransition = "UnsupportedTransition",
        DeletionBlocked = "DeletionBlocked",
        SeedInitializing = "SeedInitializing",
        SeedReservationBlocked = "SeedReservationBlocked",
        SeedCancellationBlocked = "SeedCancellationBlocked",
    }
}

reasons! {
    /// Lists the reasons of the condition `RoutingReady`.
    pub enum RouteReason {
        Disabled = "Disabled",
        RouteAccepted = "RouteAccepted",
        AddressAssigned = "AddressAssigned",
        AwaitingAcceptance = "AwaitingAcceptance",
        AwaitingAddress = "AwaitingAddress",
        RouteRejected = "RouteRejected",
        RemovingRoute = "RemovingRoute",
        GatewayAPIUnavailable = "GatewayAPIUnavailable",
        ServiceConflict = "ServiceConflict",
        IsolationUnverified = "IsolationUnverified",
        InvalidConfiguration = "InvalidConfiguration",
        SeedInitializing = "SeedInitializing",
        RoutingError = "RoutingError",
    }
}

reasons! {
    /// Lists the reasons of the condition `PolicyReady`.
    pub enum PolicyReason {
        PoliciesActive = "PoliciesActive",
        PluginWithoutEffect = "PluginWithoutEffect",
        PluginUnavailable = "PluginUnavailable",
        PluginFailed = "PluginFailed",
        GuardRefused = "GuardRefused",
        GuardWarning = "GuardWarning",
    }
}

reasons! {
    /// Lists the reasons of the condition `DisksExpanded`.
    pub enum ExpansionReason {
        Expanded = "Expanded",
        Expanding = "Expanding",
        ExpansionUnsupported = "ExpansionUnsupported",
        ExpansionFailed = "ExpansionFailed",
    }
}

reasons! {
    /// Holds the one reason of the condition `OperationSizeWarning`.
    pub enum OperationSizeReason {
        BoundedOperation = "BoundedOperation",
    }
}

reasons! {
    /// Lists the reasons of the condition `ApplicationConverged`.
    pub enum ApplicationReason {
        Converged = "Converged",
        Converging = "Converging",
        MixedVersions = "MixedVersions",
        IncompleteCoverage = "IncompleteCoverage",
        MembershipChanged = "MembershipChanged",
        MembershipUnavailable = "MembershipUnavailable",
        WorkloadUnavailable = "WorkloadUnavailable",
        FleetDeleting = "FleetDeleting",
        InvalidConfiguration = "InvalidConfiguration",
    }
}

reasons! {
    /// Lists the reasons of a member in `status.application.nodes`.
    pub enum ApplicationNodeReason {
        Converged = "Converged",
        CellsTransitioning = "CellsTransitioning",
        StaleOrIncomplete = "StaleOrIncomplete",
        Unavailable = "Unavailable",
        Unsupported = "Unsupported",
    }
}

reasons! {
    /// Lists the reasons in `status.capacity` that the operator sets itself. Every other reason there is a plugin's.
    pub enum CapacityReason {
        ExternalOwner = "ExternalOwner",
        ManualOverride = "ManualOverride",
        PolicyBlocked = "PolicyBlocked",
    }
}

reasons! {
    /// Lists the reasons why a fleet waits, is skipped or has stalled in a rollout.
    pub enum RolloutReason {
        NoSlot = "NoSlot",
        EarlierWave = "EarlierWave",
        Paused = "Paused",
        Halted = "Halted",
        FleetPaused = "FleetPaused",
        FleetBlocked = "FleetBlocked",
        FleetNotReady = "FleetNotReady",
        ChangeRefused = "ChangeRefused",
        PluginNotCalled = "PluginNotCalled",
        ProgressDeadlineExceeded = "ProgressDeadlineExceeded",
        PluginFailed = "PluginFailed",
        NotSeen = "NotSeen",
    }
}

reasons! {
    /// Lists the reasons of Events about a fleet or the configuration. An Event about a change of `Blocked` has a
    /// [`FleetReason`] instead, an Event about a failing plugin has a [`PolicyReason`], and an Event about the size of
    /// the disks has an [`ExpansionReason`].
    pub enum EventReason {
        RolloutStarted = "RolloutStarted",
        RolloutFinished = "RolloutFinished",
        RolloutStalled = "RolloutStalled",
        RolloutRecovering = "RolloutRecovering",
        Scaled = "Scaled",
        MemberForceDeleted = "MemberForceDeleted",
        MemberDiskLost = "MemberDiskLost",
        MemberReplaced = "MemberReplaced",
        DiskReplacementScheduled = "DiskReplacementScheduled",
        DisksKept = "DisksKept",
        FleetOrphaned = "FleetOrphaned",
        OperationSuperseded = "OperationSuperseded",
        ConfigurationLoaded = "ConfigurationLoaded",
        ConfigurationRejected = "ConfigurationRejected",
        ConfigurationUnsaved = "ConfigurationUnsaved",
        ConfigurationWarning = "ConfigurationWarning",
        ServedByAnotherRelease = "ServedByAnotherRelease",
        PluginUnavailable = "PluginUnavailable",
    }
}

impl FleetReason {
    /// Returns true if the condition `InfrastructureReady` is True with this reason.
    pub fn is_infrastructure_ready(self) -> bool {
        self.is_progressing()
            || matches!(
                self,
                Self::Provisioned
                    | Self::Sleeping
                    | Self::Stopped
                    | Self::CapacityUncertain
                    | Self::SchedulingBlocked
                    | Self::MemberUnschedulable
            )
    }

    /// Returns true if the condition `Progressing` is True with this reason.
    pub fn is_progressing(self) -> bool {
        matches!(self, Self::Provisioning | Self::LifecycleProgress)
    }

    /// Returns true if the condition `Blocked` is True with this reason.
    pub fn is_blocked(self) -> bool {
        !self.is_infrastructure_ready() || self == Self::MemberUnschedulable
    }

    /// Returns true if the cause can end without a watch event, as a foreign object, a refused write or a plugin's
    /// timeout can.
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
}

impl RouteReason {
    /// Returns the status that the condition `RoutingReady` has with this reason.
    pub fn status(self) -> ConditionStatus {
        match self {
            Self::Disabled | Self::RouteAccepted | Self::AddressAssigned => ConditionStatus::True,
            Self::AwaitingAcceptance | Self::AwaitingAddress => ConditionStatus::Unknown,
            _ => ConditionStatus::False,
        }
    }

    /// Returns true if the cause can end without a watch event.
    pub fn needs_polling(self) -> bool {
        matches!(self, Self::ServiceConflict | Self::RoutingError)
    }
}
