//! Queues for each set of plugins: for passes, and for their calls, which run off the async threads.
//!
//! A fleet waits for its turn here, where waiting holds no thread. So the fleets of a slow plugin cannot use up the
//! threads that other fleets need.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use celld_catalog::{Policies, Policy};
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinError,
};

/// A pass holds its rendered objects and a connection, so a thousand at once would double the operator's memory.
const PASSES: usize = 24;
/// After a start, every object needs one dry run. So few at once leave the API server to the urgent work.
const CATCH_UPS: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Queue {
    Calls,
    Passes,
    /// First passes over fleets that are at rest.
    CatchUps,
}

type Key = (Queue, Vec<String>);

#[derive(Default)]
pub struct Lanes(Mutex<HashMap<Key, Weak<Semaphore>>>);

impl Lanes {
    /// Waits for a place, which lasts until it is dropped.
    pub async fn enter(&self, queue: Queue, policies: &Policies) -> Option<OwnedSemaphorePermit> {
        self.lane(queue, policies.by_role().map(|(_, policy)| policy)).acquire_owned().await.ok()
    }

    pub async fn run<T: Send + 'static>(
        &self,
        policies: Policies,
        work: impl FnOnce(&Policies) -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let lane = self.lane(Queue::Calls, policies.by_role().map(|(_, policy)| policy));
        in_turn(&lane, move || work(&policies)).await
    }

    /// A review waits behind no pass, and behind no plugin of another role.
    pub async fn validate<T: Send + 'static>(
        &self,
        plugins: Vec<Arc<Policy>>,
        work: impl FnOnce(&[Arc<Policy>]) -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let lane = self.lane(Queue::Calls, plugins.iter());
        in_turn(&lane, move || work(&plugins)).await
    }

    fn lane<'a>(&self, queue: Queue, plugins: impl Iterator<Item = &'a Arc<Policy>>) -> Arc<Semaphore> {
        let plugins: Vec<_> = plugins.collect();
        let key = (queue, plugins.iter().map(|policy| policy.name.clone()).collect());
        let loaded = plugins.iter().filter_map(|policy| policy.loaded.as_ref().ok());
        let width = match queue {
            Queue::Calls => loaded.map(|loaded| loaded.plugin.limits().concurrency).min().unwrap_or(1),
            Queue::Passes => PASSES,
            Queue::CatchUps => CATCH_UPS,
        };
        let mut lanes = self.0.lock();
        lanes.retain(|_, lane| lane.strong_count() > 0);
        let slot = lanes.entry(key).or_default();
        let lane = slot.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(width)));
        *slot = Arc::downgrade(&lane);
        lane
    }
}

/// The turn goes with the work, which a caller that gives up cannot stop.
async fn in_turn<T: Send + 'static>(
    lane: &Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let (turn, span) = (lane.clone().acquire_owned().await, tracing::Span::current());
    tokio::task::spawn_blocking(move || (span.in_scope(work), turn).0).await
}
