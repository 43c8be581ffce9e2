//! The two readers of a member's `/state`. One may accept a reply that the other refuses.

use std::io::Read;

use celld_sandbox::capacity::Runtime;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::bounded::{self, Reply};

pub(super) const MAX_MEMORY_BYTES: u64 = 1 << 50;

/// A reply that is one well-formed object.
#[derive(Clone, Debug)]
pub struct MemberState {
    /// What capacity policies are given, or why the reply does not say it.
    pub runtime: Result<Runtime, String>,
    /// The application that the member runs.
    pub deployment: Result<Deployment, StateError>,
}

/// The application on one member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deployment {
    /// Its content hash.
    pub version: String,
    /// Where it is in the bucket.
    pub prefix: String,
    /// Cells that still run an earlier generation.
    pub pending_cells: u64,
    /// Cells that are moving to this one.
    pub swapping_cells: u64,
    /// Identifies the celld process.
    pub runtime_generation: Option<String>,
}

/// Why a member's state is unknown. No text of the member's is ever part of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StateError {
    /// This build of celld does not report it.
    #[error("this build of celld does not report it")]
    Unsupported,
    /// The request or the reply failed in this way.
    #[error("{0}")]
    Failed(String),
}

#[derive(Deserialize)]
struct Load {
    capacity_waiting: u64,
    activation_waiting: u64,
    restoring: u64,
    #[serde(rename = "occupied")]
    _occupied: u64,
    #[serde(rename = "owned_cells")]
    _owned_cells: u64,
    #[serde(rename = "node_load")]
    node: NodeLoad,
}

#[derive(Deserialize)]
#[allow(clippy::struct_excessive_bools)]
struct NodeLoad {
    sampled_ms: i64,
    pressured: bool,
    memory_headroom: bool,
    draining: bool,
    rebalance_paused: bool,
    rss_bytes: u64,
    in_use_bytes: u64,
    resident_cells: u64,
}

impl MemberState {
    /// Reads a reply as it streams in. `received_at` is when it began to.
    pub fn read(body: impl Read, received_at: Timestamp) -> Result<Self, StateError> {
        let mut reply =
            bounded::read(body).map_err(|error| StateError::Failed(format!("the reply is refused: {error}")))?;
        let deployment = deployment(&reply);
        reply.kept.get_mut("deployment").and_then(Value::as_object_mut).map(|deployment| deployment.remove("cells"));
        Ok(Self { runtime: runtime(&reply.kept, received_at), deployment })
    }
}

fn runtime(state: &Value, received_at: Timestamp) -> Result<Runtime, String> {
    if state["shutdown"]["schema_version"] != 1 {
        return Err(StateError::Unsupported.to_string());
    }
    let load: Load = serde_path_to_error::deserialize(state).map_err(|error| {
        // Serde quotes a value of the wrong type, and the member's text stays out of the fleet's status.
        let cause = Some(error.inner().to_string()).filter(|cause| cause.starts_with("missing field"));
        cause
            .map_or_else(|| format!("the reply has a bad {}", error.path()), |cause| format!("the reply has a {cause}"))
    })?;
    let node = load.node;
    let memory = node.rss_bytes.max(node.in_use_bytes);
    if memory > MAX_MEMORY_BYTES
        || state["shutdown"]["runtime_generation"].as_str().is_none_or(str::is_empty)
        || !state["node_load"].is_object()
    {
        return Err("the reply has no runtime generation, or an impossible amount of memory".to_owned());
    }
    Ok(Runtime {
        sampled_at: node.sampled_ms,
        received_at: received_at.as_millisecond(),
        pressured: node.pressured,
        memory_headroom: node.memory_headroom,
        draining: node.draining,
        rebalance_paused: node.rebalance_paused,
        capacity_waiting: load.capacity_waiting,
        activation_waiting: load.activation_waiting,
        restoring: load.restoring,
        resident_cells: node.resident_cells,
        memory_mib: memory.div_ceil(1 << 20),
        state: state.to_string(),
    })
}

fn deployment(reply: &Reply) -> Result<Deployment, StateError> {
    let deployment = reply.kept.get("deployment").ok_or(StateError::Unsupported)?;
    let read = || {
        let text = |value: &Value, max: usize| {
            value.as_str().filter(|text| text.len() <= max).map(|text| celld_text::clean(text, max))
        };
        let name = |key: &str, max| text(&deployment[key], max).filter(|text| !text.is_empty());
        let generation = deployment["generation"].as_u64().filter(|generation| *generation >= 1)?;
        let cells = reply
            .cells
            .as_ref()
            .filter(|cells| deployment["cells"].is_object() && cells.keys().all(|cell| *cell <= generation))?;
        let process = &reply.kept["shutdown"]["runtime_generation"];
        Some(Deployment {
            version: name("version", 256)?,
            prefix: name("prefix", 1024)?,
            pending_cells: cells.range(..generation).map(|(_, count)| count).sum(),
            swapping_cells: deployment["swapping"].as_u64().filter(|count| *count <= 1_000_000_000)?,
            runtime_generation: if process.is_null() { None } else { Some(text(process, 128)?) },
        })
    };
    read().ok_or_else(|| StateError::Failed("the reply's deployment is not valid".to_owned()))
}
