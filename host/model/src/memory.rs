//! What the operator keeps in memory from one reconcile of a fleet to the next.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use celld_api::fleet::Part;
use jiff::Timestamp;

use crate::{capacity::CapacityMemory, comparison::Comparison, facts::Version, samples::Samples, timers::Timers};

/// The data that is kept between reconciles. A restart of the operator loses it, which can delay an action but never
/// causes one. Only the comparisons that found no difference are restored, from the fleet's status.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The latest comparison of each live object with its rendering.
    pub comparisons: BTreeMap<Part, Comparison>,
    /// When a status was last written in which only messages had changed.
    pub messages_written_at: Option<Timestamp>,
    /// The latest samples of the members.
    pub samples: Option<Arc<Samples>>,
    /// The time of the latest samples that a status has reported.
    pub reported_samples_at: Option<Timestamp>,
    /// The capacity plugin's latest answer and state.
    pub capacity: CapacityMemory,
    /// The disk replacement that this process began.
    pub replacement: Option<Replacement>,
    /// When each Pod, by its UID, stopped waiting on its image or its configuration.
    pub image_wait_ended_at: BTreeMap<String, Timestamp>,
    /// The timers that measure how long this process has seen the members in their current state.
    pub timers: Timers,
    /// The latest read of the Events of a Pod that may be waiting for its volume.
    pub pod_events: Option<PodEvents>,
    /// The latest search for the Warning that says why a member does not start.
    pub warning: Option<WarningRead>,
    /// True if this process has reported on the fleet before.
    pub has_reported: bool,
    /// The number of consecutive writes of `updateStrategy` for which the API server returned a different Pod template.
    pub template_changes_by_admission: u32,
}

/// What one read of a Pod's Events showed.
#[derive(Clone, Debug)]
pub struct PodEvents {
    /// The UID of the Pod.
    pub pod_uid: String,
    /// The monotonic time of the reconcile that read the Events.
    pub read_at: Duration,
    /// The message of the latest Event, if it says that the data volume cannot attach or mount.
    pub volume_failure: Option<String>,
}

/// What one read of the Events of a workload, a Pod or a claim showed. Only the fleet's status uses it.
#[derive(Clone, Debug)]
pub struct WarningRead {
    /// The UID of the object.
    pub uid: String,
    /// The monotonic time of the reconcile that read the Events.
    pub read_at: Duration,
    /// The message of the latest Warning, unless that failure is over.
    pub message: Option<String>,
}

/// The progress of a disk replacement that this process began. If this record is lost, the replacement continues only
/// if it was committed.
#[derive(Clone, Debug)]
pub struct Replacement {
    /// The Pod, at the version that it had right after the replacement marker was added.
    pub pod: Version,
    /// True if the API server has acknowledged the operator's own request to delete the Pod.
    pub is_pod_deleted: bool,
    /// The healing plugin's message.
    pub message: String,
}
