//! The `extra` of a healing plugin's input, and what counts as evidence against a disk.

mod evidence;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::evidence::{Evidence, NoEvidence, Symptoms, image_or_configuration_wait};

/// The facts that a healing plugin gets beside those of the WIT. Times are milliseconds since the Unix epoch.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Extra {
    /// Since when this operator process has seen the same members down for the same cause, and the same claims, under
    /// this healing plugin. It is measured on a monotonic clock, and no delay starts earlier.
    pub observed_since: i64,
    /// Whether the fleet's binding sets `replaceDisksWithoutEvidence`.
    pub replace_without_evidence: bool,
    /// Who made a change that the fleet's objects do not have yet, if there is one.
    pub pending_change: Option<Author>,
    /// True if the pending change and `rollout.change` are known to leave the Pods' placement and volumes as they were.
    pub changes_keep_placement: bool,
    /// When the operator last replaced one of the fleet's disks that still existed.
    pub last_replacement_at: Option<i64>,
    /// Why a new claim or Pod could not be made now, as part of a sentence.
    pub missing_prerequisite: Option<String>,
    /// More about each member that is not Ready, by its name.
    pub members: BTreeMap<String, MemberExtra>,
}

/// Who made a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    /// Someone edited the fleet.
    Owner,
    /// A plugin, its settings or the operator's version changed.
    Platform,
}

/// More about a member that is not Ready.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MemberExtra {
    /// True unless the operator has seen the member Ready on its present template and disk.
    pub never_ready: bool,
    /// Whether celld was last killed for lack of memory.
    pub out_of_memory: bool,
    /// Whether the `CrashLoopBackOff` among the Pod's waiting reasons is not that of celld exiting. Another container
    /// crashes, or the runtime cannot start celld at all.
    pub crash_is_not_celld: bool,
    /// The message of the Pod's latest Event, if that says that the data volume cannot attach or mount.
    pub volume_event: Option<String>,
}

impl Extra {
    /// The facts about one member; the defaults if there are none.
    pub fn member(&self, name: &str) -> MemberExtra {
        self.members.get(name).cloned().unwrap_or_default()
    }
}
