//! All that a reconcile knows about one fleet.

use std::sync::Arc;

use celld_api::CelldFleet;
use jiff::Timestamp;

use crate::{comparison::Comparison, memory::Memory, observed::Observed, scratch::Scratch};

/// The input of the plugins and of the planner. Its three parts differ in how long they last.
#[derive(Clone, Debug)]
pub struct FleetState {
    /// The observed state, which is read from the cluster again for each reconcile.
    pub observed: Observed,
    /// The data that is kept from one reconcile to the next.
    pub memory: Memory,
    /// The data that starts empty in each reconcile.
    pub scratch: Scratch,
}

impl FleetState {
    /// Returns the state for a first reconcile, in a cluster where nothing exists but the fleet.
    pub fn new(now: Timestamp, fleet: Arc<CelldFleet>) -> Self {
        Self { observed: Observed::new(now, fleet), memory: Memory::default(), scratch: Scratch::default() }
    }

    /// Returns the state for this process's first reconcile of a fleet, with the comparisons that its status records.
    pub fn first(observed: Observed) -> Self {
        let stored = observed.rollout_status().map(|status| Comparison::restore(&status.record.checked));
        let memory = Memory { comparisons: stored.unwrap_or_default(), ..Memory::default() };
        Self { observed, memory, scratch: Scratch::default() }
    }

    /// Returns the state for the reconcile after `previous`. It drops what the memory holds about Pods that are Ready
    /// again or gone.
    pub fn following(mut observed: Observed, previous: Self) -> Self {
        observed.unstored_configuration = previous.observed.unstored_configuration;
        let is_unready = |uid: &String| observed.pods.iter().any(|pod| pod.version.uid == *uid && !pod.ready);
        let mut memory = previous.memory;
        for pod in previous.observed.pods.iter().filter(|pod| pod.waits_on_image_or_configuration()) {
            memory.image_wait_ended_at.insert(pod.version.uid.clone(), observed.now);
        }
        memory.image_wait_ended_at.retain(|uid, _| is_unready(uid));
        memory.pod_events.take_if(|events| !is_unready(&events.pod_uid));
        Self { observed, memory, scratch: Scratch::default() }
    }
}
