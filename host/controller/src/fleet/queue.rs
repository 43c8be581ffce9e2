//! Makes a fleet wait in a queue until it may be reconciled.

use std::sync::Arc;

use celld_api::CelldFleet;
use tokio::sync::Notify;

use crate::{
    context::Context,
    limiter::{Queue, QueueTicket},
};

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
        waiting.take_if(|(current, _)| *current != queue);
        let (_, acquiring) = waiting.get_or_insert_with(|| {
            let namespaces = context.caches.namespace_labels.snapshot();
            let policies = context.active_config.borrow().catalog.select(namespaces.subject(&fleet.metadata));
            let spec_bytes = serde_json::to_vec(&fleet.spec).map_or(0, |json| json.len());
            (queue, Box::pin(async move { context.limiter.acquire(queue, &policies, spec_bytes).await }))
        });
        tokio::select! {
            biased;
            ticket = acquiring => return Some((queue_for()?.0, ticket)),
            () = trigger.notified() => {}
        }
    }
}
