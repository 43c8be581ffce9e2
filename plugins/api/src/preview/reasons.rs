//! The reasons in a preview's status and its Events.

use crate::reason::reasons;

reasons! {
    /// Lists the reasons of a preview's condition `Ready`. The condition may also repeat the reason of the preview's
    /// fleet.
    pub enum PreviewReason {
        InfrastructureReady = "InfrastructureReady",
        Sleeping = "Sleeping",
        FleetCreated = "FleetCreated",
        AwaitingFleet = "AwaitingFleet",
        PolicyBlocked = "PolicyBlocked",
        InvalidConfiguration = "InvalidConfiguration",
        InvalidSeed = "InvalidSeed",
        PoolMissing = "PoolMissing",
        PoolUnavailable = "PoolUnavailable",
        PoolIdentityChanged = "PoolIdentityChanged",
        PreviewsDisabled = "PreviewsDisabled",
        StoragePoolConflict = "StoragePoolConflict",
        OwnershipConflict = "OwnershipConflict",
        QuotaExceeded = "QuotaExceeded",
        FleetCreationRejected = "FleetCreationRejected",
        FleetMissing = "FleetMissing",
        FleetDrift = "FleetDrift",
        FleetDeleting = "FleetDeleting",
        SeedBlocked = "SeedBlocked",
        SeedPending = "SeedPending",
        SeedInitializing = "SeedInitializing",
        SeedFailed = "SeedFailed",
        SeedCanceling = "SeedCanceling",
        SeedCancellationBlocked = "SeedCancellationBlocked",
        FleetUpdateRejected = "FleetUpdateRejected",
        LifetimeExceeded = "LifetimeExceeded",
    }
}

reasons! {
    /// Lists the reasons of a preview's condition `TTL`.
    pub enum TtlReason {
        Active = "Active",
        Capped = "Capped",
        AwaitingSeed = "AwaitingSeed",
        Expired = "Expired",
    }
}

reasons! {
    /// Lists the reasons of Events about a preview.
    pub enum PreviewEventReason {
        Expired = "Expired",
        ExpiredDeleted = "ExpiredDeleted",
        ExpiryExtended = "ExpiryExtended",
        TtlCapped = "TTLCapped",
        Sleeping = "Sleeping",
        Woken = "Woken",
        NoRouter = "NoRouter",
        UnknownEnvironment = "UnknownEnvironment",
        WakeTimeout = "WakeTimeout",
    }
}
