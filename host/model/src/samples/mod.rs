//! The samples that the operator takes from members, Metrics Server and Prometheus. Samples are not trusted, and
//! healing never sees them.

mod bounded;
mod metrics;
mod state;

use std::sync::Arc;

use celld_sandbox::capacity::{Sample, Signal, Usage};
use jiff::{SignedDuration, Timestamp};

use crate::{facts::PodFacts, observed::Observed};

pub use self::{
    metrics::{PodMetricsList, UsageError},
    state::{Deployment, MemberState, StateError},
};

/// The most members that a fleet can have. If a fleet has more Pods than this, no Pod is sampled.
pub const MAX_MEMBERS: usize = 100;
/// How far a node's clock may be from another's.
const SKEW: SignedDuration = SignedDuration::from_secs(5);

/// The results of sampling a fleet once.
#[derive(Clone, Debug)]
pub struct Samples {
    /// When the last answer came.
    pub at: Timestamp,
    /// True if load was sampled too, and not only the application's version.
    pub has_load: bool,
    /// The workload's generation when the sampling began.
    pub workload_generation: Option<i64>,
    /// One sample for each Pod, sorted by name.
    pub members: Vec<MemberSample>,
    /// The capacity plugin's signals.
    pub signals: Vec<Signal>,
}

/// The sample of one Pod.
#[derive(Clone, Debug)]
pub struct MemberSample {
    /// The Pod as it was before it was sampled.
    pub pod: Arc<PodFacts>,
    /// The member's reply to `/state`, or why there is none.
    pub state: Result<MemberState, StateError>,
    /// The member's CPU and memory usage, or why they are unknown.
    pub usage: Result<Usage, UsageError>,
}

/// When and how a fleet should next be sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NextSampling {
    /// When to take the samples.
    pub at: Timestamp,
    /// True to sample load too, and not only the application's version.
    pub with_load: bool,
}

impl MemberSample {
    /// Returns true if the Pod is still the member that was sampled.
    pub fn is_current(&self, observed: &Observed) -> bool {
        observed.pod(&self.pod.version.name).is_some_and(|pod| pod.is_same_member(&self.pod))
    }

    /// Converts the sample into a capacity plugin's input. A measurement becomes an error if the Pod has changed, or if
    /// it is from before the container started.
    pub fn sample(&self, observed: &Observed) -> Sample {
        let pod = &self.pod;
        let is_current = self.is_current(observed);
        let started = pod.started_at.map_or(i64::MAX, |time| (time - SKEW).as_millisecond());
        let check = |measured_from: i64| {
            if !is_current {
                Err("the Pod changed while it was being read".to_owned())
            } else if measured_from < started {
                Err("the sample is from before the container started".to_owned())
            } else {
                Ok(())
            }
        };
        let runtime = self.state.as_ref().and_then(|state| state.runtime.as_ref());
        // The plugin contract carries errors as text.
        let runtime = runtime.cloned().map_err(ToString::to_string);
        let usage = self.usage.clone().map_err(|error| error.to_string());
        let window = |usage: &Usage| i64::try_from(usage.window_ms).unwrap_or(i64::MAX);
        let ordinal = observed.workload().and_then(|workload| pod.ordinal(&observed.fleet, workload));
        Sample {
            name: pod.version.name.clone(),
            ordinal: ordinal.map(i32::unsigned_abs),
            identity: pod.identity.clone(),
            ready: pod.ready && is_current,
            controlled: observed.controls(pod),
            usage: usage.and_then(|usage| check(usage.sampled_at.saturating_sub(window(&usage))).map(|()| usage)),
            runtime: runtime.and_then(|runtime| check(runtime.sampled_at).map(|()| runtime)),
        }
    }
}

impl Samples {
    /// Returns true if the samples were taken from the Pods and the workload as they are now.
    pub fn is_current(&self, observed: &Observed) -> bool {
        self.workload_generation == observed.workload().and_then(|workload| workload.metadata.generation)
            && self.members.len() == observed.pods.len()
            // The two lists are usually in the same order, which avoids a search.
            && (self.members.iter().zip(&observed.pods))
                .all(|(member, pod)| Arc::ptr_eq(&member.pod, pod) || member.is_current(observed))
    }
}
