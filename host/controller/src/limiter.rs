//! Limits concurrency for each set of plugins. Reconciles have queues, and so do plugin calls, which run on blocking
//! threads.
//!
//! A fleet that waits in a queue holds no thread. So the fleets of a slow plugin cannot use up the threads that other
//! fleets need.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use celld_catalog::{Policies, Policy};
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinError,
    time::timeout,
};
use weak_table::WeakValueHashMap;

/// A reconcile holds its rendered objects and a connection, so a thousand at once would double the operator's memory.
const MAX_RECONCILES: usize = 24;
/// A reconcile holds many copies of its fleet's spec, so it takes one more permit per this many bytes of spec.
const SPEC_BYTES_PER_PERMIT: usize = 16 << 10;
/// After a start every fleet is reconciled, and after an upgrade of the operator every object needs a dry run. A low limit
/// keeps the processor and the API server free for urgent work.
const MAX_INITIAL_SYNCS: usize = 2;
/// Deleting a namespace deletes all its fleets and previews at once, and each deletion takes dozens of requests.
const MAX_DELETIONS: usize = 8;
/// A reconcile releases its permit after this time. A slower reconcile is waiting for something that concerns only its
/// own object, such as an admission webhook.
const MAX_HOLD_TIME: Duration = Duration::from_secs(2);
/// Nobody's traffic waits for a deletion, so deletions keep their bound for longer when the API server is slow.
const MAX_DELETION_HOLD_TIME: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Queue {
    Calls,
    Reconciles,
    /// This queue is for the first reconcile of each idle fleet.
    InitialSync,
    /// No plugin can affect a deletion, so all deletions share this one queue, and none waits for a plugin.
    Deletions,
}

/// Lets one reconcile run.
pub struct QueueTicket {
    permit: Option<OwnedSemaphorePermit>,
    max_hold_time: Duration,
}

impl QueueTicket {
    /// Runs the reconcile to its end, but admits the next one in the queue if this one takes too long.
    pub async fn run<T>(self, mut reconcile: impl Future<Output = T> + Unpin) -> T {
        let early = timeout(self.max_hold_time, &mut reconcile).await;
        drop(self.permit);
        match early {
            Ok(result) => result,
            Err(_) => reconcile.await,
        }
    }
}

type Key = (Queue, Vec<String>);

#[derive(Default)]
pub struct ConcurrencyLimiter(Mutex<WeakValueHashMap<Key, Weak<Semaphore>>>);

impl ConcurrencyLimiter {
    /// Waits in a queue for a ticket. Dropping the ticket admits the next waiter.
    pub async fn acquire(&self, queue: Queue, policies: &Policies, spec_bytes: usize) -> QueueTicket {
        let permits = match queue {
            Queue::Deletions => return self.acquire_for_deletion().await,
            Queue::Reconciles => permits_for_reconcile(spec_bytes),
            Queue::Calls | Queue::InitialSync => 1,
        };
        let semaphore = self.semaphore(queue, policies.by_role().map(|(_, policy)| policy));
        QueueTicket { permit: semaphore.acquire_many_owned(permits).await.ok(), max_hold_time: MAX_HOLD_TIME }
    }

    /// Waits in the queue of deletions for a ticket.
    pub async fn acquire_for_deletion(&self) -> QueueTicket {
        let permit = self.semaphore(Queue::Deletions, std::iter::empty()).acquire_owned().await.ok();
        QueueTicket { permit, max_hold_time: MAX_DELETION_HOLD_TIME }
    }

    /// Runs `work` on a blocking thread, once the concurrency limit of these plugins allows it.
    pub async fn run<T: Send + 'static>(
        &self,
        policies: Policies,
        work: impl FnOnce(&Policies) -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let semaphore = self.semaphore(Queue::Calls, policies.by_role().map(|(_, policy)| policy));
        spawn_with_permit(&semaphore, move || work(&policies)).await
    }

    /// Runs `work` for an admission review. A review never waits for a reconcile, or for a plugin of another role.
    pub async fn validate<T: Send + 'static>(
        &self,
        plugins: Vec<Arc<Policy>>,
        work: impl FnOnce(&[Arc<Policy>]) -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let semaphore = self.semaphore(Queue::Calls, plugins.iter());
        spawn_with_permit(&semaphore, move || work(&plugins)).await
    }

    fn semaphore<'a>(&self, queue: Queue, plugins: impl Iterator<Item = &'a Arc<Policy>>) -> Arc<Semaphore> {
        let plugins: Vec<_> = plugins.collect();
        let key = (queue, plugins.iter().map(|policy| policy.name.clone()).collect());
        let loaded = plugins.iter().filter_map(|policy| policy.loaded.as_ref().ok());
        let permits = match queue {
            Queue::Calls => loaded.map(|loaded| loaded.plugin.limits().concurrency).min().unwrap_or(1),
            Queue::Reconciles => MAX_RECONCILES,
            Queue::InitialSync => MAX_INITIAL_SYNCS,
            Queue::Deletions => MAX_DELETIONS,
        };
        self.0.lock().entry(key).or_insert_with(|| Arc::new(Semaphore::new(permits)))
    }
}

/// Even the largest fleet takes only a third of the permits, so that it never waits for all other reconciles to end.
/// The queue is first in, first out, so a small fleet can wait behind large ones.
fn permits_for_reconcile(spec_bytes: usize) -> u32 {
    let permits = (1 + spec_bytes / SPEC_BYTES_PER_PERMIT).min(MAX_RECONCILES / 3);
    u32::try_from(permits).unwrap_or(1)
}

async fn spawn_with_permit<T: Send + 'static>(
    semaphore: &Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let permit = semaphore.clone().acquire_owned().await;
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || {
        // The permit is held until the work ends, even if the caller has given up.
        let _permit = permit;
        span.in_scope(work)
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_larger_the_specs_the_fewer_reconciles_run_at_once() {
        for (spec_bytes, at_once) in [(0, 24), (2_000, 24), (20_000, 12), (128 << 10, 3), (usize::MAX, 3)] {
            assert_eq!(MAX_RECONCILES / permits_for_reconcile(spec_bytes) as usize, at_once, "{spec_bytes} bytes");
        }
    }
}
