//! The reasons in a preview's status and its Events.

use crate::reason::reasons;

reasons! {
    /// These are the reasons of a preview's condition `Ready`, with the preview's phase for each. The condition may
    /// also repeat a reason of the preview's fleet or route. The `celld preview` client gives up in the phase
    /// `Blocked`.
    pub enum PreviewReason {
        /// The member and the route are ready. The application, DNS and TLS are not checked. The phase is `Ready`.
        InfrastructureReady = "InfrastructureReady",
        /// The preview is idle, and has no member. The phase is `Sleeping`.
        Sleeping = "Sleeping",
        /// The preview's fleet has no status yet. The phase is `Pending`.
        FleetCreated = "FleetCreated",
        /// The status of the preview's fleet is out of date, or a failed request is being repeated. The phase is
        /// `Pending`.
        AwaitingFleet = "AwaitingFleet",
        /// A plugin is not loaded or has failed. The phase is `Pending`.
        PolicyBlocked = "PolicyBlocked",
        /// Validation found errors in the preview, or in the fleet that it would get. The phase is `Blocked`.
        InvalidConfiguration = "InvalidConfiguration",
        /// Validation found errors under `spec.seed`. The phase is `Blocked`.
        InvalidSeed = "InvalidSeed",
        /// The parent fleet does not exist. The phase is `Blocked`.
        PoolMissing = "PoolMissing",
        /// The parent fleet is being deleted. The phase is `Blocked`.
        PoolUnavailable = "PoolUnavailable",
        /// The parent fleet was replaced by another fleet of the same name. The phase is `Blocked`.
        PoolIdentityChanged = "PoolIdentityChanged",
        /// The parent fleet has no `spec.previews`. The phase is `Blocked`.
        PreviewsDisabled = "PreviewsDisabled",
        /// The pool's bucket cannot be reserved for the pool. The phase is `Blocked`.
        StoragePoolConflict = "StoragePoolConflict",
        /// Another fleet has the name that the preview's fleet needs. The phase is `Blocked`.
        OwnershipConflict = "OwnershipConflict",
        /// The preview waits for room under the namespace's preview policy. The phase is `Blocked`.
        QuotaExceeded = "QuotaExceeded",
        /// The API server refused the preview's fleet, and the operator tries again every ten seconds. The phase is
        /// `Blocked`.
        FleetCreationRejected = "FleetCreationRejected",
        /// The preview's fleet was deleted, so create another preview. The phase is `Blocked`.
        FleetMissing = "FleetMissing",
        /// Someone has edited the preview's fleet, at the fields in the message. The phase is `Blocked`.
        FleetDrift = "FleetDrift",
        /// The preview's fleet is being deleted. The phase is `Deleting`.
        FleetDeleting = "FleetDeleting",
        /// The seed's source is not one of the pool's sources, is gone, is not valid, or does not hold its reservation.
        /// The phase is `Blocked`, or `Pending` while the source has no status yet.
        SeedBlocked = "SeedBlocked",
        /// The seed has not been imported yet. The phase is `Initializing`.
        SeedPending = "SeedPending",
        /// The executor's result cannot be used, for example because its manifest lacks a cell. The phase is `Blocked`.
        SeedInitializing = "SeedInitializing",
        /// The seed failed or was canceled, so create another preview. The phase is `Blocked`.
        SeedFailed = "SeedFailed",
        /// The executor has been asked to stop, and has not stopped yet. The phase is `Deleting`.
        SeedCanceling = "SeedCanceling",
        /// The cancellation cannot be written, or the seed's reservation is gone. The phase is `Deleting`.
        SeedCancellationBlocked = "SeedCancellationBlocked",
        /// The API server refused the pool's new routing or egress. The preview keeps serving, and the phase is
        /// `Blocked`.
        FleetUpdateRejected = "FleetUpdateRejected",
        /// The preview has expired, and its fleet is gone. The phase is `Expired`.
        LifetimeExceeded = "LifetimeExceeded",
    }
}

reasons! {
    /// These are the reasons of a preview's condition `TTL`.
    pub enum TtlReason {
        /// The preview expires as `ttlSeconds` says.
        Active = "Active",
        /// The preview expires earlier, because `ttlSeconds` is over the policy's `maxTTL`.
        Capped = "Capped",
        /// A change of the lifetime takes effect once the seed has ended.
        AwaitingSeed = "AwaitingSeed",
        /// The preview has expired.
        Expired = "Expired",
    }
}

reasons! {
    /// These are the reasons of Events about a preview. Each is an `events.k8s.io/v1` Event whose `reportingController`
    /// is `celld.eric.dev/operator` or `celld.eric.dev/router`. The router records at most one Event of a reason for
    /// each object and minute.
    pub enum PreviewEventReason {
        /// The preview has expired. The Event's action is `Expire`.
        Expired = "Expired",
        /// The preview is deleted, because `expiredGracePeriod` is over. The action is `Delete`.
        ExpiredDeleted = "ExpiredDeleted",
        /// The preview now expires later. The action is `ExtendTTL`.
        ExpiryExtended = "ExpiryExtended",
        /// The policy's `maxTTL` shortens the preview's lifetime. This is a Warning with the action `CapTTL`.
        TtlCapped = "TTLCapped",
        /// The preview has gone to sleep. The action is `Sleep`.
        Sleeping = "Sleeping",
        /// The preview has woken up. The action is `Wake`.
        Woken = "Woken",
        /// The preview's `sleepAfterIdle` has no effect, because the namespace has no router. This is a Warning.
        NoRouter = "NoRouter",
        /// A request named a preview that does not exist. The router records this Warning on the parent fleet, with the
        /// action `Route`.
        UnknownEnvironment = "UnknownEnvironment",
        /// A request waited for the router's whole timeout. The router records this Warning, with the action `Wake`.
        WakeTimeout = "WakeTimeout",
    }
}
