//! The members and the history that a capacity or healing case describes, as they are written in a file of cases.
//! The doc comments of the members are written for users, because `docs/reference/cases.md` is generated from them.

use celld_catalog::config::Span;
use serde::Deserialize;
use serde_json::{Value, json};

/// Each entry of `members` in a capacity case has these keys.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct CapacityMember {
    /// True if the member is Ready, which is the default.
    pub ready: bool,
    /// The member's CPU usage. The default is 100, and null means that the usage is unknown.
    pub cpu_millicores: Option<u64>,
    /// The member's memory usage. The default is 128.
    #[serde(rename = "memoryMiB")]
    pub memory_mib: u32,
    /// The number of cells that the member has in memory. The default is 0.
    pub resident_cells: u64,
    /// A merge patch for the member's reply to `/state`. Null means that the member does not answer.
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

/// Each entry of `members` in a healing case has these keys. An empty entry is a member that has been Ready for a day.
/// A member with a corrupt disk is `{downFor: 45m, waiting: CrashLoopBackOff}`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct HealingMember {
    /// How long the member has been down.
    pub down_for: Option<Span>,
    /// How long the member has been Ready.
    pub ready_for: Option<Span>,
    /// How long past its `deletionTimestamp` the Pod is.
    pub terminating_for: Option<Span>,
    /// The reason for which the container is waiting, such as `CrashLoopBackOff`.
    pub waiting: Option<String>,
    /// The scheduler's message about why the Pod finds no node.
    pub unschedulable: Option<String>,
    /// True if the member has no Pod.
    pub missing: bool,
    /// True if the Pod has neither the StatefulSet's current revision nor its next one.
    pub abandoned_revision: bool,
    /// True if celld was killed for lack of memory.
    pub out_of_memory: bool,
    /// The message of an Event about the data volume.
    pub volume_event: Option<String>,
    /// The state of the claim: `bound`, which is the default, `pending`, `lost`, `terminating`, or `new` for a disk
    /// that was created for the current Pod.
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
