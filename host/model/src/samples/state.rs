//! Reads the load and the deployment from a member's `/state`. Either can be valid when the other is not.

use std::io::Read;

use celld_sandbox::capacity::Runtime;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::bounded::{self, Reply};

pub(super) const MAX_MEMORY_BYTES: u64 = 1 << 50;

/// The content of a reply to `/state` that is one well-formed JSON object.
#[derive(Clone, Debug)]
pub struct MemberState {
    /// The load that capacity plugins are given, or why it cannot be read from the reply.
    pub runtime: Result<Runtime, StateError>,
    /// The application that the member runs.
    pub deployment: Result<Deployment, StateError>,
    /// The number of WebSockets that the member's cells hold open, if the member reports it.
    pub websockets: Option<u64>,
}

/// The application on one member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deployment {
    /// The application's content hash.
    pub version: String,
    /// The application's prefix in the bucket.
    pub prefix: String,
    /// The number of cells that still run an earlier generation.
    pub pending_cells: u64,
    /// The number of cells that are moving to the current generation.
    pub swapping_cells: u64,
    /// Identifies the celld process.
    pub runtime_generation: Option<String>,
}

/// Why a member's state is unknown. The error never contains text from the member.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StateError {
    /// This build of celld does not report the value.
    #[error("this build of celld does not report it")]
    Unsupported,
    /// The request failed or the reply is not valid, for this reason.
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
    /// Reads a reply as it streams in. `received_at` is when the reply began to arrive.
    pub fn read(body: impl Read, received_at: Timestamp) -> Result<Self, StateError> {
        let mut reply =
            bounded::read(body).map_err(|error| StateError::Failed(format!("the reply is refused: {error}")))?;
        let deployment = deployment(&reply);
        if let Some(fields) = reply.kept.get_mut("deployment").and_then(Value::as_object_mut) {
            fields.remove("cells");
        }
        let websockets = reply.kept["node_load"]["host_websockets"].as_u64();
        Ok(Self { runtime: runtime(&reply.kept, received_at), deployment, websockets })
    }
}

fn runtime(state: &Value, received_at: Timestamp) -> Result<Runtime, StateError> {
    // Only the fork of celld reports a `shutdown` object, whose version covers the rest of the reply.
    let shutdown = state.get("shutdown");
    if shutdown.is_some_and(|shutdown| shutdown["schema_version"] != 1) || shutdown.or(state.get("node_load")).is_none()
    {
        return Err(StateError::Unsupported);
    }
    let load: Load = serde_path_to_error::deserialize(state).map_err(|error| {
        // Serde's other errors quote the bad value, and a member's text must stay out of the fleet's status.
        let cause = error.inner().to_string();
        if cause.starts_with("missing field") {
            StateError::Failed(format!("the reply has a {cause}"))
        } else {
            StateError::Failed(format!("the reply has a bad {}", error.path()))
        }
    })?;
    let node = load.node;
    let memory = node.rss_bytes.max(node.in_use_bytes);
    if memory > MAX_MEMORY_BYTES
        || shutdown.is_some_and(|shutdown| shutdown["runtime_generation"].as_str().is_none_or(str::is_empty))
        || !state["node_load"].is_object()
    {
        let cause = "the reply has no runtime generation, or an impossible amount of memory";
        return Err(StateError::Failed(cause.to_owned()));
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
