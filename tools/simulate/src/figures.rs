//! The figures of a member's `/state` that a trace can set.

use self::{
    Place::{Both, NodeLoad, Top},
    Sharing::{Each, Flag, Total},
};

/// How a value of a trace reaches the members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// The value is the fleet's total, and each Ready member reports an equal share.
    Total,
    /// Each member reports the value.
    Each,
    /// Each member reports whether the value is other than zero.
    Flag,
}

/// Where in `/state` a figure is.
#[derive(Clone, Copy)]
enum Place {
    Top,
    NodeLoad,
    Both,
}

const FIGURES: [(&str, Place, Sharing); 33] = [
    ("activating", Top, Total),
    ("activation_waiting", Top, Total),
    ("adopting", Top, Total),
    ("bucket_format", NodeLoad, Each),
    ("capacity_waiting", Top, Total),
    ("cgroup_current_bytes", Both, Total),
    ("cgroup_working_set_bytes", Both, Total),
    ("cpu_percent_x100", NodeLoad, Total),
    ("draining", NodeLoad, Flag),
    ("evicting", Top, Total),
    ("fd_limit", NodeLoad, Each),
    ("handed_off", Top, Total),
    ("handoff_failed", Top, Total),
    ("host_websockets", NodeLoad, Total),
    ("in_use_bytes", Both, Total),
    ("memory_headroom", NodeLoad, Flag),
    ("occupied", Top, Total),
    ("open_fds", NodeLoad, Total),
    ("owned_cells", Both, Total),
    ("placement_weight", NodeLoad, Each),
    ("pressured", NodeLoad, Flag),
    ("publishes", Top, Total),
    ("quiescing", Top, Total),
    ("rebalance_failed", Top, Total),
    ("rebalance_paused", NodeLoad, Flag),
    ("rebalanced", Top, Total),
    ("releasing", Top, Total),
    ("remote_route_refreshes", Top, Total),
    ("resident_cells", NodeLoad, Total),
    ("restoring", Both, Total),
    ("rss_bytes", Both, Total),
    ("shed_cells", NodeLoad, Total),
    ("stops", Top, Total),
];

/// What starts the name of a figure that is given by its path, as in `state.allocator.resident_bytes`.
const PATH_PREFIX: &str = "state.";
/// The most keys in such a path. celld's deepest figure has five.
const MAX_DEPTH: usize = 8;

/// One figure of `/state`.
pub struct Figure<'a> {
    /// The keys that lead to each place where the figure is.
    pub paths: Vec<Vec<&'a str>>,
    pub sharing: Sharing,
}

/// Returns the name of the figure that a column's header stands for. The header may be the figure's path.
pub fn name_of(header: &str) -> Option<String> {
    let path = header.strip_prefix(PATH_PREFIX).unwrap_or(header);
    let name = path.strip_prefix("node_load.").unwrap_or(path);
    if FIGURES.iter().any(|(known, ..)| *known == name) {
        return Some(name.to_owned());
    }
    let is_key = |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_path = name != header && path != "node_load" && path.split('.').all(is_key);
    (is_path && path.split('.').count() <= MAX_DEPTH).then(|| format!("{PATH_PREFIX}{path}"))
}

/// Returns the figure with a name that [`name_of`] has returned.
pub fn find(name: &str) -> Option<Figure<'_>> {
    if let Some(path) = name.strip_prefix(PATH_PREFIX) {
        return Some(Figure { paths: vec![path.split('.').collect()], sharing: Total });
    }
    let (_, place, sharing) = FIGURES.iter().find(|(known, ..)| *known == name)?;
    let paths = match place {
        Top => vec![vec![name]],
        NodeLoad => vec![vec!["node_load", name]],
        Both => vec![vec![name], vec!["node_load", name]],
    };
    Some(Figure { paths, sharing: *sharing })
}
