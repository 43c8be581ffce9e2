//! What the operator learns by asking members, Metrics Server and Prometheus. None of it is trusted, and none of it
//! reaches healing.

mod bounded;
mod metrics;
mod state;

use std::sync::Arc;

use celld_sandbox::capacity::{Sample, Signal, Usage};
use jiff::{SignedDuration, Timestamp};

use crate::{facts::PodFacts, observed::Observed};

pub use self::{
    metrics::PodMetricsList,
    state::{Deployment, MemberState, StateError},
};

/// With more Pods than a fleet can have, none is asked.
pub const MAX_MEMBERS: usize = 100;
/// How far a node's clock may be from another's.
const SKEW: SignedDuration = SignedDuration::from_secs(5);

/// One round of questions to a fleet.
#[derive(Clone, Debug)]
pub struct Samples {
    /// When the last answer came.
    pub at: Timestamp,
    /// Whether load was asked for too, and not only the application's version.
    pub has_load: bool,
    /// The workload's generation when the round began.
    pub workload_generation: Option<i64>,
    /// One for each Pod, sorted by name.
    pub members: Vec<MemberSample>,
    /// The capacity plugin's signals.
    pub signals: Vec<Signal>,
}

/// What was learned of one Pod.
#[derive(Clone, Debug)]
pub struct MemberSample {
    /// The Pod before it was asked.
    pub pod: Arc<PodFacts>,
    /// Its `/state`.
    pub state: Result<MemberState, StateError>,
    /// Its CPU and memory, or why they are unknown.
    pub usage: Result<Usage, String>,
}

/// When a fleet should next be observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NextSampling {
    /// The time.
    pub at: Timestamp,
    /// Whether to ask for load.
    pub with_load: bool,
}

impl MemberSample {
    /// Whether the Pod is still the member that was asked.
    pub fn is_current(&self, observed: &Observed) -> bool {
        observed.pod(&self.pod.version.name).is_some_and(|pod| pod.is_same_member(&self.pod))
    }

    pub fn sample(&self, observed: &Observed) -> Sample {
        let pod = &self.pod;
        let is_current = self.is_current(observed);
        let started = pod.started_at.map_or(i64::MAX, |time| (time - SKEW).as_millisecond());
        let check = |measured_from: i64| match (is_current, measured_from >= started) {
            (false, _) => Err("the Pod changed while it was being read".to_owned()),
            (_, false) => Err("the sample is from before the container started".to_owned()),
            _ => Ok(()),
        };
        let runtime = self.state.as_ref().map_err(ToString::to_string).and_then(|state| state.runtime.clone());
        let window = |usage: &Usage| i64::try_from(usage.window_ms).unwrap_or(i64::MAX);
        let ordinal = observed.workload().and_then(|workload| pod.ordinal(&observed.fleet, workload));
        Sample {
            name: pod.version.name.clone(),
            ordinal: ordinal.map(i32::unsigned_abs),
            identity: pod.identity.clone(),
            ready: pod.ready && is_current,
            controlled: observed.controls(pod),
            usage: self
                .usage
                .clone()
                .and_then(|usage| check(usage.sampled_at.saturating_sub(window(&usage))).map(|()| usage)),
            runtime: runtime.and_then(|runtime| check(runtime.sampled_at).map(|()| runtime)),
        }
    }
}

impl Samples {
    /// Whether it saw the Pods and the workload as they are now.
    pub fn is_current(&self, observed: &Observed) -> bool {
        self.workload_generation == observed.workload().and_then(|workload| workload.metadata.generation)
            && self.members.len() == observed.pods.len()
            // They are mostly in the same order, which spares a search.
            && (self.members.iter().zip(&observed.pods))
                .all(|(member, pod)| Arc::ptr_eq(&member.pod, pod) || member.is_current(observed))
    }
}
