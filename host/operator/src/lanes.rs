//! Runs plugin calls off the async threads, in one queue for each set of custom plugins.
//!
//! A fleet waits for its turn here, where waiting holds no thread. So the fleets of a slow plugin cannot use up the
//! threads that other fleets need.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use celld_catalog::Policies;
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
        let lane = self.lane(&policies);
        let _turn = lane.acquire().await;
        let span = tracing::Span::current();
        tokio::task::spawn_blocking(move || span.in_scope(|| work(&policies))).await
    }

    fn lane(&self, policies: &Policies) -> Arc<Semaphore> {
        let custom = policies.by_role().filter(|(_, policy)| !policy.is_builtin());
        let key = custom.map(|(_, policy)| policy.name.clone()).collect();
        let loaded = policies.by_role().filter_map(|(_, policy)| policy.loaded.as_ref().ok());
        let width = loaded.map(|loaded| loaded.plugin.limits().concurrency).min().unwrap_or(1);
        let mut lanes = self.0.lock();
        lanes.retain(|_, lane| lane.strong_count() > 0);
        let slot = lanes.entry(key).or_default();
        let lane = slot.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(width)));
        *slot = Arc::downgrade(&lane);
        lane
    }
}
