//! The figures of a member's `/state` that a trace can set.

use self::{
    Place::{NodeLoad, Top, TopAndNodeLoad},
    Sharing::{Boolean, PerMember, Split},
};

/// How a value of a trace reaches the members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// The value is the fleet's total, and each Ready member reports an equal share.
    Split,
    /// Each member reports the value.
    PerMember,
    /// Each member reports whether the value is other than zero.
    Boolean,
}

/// Where in `/state` a figure is.
#[derive(Clone, Copy)]
enum Place {
    Top,
    NodeLoad,
    TopAndNodeLoad,
}

const FIGURES: [(&str, Place, Sharing); 33] = [
    ("activating", Top, Split),
    ("activation_waiting", Top, Split),
    ("adopting", Top, Split),
    ("bucket_format", NodeLoad, PerMember),
    ("capacity_waiting", Top, Split),
    ("cgroup_current_bytes", TopAndNodeLoad, Split),
    ("cgroup_working_set_bytes", TopAndNodeLoad, Split),
    ("cpu_percent_x100", NodeLoad, Split),
    ("draining", NodeLoad, Boolean),
    ("evicting", Top, Split),
    ("fd_limit", NodeLoad, PerMember),
    ("handed_off", Top, Split),
    ("handoff_failed", Top, Split),
    ("host_websockets", NodeLoad, Split),
    ("in_use_bytes", TopAndNodeLoad, Split),
    ("memory_headroom", NodeLoad, Boolean),
    ("occupied", Top, Split),
    ("open_fds", NodeLoad, Split),
    ("owned_cells", TopAndNodeLoad, Split),
    ("placement_weight", NodeLoad, PerMember),
    ("pressured", NodeLoad, Boolean),
    ("publishes", Top, Split),
    ("quiescing", Top, Split),
    ("rebalance_failed", Top, Split),
    ("rebalance_paused", NodeLoad, Boolean),
    ("rebalanced", Top, Split),
    ("releasing", Top, Split),
    ("remote_route_refreshes", Top, Split),
    ("resident_cells", NodeLoad, Split),
    ("restoring", TopAndNodeLoad, Split),
    ("rss_bytes", TopAndNodeLoad, Split),
    ("shed_cells", NodeLoad, Split),
    ("stops", Top, Split),
];

/// The figures without which the operator refuses a reply, and which are zero if a trace lacks them.
pub const REQUIRED: [&str; 6] =
    ["activation_waiting", "capacity_waiting", "occupied", "owned_cells", "resident_cells", "restoring"];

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
    let is_path =
        name != header && !["node_load", "node_load.sampled_ms"].contains(&path) && path.split('.').all(is_key);
    (is_path && path.split('.').count() <= MAX_DEPTH).then(|| format!("{PATH_PREFIX}{path}"))
}

/// Returns the figure with a name that [`name_of`] has returned.
pub fn find(name: &str) -> Option<Figure<'_>> {
    if let Some(path) = name.strip_prefix(PATH_PREFIX) {
        return Some(Figure { paths: vec![path.split('.').collect()], sharing: Split });
    }
    let (_, place, sharing) = FIGURES.iter().find(|(known, ..)| *known == name)?;
    let paths = match place {
        Top => vec![vec![name]],
        NodeLoad => vec![vec!["node_load", name]],
        TopAndNodeLoad => vec![vec![name], vec!["node_load", name]],
    };
    Some(Figure { paths, sharing: *sharing })
}

/// Returns true if a member's reply means nothing without the figure of this name.
pub fn is_required(name: &str) -> bool {
    REQUIRED.contains(&name) || find(name).is_some_and(|figure| figure.sharing == Boolean)
}
