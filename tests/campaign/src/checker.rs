//! Judges the outcome of a run, by three questions. It knows none of the operator's rules.
//!
//! | Question | Source |
//! |---|---|
//! | Is every acknowledged write in the bucket or on a surviving disk? | The celld stand-in |
//! | Was a disk deleted that the test had not ruined? | The simulated storage driver |
//! | Did the operator cause a second member to be down? | The API server's audit log, in [`crate::disruption`] |

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use celld_testbed::{Nodes, volume_of};
use serde_json::Value;

use crate::{
    disruption,
    ledger::Entry,
    run::{CLAIMS, text},
};

/// The label of objects that are not the operator's.
pub const FOREIGN: &str = "campaign-foreign";

/// What a run has done to its disks and buckets. Disks are named by their PersistentVolumes.
#[derive(Default)]
pub struct Inventory {
    /// The `CELLD_BUCKET` of each fleet that the run has made.
    pub buckets: Vec<String>,
    /// Disks that the test has destroyed, corrupted or stranded. The loss of what only they hold is the test's doing.
    pub ruined: HashSet<String>,
    /// Disks of fleets that the test has deleted in the ordinary way. They may go, but no write may go with them.
    pub released: HashSet<String>,
}

pub fn check(entries: &[Entry], inventory: &Inventory, nodes: &Nodes) -> Result<()> {
    check_writes(inventory, nodes)?;
    check_disks(entries, inventory, nodes)?;
    check_foreign_objects(entries)?;
    disruption::check(entries)
}

fn check_writes(inventory: &Inventory, nodes: &Nodes) -> Result<()> {
    let is_ruined = |disk: &String| inventory.ruined.contains(disk);
    for name in &inventory.buckets {
        let bucket = nodes.bucket(name);
        ensure!(!bucket.was_shared, "two fleets ran on the bucket {name} at once");
        let lost = bucket.pending.iter().filter(|write| {
            let has_copy = write.disks.iter().any(|disk| !is_ruined(disk) && !nodes.is_disk_deleted(disk));
            !has_copy && !write.disks.iter().all(is_ruined)
        });
        let lost = lost.count();
        ensure!(lost == 0, "{lost} of {} acknowledged writes are lost", bucket.acknowledged);
    }
    Ok(())
}

fn check_disks(entries: &[Entry], inventory: &Inventory, nodes: &Nodes) -> Result<()> {
    for (claim, disk) in disks(entries) {
        let may_go = inventory.ruined.contains(&disk) || inventory.released.contains(&disk);
        ensure!(may_go || !nodes.is_disk_deleted(&disk), "the sound disk of {claim} was deleted");
    }
    Ok(())
}

/// Every claim that the namespace has had, by name, with the volume that would be made for it.
pub fn disks(entries: &[Entry]) -> impl Iterator<Item = (&str, String)> {
    let created = entries.iter().filter(|entry| entry.resource == CLAIMS && entry.verb == "create");
    created.map(|entry| (entry.name.as_str(), volume_of(text(&entry.object["metadata"]["uid"]))))
}

fn check_foreign_objects(entries: &[Entry]) -> Result<()> {
    let mut foreign = HashSet::new();
    for entry in entries {
        let key = (&entry.resource, &entry.name);
        ensure!(
            !entry.is_operators || !foreign.contains(&key),
            "the operator's {} touched the foreign object {}",
            entry.verb,
            entry.name
        );
        if entry.object["metadata"]["labels"].get(FOREIGN).is_some() {
            foreign.insert(key);
        }
    }
    Ok(())
}

pub fn same_ending(reference: &Value, ending: &Value) -> Result<()> {
    for (key, value) in reference.as_object().into_iter().flatten() {
        same_ending(value, &ending[key.as_str()]).context(key.clone())?;
    }
    ensure!(reference == ending, "it ends as {ending}, and with no fault as {reference}");
    Ok(())
}
