//! Expiry and deletion: the seed is stopped, and then the fleet goes. Its reservation and its data stay.

use celld_api::{
    names::{PREVIEW_FINALIZER, PREVIEW_FLEET_PENDING},
    preview::PreviewPhase::{Deleting, Expired},
};

use super::{Action, Flow, Notice, Pass, Standing, act, lifetime, stop};
use crate::{
    Event,
    seed::{self, Cancellation},
};

const STUCK: &str = "SeedCancellationBlocked";

pub fn run(pass: Pass<'_>) -> Flow<Standing> {
    let Pass { scene, preview, .. } = pass;
    // The expiry is stored before anything is undone, so that a raise either comes first or comes too late.
    let is_settled = pass.is_deleted() || pass.status().is_some_and(lifetime::is_recorded);
    if !is_settled && scene.own_child().is_some() {
        pass.require_live()?;
        return stop(Deleting, "FleetDeleting", "The preview has expired, and its fleet is deleted");
    }
    cancel(pass)?;
    if let Some(child) = scene.own_child() {
        if child.metadata.deletion_timestamp.is_none() {
            pass.require_live()?;
            return pass.attempt(
                Action::DeleteChild,
                Deleting,
                "FleetDeleting",
                "The preview's fleet cannot be deleted",
            );
        }
        let said = child.status.as_ref().and_then(|status| status.condition("Ready")).map_or("", |it| &it.message);
        return stop(Deleting, "FleetDeleting", format!("Waiting for the fleet {} to go. {said}", child.name()));
    }
    if pass.is_deleted() {
        pass.require_live()?;
        let finalizers = preview.metadata.finalizers.iter().flatten();
        return act(Action::SetFinalizers(finalizers.filter(|name| *name != PREVIEW_FINALIZER).cloned().collect()));
    }
    if is_settled && pass.lifetime.delete_at.is_some_and(|at| scene.now >= at) {
        pass.require_live()?;
        let event = Event::normal(
            "ExpiredDeleted",
            "The preview is deleted, as its grace period is over; its data stays in the bucket",
        );
        pass.tell(Notice::new(preview, event, "Delete", ""))?;
        return pass.attempt(Action::Delete, Expired, "LifetimeExceeded", "The expired preview cannot be deleted");
    }
    stop(Expired, "LifetimeExceeded", "The preview has expired; its data stays in the bucket")
}

fn cancel(pass: Pass<'_>) -> Flow {
    let Pass { scene, preview, .. } = pass;
    let Some(stored) = scene.seed() else {
        // A fleet that has no reservation yet makes one as it is deleted, and cancels that.
        let has_had_fleet = scene.has_begun() && preview.annotation(PREVIEW_FLEET_PENDING).is_none();
        if preview.spec.seed.is_none() || scene.own_child().is_some() || !has_had_fleet {
            return Ok(());
        }
        return stop(
            Deleting,
            STUCK,
            "The seed's reservation is gone or is another's; make sure that no executor runs, then remove the preview's finalizer",
        );
    };
    match seed::cancellation(stored) {
        Cancellation::Done => Ok(()),
        Cancellation::Wait => stop(Deleting, "SeedCanceling", seed::still_running(stored)),
        Cancellation::Ask(status) => pass.attempt(
            Action::CancelSeed(stored.clone(), status.into()),
            Deleting,
            STUCK,
            "The seed cannot be canceled",
        ),
    }
}
