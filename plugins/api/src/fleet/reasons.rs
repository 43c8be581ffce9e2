//! The types of a fleet's conditions, and the reasons in its status and its Events.

use super::ConditionStatus;
use crate::reason::reasons;

reasons! {
    /// These are the conditions of fleets and previews. Unless it says otherwise, each description tells when the
    /// condition is True.
    pub enum ConditionType {
        /// Every member of the workload is Ready, even if the fleet is paused or blocked. For a preview, its fleet and
        /// its route are ready.
        Ready = "Ready",
        /// The fleet is not blocked, or is blocked only with the reason `MemberUnschedulable`.
        InfrastructureReady = "InfrastructureReady",
        /// Members are starting, stopping or restarting.
        Progressing = "Progressing",
        /// The fleet takes no change until its fault is fixed. Members that already run keep serving, and are still
        /// healed unless the fleet is paused or its disks are at risk.
        Blocked = "Blocked",
        /// One of the fleet's objects is being deleted, and the operator will create it again. The condition is absent
        /// otherwise.
        Recreating = "Recreating",
        /// The fleet has `maintenance.paused`.
        MaintenancePaused = "MaintenancePaused",
        /// The fleet is being deleted.
        Deleting = "Deleting",
        /// The annotation `current-operation` of the fleet's reservation is over 90 KiB.
        OperationSizeWarning = "OperationSizeWarning",
        /// Every plugin of the fleet is loaded, and none has failed.
        PolicyReady = "PolicyReady",
        /// The route's controller has accepted the route, or the fleet wants no route.
        RoutingReady = "RoutingReady",
        /// Every member and every cell runs the same version of the application.
        ApplicationConverged = "ApplicationConverged",
        /// Every disk has grown to `storage.sizeGiB`. The condition is absent if no disk ever had to grow.
        DisksExpanded = "DisksExpanded",
        /// The preview has not expired.
        Ttl = "TTL",
        /// The condition is never True. It is present and False if the preview's `sleepAfterIdle` has no effect.
        CanSleep = "CanSleep",
    }
}

