//! The figures that a member reports at `/state`. `docs/reference/state.md` is generated from the doc comments.

use serde::Deserialize;

/// These figures are at the top level of a member's reply. A figure is unknown if the member's build of celld does not
/// report it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Figures {
    /// Cells that the member owns, in memory or not.
    pub owned_cells: Option<u64>,
    /// Cells in memory, which count against the member's residency cap.
    pub occupied: Option<u64>,
    /// Activations that wait for room under the residency cap.
    pub capacity_waiting: Option<u64>,
    /// Activations that wait for their turn.
    pub activation_waiting: Option<u64>,
    /// Cold activations, running or queued.
    pub restoring: Option<u64>,
    /// Cells that are being activated.
    pub activating: Option<u64>,
    /// Cells that the member is taking over.
    pub adopting: Option<u64>,
    /// Cells that are being removed from memory.
    pub evicting: Option<u64>,
    /// Cells that are finishing their work before they stop.
    pub quiescing: Option<u64>,
    /// Cells that the member is giving up.
    pub releasing: Option<u64>,
    /// Cells handed to another member since celld started.
    pub handed_off: Option<u64>,
    /// Handoffs that have failed since celld started.
    pub handoff_failed: Option<u64>,
    /// Cells moved to balance the fleet since celld started.
    pub rebalanced: Option<u64>,
    /// Moves to balance the fleet that have failed since celld started.
    pub rebalance_failed: Option<u64>,
    /// Times that a cell began to serve since celld started.
    pub publishes: Option<u64>,
    /// Times that a cell was stopped since celld started.
    pub stops: Option<u64>,
    /// Times that the member looked up the owner of a remote cell again since celld started.
    pub remote_route_refreshes: Option<u64>,
    /// The member's latest measurement of its own load.
    pub node_load: NodeLoad,
}

/// These figures are under `node_load`. That object also has `sampled_ms` and the flags `pressured`,
/// `memory_headroom`, `draining` and `rebalance_paused`, which a plugin gets as fields of `Runtime`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct NodeLoad {
    /// Cells in memory.
    pub resident_cells: Option<u64>,
    /// WebSockets that the member's cells hold open.
    pub host_websockets: Option<u64>,
    /// Cells removed from memory because the member was short of memory.
    pub shed_cells: Option<u64>,
    /// The CPU that celld uses, in hundredths of a percent of one core.
    pub cpu_percent_x100: Option<u64>,
    /// The resident memory of celld's process.
    pub rss_bytes: Option<u64>,
    /// The memory that celld has allocated and not freed.
    pub in_use_bytes: Option<u64>,
    /// The memory that is charged to the container.
    pub cgroup_current_bytes: Option<u64>,
    /// The container's working set.
    pub cgroup_working_set_bytes: Option<u64>,
    /// Open file descriptors.
    pub open_fds: Option<u64>,
    /// The most file descriptors that celld may open.
    pub fd_limit: Option<u64>,
    /// The member's weight when cells are placed.
    pub placement_weight: Option<u64>,
    /// The version of the bucket's format.
    pub bucket_format: Option<u64>,
}
