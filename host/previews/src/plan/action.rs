//! Defines the requests that the plan of a preview can ask for.

use std::{collections::BTreeMap, sync::Arc};

use celld_api::{
    CelldFleet, CelldPreview, CelldStorageReservation, preview::PreviewStatus, reservation::ReservationStatus,
};
use celld_events::Event;
use celld_model::Fingerprint;
use jiff::Timestamp;

/// Describes one request to the API server. Every write but a creation is conditional on the observed version. The
/// child is the preview's fleet.
#[derive(Clone, Debug)]
pub enum Action {
    /// Reads the whole state from the API server, and calls the plugins again.
    ReadLive,
    /// Checks whether the router runs, and whether the child's route leads to it.
    CheckRouter,
    /// Replaces the preview's finalizers.
    SetFinalizers(Vec<String>),
    /// Sets or removes annotations of the preview.
    Annotate(Vec<(&'static str, Option<String>)>),
    /// Fills in the preview's `ttlSeconds`.
    SetTtl(i64),
    /// Creates the pool's reservation or a placeholder or, if it has a resourceVersion, replaces the stored one.
    PutReservation(Box<CelldStorageReservation>),
    /// Checks by a dry run whether the API server would create the child.
    DryRunCreate(Box<CelldFleet>),
    /// Creates the child.
    Create(Box<CelldFleet>),
    /// Gives the child the routing, the egress rules and the annotations of this updated copy.
    UpdateChildNetwork(Box<CelldFleet>),
    /// Adds these labels to the child.
    LabelChild(BTreeMap<String, String>),
    /// Sets or removes the annotation that puts the child to sleep.
    SetSleepAnnotation(Option<String>),
    /// Replaces the status of a reservation, to stop its seed.
    CancelSeed(Arc<CelldStorageReservation>, Box<ReservationStatus>),
    /// Deletes the preview's fleet.
    DeleteChild,
    /// Deletes the preview itself.
    Delete,
    /// Publishes an Event, unless an Event of that name exists.
    PublishEvent(PreviewEvent),
}

/// A preview's plan ends with this report, once no action is left to carry out.
#[derive(Debug)]
pub struct Report {
    /// The status to write, or `None` if the status has not changed.
    pub status: Option<Box<PreviewStatus>>,
    /// The preview is reconciled again at this time, even if nothing changes.
    pub wake_at: Option<Timestamp>,
}

/// Describes an Event about one transition. Its name follows from that transition, so the API server refuses a repeat.
#[derive(Clone, Debug)]
pub struct PreviewEvent {
    /// The Event's `metadata.name`.
    pub name: String,
    /// The Event's type, reason and note.
    pub event: Event,
    /// The Event's `action` field, such as `Sleep` or `Expire`.
    pub action: &'static str,
}

impl PreviewEvent {
    pub(super) fn new(preview: &CelldPreview, event: Event, action: &'static str, transition_id: &str) -> Self {
        Self {
            name: format!("{}.{}", preview.fleet_name(), Fingerprint::of(&(&event.reason, transition_id)).short()),
            event,
            action,
        }
    }
}