reasons! {
    /// A fleet's conditions `Ready`, `InfrastructureReady`, `Progressing`, `Blocked`, `MaintenancePaused` and
    /// `Deleting` share one of these reasons. Each change of the reason is an Event. A change of the message alone is
    /// written at most once a minute.
    pub enum FleetReason {
        /// Every member is Ready, and nothing is pending.
        Provisioned = "Provisioned",
        /// Members are starting, restarting or down, or a scaling step is waiting. The message has the cause.
        Provisioning = "Provisioning",
        /// The fleet belongs to an idle preview, and has no member until the next request.
        Sleeping = "Sleeping",
        /// The fleet has `maintenance.stopped`, and no member runs.
        Stopped = "Stopped",
        /// A deletion or a full stop is under way, or a member has just been repaired.
        LifecycleProgress = "LifecycleProgress",
        /// A member is not removed, because the other members might not carry its load.
        CapacityUncertain = "CapacityUncertain",
        /// The operator cannot lift the scheduling gate of a Pod of an Ordered fleet.
        SchedulingBlocked = "SchedulingBlocked",
        /// The fleet is blocked, because a member has found no node for the whole replacement delay. The member keeps
        /// its disk.
        MemberUnschedulable = "MemberUnschedulable",
        /// The fleet is blocked, because several claims are being deleted, no usable claim is left, or a claim is being
        /// deleted under `hold-disks`. The operator removes no Pod.
        DisksAtRisk = "DisksAtRisk",
        /// The fleet is blocked, because it has `maintenance.paused`. A rolling restart that has begun still finishes,
        /// and a deleted NetworkPolicy or reservation is still restored.
        MaintenancePaused = "MaintenancePaused",
        /// The fleet is blocked, because validation found errors in its spec. The message lists the errors.
        InvalidConfiguration = "InvalidConfiguration",
        /// The fleet is blocked, because a render or validation plugin is not loaded, has failed, or was refused by the
        /// guard.
        PolicyBlocked = "PolicyBlocked",
        /// The fleet is blocked, because its edit would also apply a configuration whose rollout has halted.
        RolloutHalted = "RolloutHalted",
        /// The fleet is blocked, because the operator runs without `--network-policy-enforced`.
        IsolationUnverified = "IsolationUnverified",
        /// The fleet is blocked, because the operator has no Role in its namespace. The fleet recovers about ten
        /// seconds after the Role is there.
        NamespaceAccessDenied = "NamespaceAccessDenied",
        /// The fleet is blocked, because its ServiceAccount does not exist.
        ServiceAccountMissing = "ServiceAccountMissing",
        /// The fleet is blocked, because its StorageClass does not exist.
        StorageClassMissing = "StorageClassMissing",
        /// The fleet is blocked, because its StorageClass needs a CSI provisioner and `WaitForFirstConsumer`.
        InvalidStorageClass = "InvalidStorageClass",
        /// The fleet is blocked, because another fleet has reserved its bucket or prefix, or because sharing the bucket
        /// needs consent.
        StorageScopeConflict = "StorageScopeConflict",
        /// The fleet is blocked, because a claim that is not the fleet's has a member's name.
        StorageIdentityConflict = "StorageIdentityConflict",
        /// The fleet is blocked, because one of its objects belongs to someone else or cannot be repaired, because
        /// Istio is missing, or because the API server refused a write.
        InfrastructureBlocked = "InfrastructureBlocked",
        /// The fleet is blocked, because its workload belongs to someone else or is being deleted, or because a full
        /// stop cannot finish.
        LifecycleBlocked = "LifecycleBlocked",
        /// The fleet is blocked, because it has no `runtimeImage`.
        UnsupportedTransition = "UnsupportedTransition",
        /// The deletion is blocked, because the fleet is protected, its disks are at risk, its workload belongs to
        /// someone else, or the API server refused a delete.
        DeletionBlocked = "DeletionBlocked",
        /// The fleet is blocked, because its seed has not been imported yet, or cannot be used.
        SeedInitializing = "SeedInitializing",
        /// The fleet is blocked, because the reservation of its seed is gone, belongs to another fleet, or cannot be
        /// written.
        SeedReservationBlocked = "SeedReservationBlocked",
        /// The deletion is blocked, because the fleet's seed cannot be shown to have ended. The message says whether to
        /// wait for the executor, or to act.
        SeedCancellationBlocked = "SeedCancellationBlocked",
    }
}

reasons! {
    /// These are the reasons of the condition `RoutingReady`, which says nothing about DNS or certificates. A fleet
    /// that never had a route does not have the condition.
    pub enum RouteReason {
        /// The fleet wants no route, and none is left.
        Disabled = "Disabled",
        /// The Gateway has accepted the current HTTPRoute.
        RouteAccepted = "RouteAccepted",
        /// The Ingress has an IP address or a host name.
        AddressAssigned = "AddressAssigned",
        /// The Gateway has not yet accepted or refused the current HTTPRoute.
        AwaitingAcceptance = "AwaitingAcceptance",
        /// The Ingress has no address. Some ingress controllers never publish one.
        AwaitingAddress = "AwaitingAddress",
        /// The Gateway has refused the HTTPRoute. The message quotes the Gateway.
        RouteRejected = "RouteRejected",
        /// An old route, or its NetworkPolicy, is still being deleted.
        RemovingRoute = "RemovingRoute",
        /// The cluster does not serve HTTPRoutes of `gateway.networking.k8s.io/v1`.
        GatewayAPIUnavailable = "GatewayAPIUnavailable",
        /// The fleet's Service belongs to someone else, or was edited by hand.
        ServiceConflict = "ServiceConflict",
        /// The operator runs without `--network-policy-enforced`.
        IsolationUnverified = "IsolationUnverified",
        /// Validation found errors in the fleet's spec.
        InvalidConfiguration = "InvalidConfiguration",
        /// The route waits until the fleet's seed has been imported.
        SeedInitializing = "SeedInitializing",
        /// The route cannot be written for another reason, which the message gives. An existing route stays as it is.
        RoutingError = "RoutingError",
    }
}

