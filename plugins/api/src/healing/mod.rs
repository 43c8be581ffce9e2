//! The `extra` of a healing plugin's input, and what counts as evidence against a disk.

mod evidence;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::evidence::{Evidence, NoEvidence, Symptoms, image_or_configuration_wait};

/// Holds the facts that a healing plugin gets in addition to the WIT's fields. Times are milliseconds since the Unix
/// epoch.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Extra {
    /// Since this time, the operator process has seen the same members down for the same cause, and the same claims,
    /// under this healing plugin. It is measured on a monotonic clock. The replacement delay counts from this time at
    /// the earliest.
    pub observed_since: i64,
    /// True if the fleet's binding sets `replaceDisksWithoutEvidence`.
    pub replace_without_evidence: bool,
    /// Says who made a change that the fleet's objects do not have yet. It is set only while a member's Pod is not
    /// Ready.
    pub pending_change: Option<Author>,
    /// True if the pending change and `rollout.change` are known to leave the Pods' placement and volumes as they were.
    pub changes_keep_placement: bool,
    /// Says when the operator last replaced one of the fleet's disks that still existed.
    pub last_replacement_at: Option<i64>,
    /// Says why a new claim or Pod could not be made now, as a clause for a message.
    pub missing_prerequisite: Option<String>,
    /// Holds more facts about each member whose Pod is not Ready, by the member's name.
    pub members: BTreeMap<String, MemberExtra>,
}

/// Says who made a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    /// Someone edited the fleet.
    Owner,
    /// A plugin, its settings or the operator's version changed.
    Platform,
}

/// Holds more facts about a member that is not Ready.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MemberExtra {
    /// True if the fleet's status does not record the member as having been Ready on its present template and disk.
    pub never_ready: bool,
    /// True if celld was last killed for lack of memory.
    pub out_of_memory: bool,
    /// True if the Pod is in `CrashLoopBackOff` because another container crashes, or because the container runtime
    /// cannot start celld at all.
    pub crash_is_not_celld: bool,
    /// Holds the message of the Pod's latest Event, if it says that the data volume cannot attach or mount.
    pub volume_event: Option<String>,
}

impl Extra {
    /// Returns the facts about the member with this name, or the defaults if there are none.
    pub fn member(&self, name: &str) -> MemberExtra {
        self.members.get(name).cloned().unwrap_or_default()
    }
}
