//! Runs plugin calls off the async threads, in one queue for each set of plugins.
//!
//! A fleet waits for its turn here, where waiting holds no thread. So the fleets of a slow plugin cannot use up the
//! threads that other fleets need.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use celld_catalog::{Policies, Policy};
use parking_lot::Mutex;
use tokio::{sync::Semaphore, task::JoinError};

#[derive(Default)]
pub struct Lanes(Mutex<HashMap<Vec<String>, Weak<Semaphore>>>);

impl Lanes {
    pub async fn run<T: Send + 'static>(
        &self,
        policies: Policies,
        work: impl FnOnce(&Policies) -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let lane = self.lane(policies.by_role().map(|(_, policy)| policy).collect::<Vec<_>>().as_slice());
        in_turn(&lane, move || work(&policies)).await
    }

    /// A review waits behind no pass, and behind no plugin of another role.
    pub async fn validate<T: Send + 'static>(
        &self,
        plugins: Vec<Arc<Policy>>,
        work: impl FnOnce(&[Arc<Policy>]) -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let lane = self.lane(&plugins.iter().collect::<Vec<_>>());
        in_turn(&lane, move || work(&plugins)).await
    }

    fn lane(&self, plugins: &[&Arc<Policy>]) -> Arc<Semaphore> {
        let key = plugins.iter().map(|policy| policy.name.clone()).collect();
        let loaded = plugins.iter().filter_map(|policy| policy.loaded.as_ref().ok());
        let width = loaded.map(|loaded| loaded.plugin.limits().concurrency).min().unwrap_or(1);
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