reasons! {
    /// These are the reasons of the condition `PolicyReady`. A failure is also an Event.
    pub enum PolicyReason {
        /// Every plugin is loaded, and none has failed.
        PoliciesActive = "PoliciesActive",
        /// A plugin is bound to the fleet but cannot affect it. The condition is still True.
        PluginWithoutEffect = "PluginWithoutEffect",
        /// A plugin or the configuration does not load, and there is no earlier version to use.
        PluginUnavailable = "PluginUnavailable",
        /// A plugin has trapped, exceeded a limit, or returned an error.
        PluginFailed = "PluginFailed",
        /// The guard has refused a plugin's answer.
        GuardRefused = "GuardRefused",
        /// The guard accepts a value only because the fleet already runs with it. The condition is still True.
        GuardWarning = "GuardWarning",
    }
}

reasons! {
    /// These are the reasons of the condition `DisksExpanded`. Each change of the reason is an Event.
    pub enum ExpansionReason {
        /// Every disk has the size that the spec asks for.
        Expanded = "Expanded",
        /// The disks are growing. The file system of a removed member grows when that member next starts.
        Expanding = "Expanding",
        /// The StorageClass lacks `allowVolumeExpansion: true`. If you set that field, the operator continues.
        ExpansionUnsupported = "ExpansionUnsupported",
        /// The API server refused the new size, for example because of a quota, or the storage driver failed.
        ExpansionFailed = "ExpansionFailed",
    }
}

reasons! {
    /// The condition `OperationSizeWarning` has only one reason.
    pub enum OperationSizeReason {
        /// The message gives the size of the stored capacity history, and its limit.
        BoundedOperation = "BoundedOperation",
    }
}

reasons! {
    /// These are the reasons of the condition `ApplicationConverged`.
    pub enum ApplicationReason {
        /// Every member and every cell runs the same version, which may not be the newest upload.
        Converged = "Converged",
        /// The members run the same version, but some cells still run an older one.
        Converging = "Converging",
        /// The members run different versions.
        MixedVersions = "MixedVersions",
        /// A member did not report its version, or the fleet does not have the expected number of Pods.
        IncompleteCoverage = "IncompleteCoverage",
        /// The Pods or the workload have changed since the members were asked.
        MembershipChanged = "MembershipChanged",
        /// The fleet has over 100 Pods, or a Pod that the workload does not control.
        MembershipUnavailable = "MembershipUnavailable",
        /// The fleet has no workload.
        WorkloadUnavailable = "WorkloadUnavailable",
        /// The fleet is being deleted.
        FleetDeleting = "FleetDeleting",
        /// The fleet's spec is not valid.
        InvalidConfiguration = "InvalidConfiguration",
    }
}

reasons! {
    /// Each member in `status.application.nodes` has one of these reasons.
    pub enum ApplicationNodeReason {
        /// Every cell of the member runs the member's version.
        Converged = "Converged",
        /// Some cells of the member still run an older version.
        CellsTransitioning = "CellsTransitioning",
        /// The member's answer is incomplete, or over 90 seconds old.
        StaleOrIncomplete = "StaleOrIncomplete",
        /// The member did not answer.
        Unavailable = "Unavailable",
        /// The member's build of celld does not report its application.
        Unsupported = "Unsupported",
    }
}

