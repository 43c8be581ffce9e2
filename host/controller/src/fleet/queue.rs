//! Makes a fleet wait in a queue until it may be reconciled.

use std::{sync::Arc, time::Duration};

use celld_api::CelldFleet;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit},
    time::timeout,
};

use crate::{context::Context, limiter::Queue};

/// A reconcile releases its permit after this time. A slower reconcile is waiting for something that concerns only its
/// own fleet, such as an admission webhook.
const MAX_HOLD_TIME: Duration = Duration::from_secs(2);

/// Lets one reconcile start. A fleet that is being deleted gets a ticket without a semaphore permit.
pub struct QueueTicket(Option<OwnedSemaphorePermit>);

/// Waits for a ticket, and returns it with the latest version of the fleet. Returns `None` if the fleet is gone.
/// `queue_for` is called again at each trigger, so a fleet that becomes urgent changes queues, and any other fleet
/// keeps its position.
pub async fn acquire(
    context: &Context,
    trigger: &Notify,
    queue_for: impl Fn() -> Option<(Arc<CelldFleet>, Queue)>,
) -> Option<(Arc<CelldFleet>, QueueTicket)> {
    let mut waiting = None;
    loop {
        let (fleet, queue) = queue_for()?;
        // No plugin can affect a deletion, so a deletion does not wait in a plugin's queue.
        if fleet.metadata.deletion_timestamp.is_some() {
            return Some((fleet, QueueTicket(None)));
        }
        waiting.take_if(|(current, _)| *current != queue);
        let (_, acquiring) = waiting.get_or_insert_with(|| {
            let policies =
                context.active_config.borrow().catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
            (queue, Box::pin(async move { context.limiter.acquire(queue, &policies).await }))
        });
        tokio::select! {
            biased;
            permit = acquiring => return Some((queue_for()?.0, QueueTicket(permit))),
            () = trigger.notified() => {}
        }
    }
}

impl QueueTicket {
    /// Runs the reconcile to its end, but releases the semaphore permit after `MAX_HOLD_TIME` at the latest.
    pub async fn run<T>(self, mut reconcile: impl Future<Output = T> + Unpin) -> T {
        let early = timeout(MAX_HOLD_TIME, &mut reconcile).await;
        drop(self.0);
        match early {
            Ok(result) => result,
            Err(_) => reconcile.await,
        }
    }
}
