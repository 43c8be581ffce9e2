//! The requests that the plan of a preview can ask for.

use std::sync::Arc;

use celld_api::{
    CelldFleet, CelldPreview, CelldStorageReservation, preview::PreviewStatus, reservation::ReservationStatus,
};
use celld_events::Event;
use celld_model::Fingerprint;
use jiff::Timestamp;

/// One request to the API server. Every write but a creation is bound to the version that was seen.
#[derive(Clone, Debug)]
pub enum Action {
    /// Read the whole scene from the API server, and consult again.
    ReadLive,
    /// Ask whether the router runs, and whether the child's route leads to it.
    CheckRouter,
    /// Replace the preview's finalizers.
    SetFinalizers(Vec<String>),
    /// Set or remove annotations of the preview.
    Annotate(Vec<(&'static str, Option<String>)>),
    /// Fill in the preview's `ttlSeconds`.
    SetTtl(i64),
    /// Create the pool's reservation.
    CreateReservation(Box<CelldStorageReservation>),
    /// Ask, by a dry run, whether the child would be created.
    DryRunCreate(Box<CelldFleet>),
    /// Create the child.
    Create(Box<CelldFleet>),
    /// Set or remove the annotation by which the child sleeps.
    SetSleepAnnotation(Option<String>),
    /// Replace the status of a reservation, to stop its seed.
    CancelSeed(Arc<CelldStorageReservation>, Box<ReservationStatus>),
    /// Delete the child.
    DeleteChild,
    /// Delete the preview itself.
    Delete,
    /// Record an Event, unless it has been.
    PublishEvent(PreviewEvent),
}

/// How the reconcile of a preview ends.
#[derive(Debug)]
pub struct Report {
    /// The status to write, if it has changed.
    pub status: Option<Box<PreviewStatus>>,
    /// When to reconcile again even if nothing changes.
    pub wake_at: Option<Timestamp>,
}

/// An Event about one transition. Its name follows from that transition, so the API server refuses a repeat.
#[derive(Clone, Debug)]
pub struct PreviewEvent {
    /// The name of the Event's object.
    pub name: String,
    /// Its type, reason and note.
    pub event: Event,
    /// Its action.
    pub action: &'static str,
}

impl PreviewEvent {
    pub(super) fn new(preview: &CelldPreview, event: Event, action: &'static str, occasion: &str) -> Self {
        Self {
            name: format!("{}.{}", preview.fleet_name(), Fingerprint::of(&(&event.reason, occasion)).short()),
            event,
            action,
        }
    }
}
