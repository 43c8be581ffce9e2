//! The members and the history that a capacity or healing case describes, as they are written in a file of cases.

use celld_catalog::config::Span;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct CapacityMember {
    pub ready: bool,
    /// The member's CPU usage. Null means that the usage is unknown.
    pub cpu_millicores: Option<u64>,
    #[serde(rename = "memoryMiB")]
    pub memory_mib: u32,
    pub resident_cells: u64,
    /// A merge patch for the member's `/state` response. Null means that the member does not answer.
    pub state: Value,
}

impl Default for CapacityMember {
    fn default() -> Self {
        Self { ready: true, cpu_millicores: Some(100), memory_mib: 128, resident_cells: 0, state: json!({}) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with format and data")]
pub struct StateSpec {
    pub format: String,
    pub data: Value,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with ago, before and after")]
pub struct ActionSpec {
    pub ago: Span,
    pub before: u32,
    pub after: u32,
    #[serde(default)]
    pub manual: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct HealingMember {
    pub down_for: Option<Span>,
    pub ready_for: Option<Span>,
    /// How long past its `deletionTimestamp` the Pod is.
    pub terminating_for: Option<Span>,
    pub waiting: Option<String>,
    pub unschedulable: Option<String>,
    pub missing: bool,
    pub abandoned_revision: bool,
    pub out_of_memory: bool,
    pub volume_event: Option<String>,
    pub disk: Disk,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Disk {
    #[default]
    Bound,
    /// The disk was created for the member's current Pod.
    New,
    Pending,
    Lost,
    Terminating,
}

/// Who made a change.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeCause {
    Owner,
    Platform,
}
