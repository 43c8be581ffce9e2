//! What the operator has stored about a PersistentFleet's disks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Time;

/// The record by which the operator decides whether it may delete a disk. Without the record, the disks stay.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiskStatus {
    /// What the disks may hold. Unused: this fleet created the claims, and no member has been Ready. InUse: the disks
    /// may hold writes that the bucket lacks. Stopping: the fleet is being deleted, and every member was Ready.
    /// Uploaded: every member then stopped cleanly. Deleting the fleet deletes only Unused and Uploaded disks.
    #[serde(default)]
    pub state: DiskState,
    /// In the state Stopping, how many members must stop cleanly.
    pub stopping_members: Option<i32>,
    /// The StatefulSet revision that readyClaims refers to.
    pub ready_revision: Option<String>,
    /// The UIDs of the claims whose members have been Ready on readyRevision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ready_claims: Vec<String>,
    /// The ordinals of the members that have not been Ready since a scale-out added them. A scale-in does not wait for
    /// these members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joining_members: Vec<i32>,
    /// The last time that the operator replaced a disk that still existed. It replaces at most one in 24 hours.
    pub last_replacement: Option<DiskReplacement>,
}

/// What a fleet's disks may hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DiskState {
    /// This fleet created the claims, and no member has been Ready.
    Unused,
    /// The disks may hold writes that the bucket lacks.
    #[default]
    InUse,
    /// The fleet is being deleted, and every member was Ready when it was told to stop.
    Stopping,
    /// Every member then stopped cleanly, so the bucket has every write.
    Uploaded,
}

/// One replacement of a disk. It is stored just before the claim is deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiskReplacement {
    /// The name of the member whose disk was replaced.
    pub member: String,
    /// The UID of the claim that was deleted. While that claim still exists, the replacement does not count.
    #[serde(rename = "claimUID")]
    pub claim_uid: String,
    /// When the disk was replaced, in RFC 3339.
    pub time: Time,
}
