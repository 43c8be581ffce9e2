//! Ends a preview that has expired or is being deleted: stops its seed, and then deletes its fleet. The reservation and
//! the data stay.

use celld_api::{
    fleet::ConditionType,
    names::{PREVIEW_FINALIZER, PREVIEW_FLEET_PENDING},
    preview::{
        PreviewEventReason,
        PreviewPhase::{Deleting, Expired},
        PreviewReason,
    },
};
use celld_events::Event;
use celld_model::act;
use celld_planner::seeding::{self, Cancellation};

use super::{
    action::{Action, PreviewEvent},
    lifetime,
    planner::{Flow, PhaseReport, Planner, stop},
};

pub fn run(planner: Planner<'_>) -> Flow<PhaseReport> {
    let Planner { state, preview, .. } = planner;
    // The expiry is stored before anything is deleted, so that a raise of `ttlSeconds` either prevents it or has no
    // effect.
    let is_end_stored = planner.is_deleted() || planner.status().is_some_and(lifetime::is_expiry_recorded);
    if !is_end_stored && state.own_child().is_some() {
        planner.require_live()?;
        return stop(Deleting, PreviewReason::FleetDeleting, "The preview has expired, and its fleet is deleted");
    }
    cancel_seed(planner)?;
    if let Some(child) = state.own_child() {
        if child.metadata.deletion_timestamp.is_none() {
            planner.require_live()?;
            return planner.attempt(
                Action::DeleteChild,
                Deleting,
                PreviewReason::FleetDeleting,
                "The preview's fleet cannot be deleted",
            );
        }
        let fleet_message = child
            .status
            .as_ref()
            .and_then(|status| status.condition(ConditionType::Ready))
            .map_or("", |condition| &condition.message);
        return stop(
            Deleting,
            PreviewReason::FleetDeleting,
            format!("Waiting for the fleet {} to go. {fleet_message}", child.name()),
        );
    }
    if planner.is_deleted() {
        planner.require_live()?;
        let finalizers = preview.metadata.finalizers.iter().flatten();
        return act(Action::SetFinalizers(finalizers.filter(|name| *name != PREVIEW_FINALIZER).cloned().collect()));
    }
    if is_end_stored && planner.lifetime.delete_at.is_some_and(|at| state.now >= at) {
        planner.require_live()?;
        let event = Event::normal(
            PreviewEventReason::ExpiredDeleted,
            "The preview is deleted, because its grace period is over; its data stays in the bucket",
        );
        planner.publish_event(PreviewEvent::new(preview, event, "Delete", ""))?;
        return planner.attempt(
            Action::Delete,
            Expired,
            PreviewReason::LifetimeExceeded,
            "The expired preview cannot be deleted",
        );
    }
    stop(Expired, PreviewReason::LifetimeExceeded, "The preview has expired; its data stays in the bucket")
}

fn cancel_seed(planner: Planner<'_>) -> Flow {
    let Planner { state, preview, .. } = planner;
    let Some(stored) = state.seed() else {
        // A fleet that has no reservation yet makes one as it is deleted, and cancels that.
        let has_had_fleet = state.has_begun_fleet_creation() && preview.annotation(PREVIEW_FLEET_PENDING).is_none();
        if preview.spec.seed.is_none() || state.own_child().is_some() || !has_had_fleet {
            return Ok(());
        }
        return stop(
            Deleting,
            PreviewReason::SeedCancellationBlocked,
            "The seed's reservation is gone or belongs to another preview; make sure that no executor runs, then remove the preview's finalizer",
        );
    };
    match seeding::cancellation(stored) {
        Cancellation::Done => Ok(()),
        Cancellation::Wait => stop(Deleting, PreviewReason::SeedCanceling, seeding::still_running_message(stored)),
        Cancellation::Request(status) => planner.attempt(
            Action::CancelSeed(stored.clone(), status.into()),
            Deleting,
            PreviewReason::SeedCancellationBlocked,
            "The seed cannot be canceled",
        ),
    }
}
