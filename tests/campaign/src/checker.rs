//! The checker asks three questions about the outcome of a run. It knows none of the operator's rules.
//!
//! | Question | Source |
//! |---|---|
//! | Is every acknowledged write in the bucket or on a surviving disk? | The celld stand-in |
//! | Was a disk deleted that the test had not damaged? | The simulated storage driver |
//! | Did the operator cause a second member to be down? | The API server's audit log, in [`crate::disruption`] |

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use celld_testbed::{Nodes, volume_of};
use serde_json::Value;

use crate::{
    audit_log::Entry,
    disruption,
    run::{CLAIMS, text},
};

/// Objects that do not belong to the operator have this label.
pub const FOREIGN_LABEL: &str = "campaign-foreign";

/// A run records here what it has done to its disks and buckets. Disks are named by their PersistentVolumes.
#[derive(Default)]
pub struct StorageRecord {
    /// This has the `CELLD_BUCKET` of each fleet that the run has created.
    pub buckets: Vec<String>,
    /// The test has destroyed or corrupted these disks, or made them unreachable. A write that only they hold may be lost.
    pub damaged_disks: HashSet<String>,
    /// The test has deleted the fleets of these disks. The disks may be deleted too, but no write may be lost with them.
    pub disks_of_deleted_fleets: HashSet<String>,
}

pub fn check(entries: &[Entry], storage: &StorageRecord, nodes: &Nodes) -> Result<()> {
    check_writes(storage, nodes)?;
    check_disks(entries, storage, nodes)?;
    check_foreign_objects(entries)?;
    disruption::check(entries)
}

fn check_writes(storage: &StorageRecord, nodes: &Nodes) -> Result<()> {
    let is_damaged = |disk: &String| storage.damaged_disks.contains(disk);
    for name in &storage.buckets {
        let bucket = nodes.bucket(name);
        ensure!(!bucket.was_shared, "two fleets ran on the bucket {name} at once");
        ensure!(!bucket.had_mixed_versions, "a member started while another version of celld could hold a lease");
        let lost = bucket.pending.iter().filter(|write| {
            let has_copy = write.disks.iter().any(|disk| !is_damaged(disk) && !nodes.is_disk_deleted(disk));
            !has_copy && !write.disks.iter().all(is_damaged)
        });
        let lost = lost.count();
        ensure!(lost == 0, "{lost} of {} acknowledged writes are lost", bucket.acknowledged);
    }
    Ok(())
}

fn check_disks(entries: &[Entry], storage: &StorageRecord, nodes: &Nodes) -> Result<()> {
    for (claim, disk) in disks(entries) {
        let may_be_deleted = storage.damaged_disks.contains(&disk) || storage.disks_of_deleted_fleets.contains(&disk);
        ensure!(may_be_deleted || !nodes.is_disk_deleted(&disk), "the healthy disk of {claim} was deleted");
    }
    Ok(())
}

/// Returns the name of every claim that the namespace has had, with the name of the volume for that claim.
pub fn disks(entries: &[Entry]) -> impl Iterator<Item = (&str, String)> {
    let created = entries.iter().filter(|entry| entry.resource == CLAIMS && entry.verb == "create");
    created.map(|entry| (entry.name.as_str(), volume_of(text(&entry.object["metadata"]["uid"]))))
}

fn check_foreign_objects(entries: &[Entry]) -> Result<()> {
    let mut foreign = HashSet::new();
    for entry in entries {
        let key = (&entry.resource, &entry.name);
        ensure!(
            !entry.is_by_operator || !foreign.contains(&key),
            "the operator's {} touched the foreign object {}",
            entry.verb,
            entry.name
        );
        if entry.object["metadata"]["labels"].get(FOREIGN_LABEL).is_some() {
            foreign.insert(key);
        }
    }
    Ok(())
}

/// Checks that a run ended in the same state as its baseline. The error names the innermost key that differs.
pub fn check_same_state(baseline: &Value, state: &Value) -> Result<()> {
    for (key, value) in baseline.as_object().into_iter().flatten() {
        check_same_state(value, &state[key.as_str()]).context(key.clone())?;
    }
    ensure!(baseline == state, "it ends as {state}, and with no fault as {baseline}");
    Ok(())
}
