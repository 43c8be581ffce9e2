//! What the API server answered to an action.

use std::{collections::BTreeMap, sync::Arc};

use celld_api::{CelldFleet, CelldStorageReservation, fleet::Part};

use crate::{
    comparison::DryRun,
    facts::{Child, ClaimFacts, PodFacts},
};

/// The answer to one [`Action`](crate::Action).
#[derive(Clone, Debug)]
pub enum Response {
    /// The request succeeded, and returned nothing that a plan reads.
    Done,
    /// The API server refused with this message, and asking again would not help.
    Refused(String),
    /// The request failed in a way that ends the reconcile.
    Failed,
    /// The fleet as it is now stored.
    Fleet(Arc<CelldFleet>),
    /// The reservation as it is now stored.
    Reservation(Arc<CelldStorageReservation>),
    /// One of the fleet's objects as it is now stored.
    Child(Box<Child>),
    /// One of the fleet's objects as it would be stored.
    DryRun(Box<DryRun>),
    /// The Pod as it is now stored.
    Pod(Box<PodFacts>),
    /// The fleet's objects, as read from the API server.
    Live(Box<LiveObjects>),
    /// True if the fleet's namespace is being deleted.
    NamespaceTerminating(bool),
    /// The other fleets whose storage overlaps the fleet's.
    BucketUsers(Vec<Arc<CelldFleet>>),
    /// The message of the Pod's latest Event, if that Event says that the data volume cannot attach or mount.
    VolumeFailure(Option<String>),
    /// The message of the object's latest Warning, unless that failure is over.
    Warning(Option<String>),
    /// The claim as it is now stored.
    Claim(Box<ClaimFacts>),
}

/// The objects of a fleet, read from the API server and not from the caches.
#[derive(Clone, Debug)]
pub struct LiveObjects {
    /// The objects that have the names of the fleet's objects, whatever their labels.
    pub children: BTreeMap<Part, Arc<Child>>,
    /// The Pods with the fleet's label.
    pub pods: Vec<Arc<PodFacts>>,
    /// The claims with the fleet's label, and any other that has the name of a member's.
    pub claims: Vec<Arc<ClaimFacts>>,
    /// The reservations are read only for a preview's fleet, whose pool may be newer than the caches.
    pub reservations: Option<Reservations>,
}

/// The reservations that apply to one fleet.
#[derive(Clone, Debug)]
pub struct Reservations {
    /// The reservation that has the name of the fleet's own.
    pub own: Option<Arc<CelldStorageReservation>>,
    /// The reservation of the pool, if this is a preview's fleet.
    pub pool: Option<Arc<CelldStorageReservation>>,
}
