//! A fleet's wait for its place among the passes.

use std::{sync::Arc, time::Duration};

use celld_api::CelldFleet;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit},
    time::timeout,
};

use crate::{context::Context, limiter::Queue};

/// A pass that takes longer waits on something of its own, such as an admission webhook, and gives its place up.
const HELD: Duration = Duration::from_secs(2);

pub struct Permit(Option<OwnedSemaphorePermit>);

/// Gives the fleet as it is once it has a place, or none if it is gone. `standing` is asked again at each ring, so a
/// fleet that turns urgent changes queues, and any other keeps its position.
pub async fn enter(
    context: &Context,
    trigger: &Notify,
    queue_for: impl Fn() -> Option<(Arc<CelldFleet>, Queue)>,
) -> Option<(Arc<CelldFleet>, Permit)> {
    let mut waiting = None;
    loop {
        let (fleet, queue) = queue_for()?;
        // No plugin has a say in a deletion, so it does not queue behind one either.
        if fleet.metadata.deletion_timestamp.is_some() {
            return Some((fleet, Permit(None)));
        }
        waiting.take_if(|(own, _)| *own != queue);
        let (_, entry) = waiting.get_or_insert_with(|| {
            let policies =
                context.active_config.borrow().catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
            (queue, Box::pin(async move { context.limiter.enter(queue, &policies).await }))
        });
        tokio::select! {
            biased;
            permit = entry => return Some((queue_for()?.0, Permit(permit))),
            () = trigger.notified() => {}
        }
    }
}

impl Permit {
    pub async fn hold<T>(self, mut reconcile: impl Future<Output = T> + Unpin) -> T {
        let early = timeout(HELD, &mut reconcile).await;
        drop(self.0);
        match early {
            Ok(result) => result,
            Err(_) => reconcile.await,
        }
    }
}
