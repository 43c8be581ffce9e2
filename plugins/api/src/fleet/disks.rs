//! What the operator has stored about a PersistentFleet's disks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Time;

/// Records the facts by which the operator decides whether it may delete a disk. If the record is missing, deleting the
/// fleet keeps its disks. Healing does not need the record for a Lost claim, or under replaceDisksWithoutEvidence.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiskStatus {
    /// state says what the disks may hold. Unused means that this fleet created the claims and no member has been
    /// Ready. InUse means that the disks may hold writes that the bucket lacks. Stopping means that the fleet is being
    /// deleted and every member was Ready. Uploaded means that every member then stopped cleanly. Deleting the fleet
    /// deletes only Unused and Uploaded disks.
    #[serde(default)]
    pub state: DiskState,
    /// stoppingMembers is the number of members that must stop cleanly for the state to go from Stopping to Uploaded.
    pub stopping_members: Option<i32>,
    /// readyRevision is the StatefulSet revision that readyClaims refers to.
    pub ready_revision: Option<String>,
    /// readyClaims lists the UIDs of the claims whose members have been Ready on readyRevision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ready_claims: Vec<String>,
    /// joiningMembers lists the ordinals of the members that have not been Ready since they were added. A scale-in does
    /// not wait for these members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joining_members: Vec<i32>,
    /// lastReplacement records when the operator last replaced a disk that still existed. The operator replaces at most
    /// one such disk in 24 hours.
    pub last_replacement: Option<DiskReplacement>,
}

/// Describes what a fleet's disks may hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DiskState {
    /// This fleet created the claims, and no member has been Ready.
    Unused,
    /// The disks may hold writes that the bucket lacks.
    #[default]
    InUse,
    /// The fleet is being deleted, and every member was Ready when it was told to stop.
    Stopping,
    /// Every member stopped cleanly during the deletion, so the bucket has every write.
    Uploaded,
}

/// Records one replacement of a disk. It is stored just before the claim is deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiskReplacement {
    /// member names the member whose disk was replaced.
    pub member: String,
    /// claimUID is the UID of the replaced claim. The replacement counts only once that claim is deleted.
    #[serde(rename = "claimUID")]
    pub claim_uid: String,
    /// time is when the disk was replaced, in RFC 3339.
    pub time: Time,
}
