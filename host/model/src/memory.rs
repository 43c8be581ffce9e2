//! What the operator keeps in memory from one reconcile of a fleet to the next.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use celld_api::fleet::Part;
use jiff::Timestamp;

use crate::{capacity::CapacityMemory, comparison::Comparison, facts::Version, samples::Samples, timers::Timers};

/// A restart of the operator loses all of this. That can delay an action, and never causes one.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The latest comparison of each live object with its rendering.
    pub comparisons: BTreeMap<Part, Comparison>,
    /// When a status was last written in which only messages had changed.
    pub reworded_at: Option<Timestamp>,
    /// The latest samples of the members.
    pub samples: Option<Arc<Samples>>,
    /// The time of the latest samples that a status has reported.
    pub reported: Option<Timestamp>,
    /// What is known of the capacity plugin.
    pub capacity: CapacityMemory,
    /// The disk replacement that this process began.
    pub replacement: Option<Replacement>,
    /// When each Pod, by its UID, stopped waiting on its image or its configuration.
    pub unblocked_at: BTreeMap<String, Timestamp>,
    /// How long this process has seen the members as they are.
    pub timers: Timers,
    /// The latest read of the Events of a Pod that may be waiting for its volume.
    pub pod_events: Option<PodEvents>,
    /// Whether this process has reported on the fleet before.
    pub has_reported: bool,
    /// How many writes of `updateStrategy` in a row came back with another Pod template.
    pub template_changes_by_admission: u32,
}

/// What one read of a Pod's Events showed.
#[derive(Clone, Debug)]
pub struct PodEvents {
    /// The UID of the Pod.
    pub pod_uid: String,
    /// The monotonic clock of the pass that read them.
    pub read_at: Duration,
    /// The message of the latest Event, if it says that the data volume cannot attach or mount.
    pub volume_failure: Option<String>,
}

/// How far this process has taken a disk replacement. Without it, only a committed one goes on.
#[derive(Clone, Debug)]
pub struct Replacement {
    /// The Pod, at the version that placing the hold gave it.
    pub pod: Version,
    /// Whether the API server has acknowledged the operator's own delete of it.
    pub is_deleted: bool,
    /// What the plugin said.
    pub message: String,
}