reasons! {
    /// The operator sets these reasons in `status.capacity` itself. Every other reason there comes from the capacity
    /// plugin.
    pub enum CapacityReason {
        /// The mode is `External`, so the count follows `spec.replicas`.
        ExternalOwner = "ExternalOwner",
        /// The fleet is moving to a new `spec.replicas`.
        ManualOverride = "ManualOverride",
        /// The capacity plugin gave no usable answer, so the count stays the same.
        PolicyBlocked = "PolicyBlocked",
    }
}

reasons! {
    /// These reasons say why a fleet is waiting, is skipped or has stalled in a rollout.
    pub enum RolloutReason {
        /// The fleet waits, because `rollout.maxConcurrent` other fleets are changing.
        NoSlot = "NoSlot",
        /// The fleet waits for an earlier wave.
        EarlierWave = "EarlierWave",
        /// The fleet waits, because the configuration has `rollout.paused`.
        Paused = "Paused",
        /// The fleet waits, because another fleet has stalled.
        Halted = "Halted",
        /// The fleet is skipped, because it is paused.
        FleetPaused = "FleetPaused",
        /// The fleet is skipped, because it is blocked.
        FleetBlocked = "FleetBlocked",
        /// The fleet is skipped, because not every member is Ready.
        FleetNotReady = "FleetNotReady",
        /// The fleet is skipped, because the change itself blocks the fleet.
        ChangeRefused = "ChangeRefused",
        /// The fleet waits for the first call of its new capacity plugin.
        PluginNotCalled = "PluginNotCalled",
        /// The fleet has stalled, because no member has become Ready for `rollout.progressDeadline`.
        ProgressDeadlineExceeded = "ProgressDeadlineExceeded",
        /// The fleet has stalled, because its new capacity or healing plugin has failed for `rollout.progressDeadline`.
        PluginFailed = "PluginFailed",
        /// The operator has not yet reconciled the fleet under the latest configuration. Only `rollout status` shows
        /// this reason.
        NotSeen = "NotSeen",
    }
}

reasons! {
    /// These are the reasons of further Events about a fleet or the configuration. Events about the configuration are
    /// in the operator's namespace.
    pub enum EventReason {
        /// The fleet has begun a change of the configuration.
        RolloutStarted = "RolloutStarted",
        /// Every member is Ready after the change.
        RolloutFinished = "RolloutFinished",
        /// The fleet has stalled, and halts the rollout.
        RolloutStalled = "RolloutStalled",
        /// The fleet had stalled, and has begun another change.
        RolloutRecovering = "RolloutRecovering",
        /// The number of members has changed. The message has the cause.
        Scaled = "Scaled",
        /// The operator has force-deleted a Pod whose node does not answer.
        MemberForceDeleted = "MemberForceDeleted",
        /// A member gets an empty disk, because its claim is `Lost`.
        MemberDiskLost = "MemberDiskLost",
        /// The operator has replaced a disk that still existed.
        MemberReplaced = "MemberReplaced",
        /// A member's disk will be replaced at the time in the message, unless the member recovers.
        DiskReplacementScheduled = "DiskReplacementScheduled",
        /// The fleet was deleted, and the claims in the message stay.
        DisksKept = "DisksKept",
        /// The fleet was deleted with `--cascade=orphan`, so its members keep running.
        FleetOrphaned = "FleetOrphaned",
        /// The operator has dropped the record of an operation that an old release of the Go operator left unfinished.
        OperationSuperseded = "OperationSuperseded",
        /// A new configuration is active.
        ConfigurationLoaded = "ConfigurationLoaded",
        /// A new configuration is invalid, or one of its plugins does not load.
        ConfigurationRejected = "ConfigurationRejected",
        /// The configuration is active, but could not be saved for the next start of the operator.
        ConfigurationUnsaved = "ConfigurationUnsaved",
        /// The configuration is active, but has a value that has no effect.
        ConfigurationWarning = "ConfigurationWarning",
        /// This release of the operator leaves the fleet alone, because another release serves it.
        ServedByAnotherRelease = "ServedByAnotherRelease",
        /// A plugin of the active configuration does not load.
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
