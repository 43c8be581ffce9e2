//! These steps damage disks or delete claims.

use std::{thread, time::Duration};

use anyhow::{Result, ensure};
use celld_testbed::{Nodes, WatchFault};
use serde_json::{Value, json};

use super::{HOUR, REACTION_TIME};
use crate::run::{CLAIMS, FLEET_NAME, FLEETS, Run, condition, require};

const HOLD_DISKS: &str = "celld.eric.dev/hold-disks";
const VOLUMES: &str = "persistentvolumes";
/// This is longer than the operator waits between two disk replacements.
const OVER_A_DAY: Duration = Duration::from_hours(25);

impl Run<'_> {
    pub(super) fn lose_disk(&self) -> Result<()> {
        let disk = self.disk("shop-0")?;
        self.storage.lock().damaged_disks.insert(disk.clone());
        self.environment.cluster.nodes.lose_disk(&self.api.namespace, "data-shop-0");
        self.wait_for_fresh_disk("shop-0", &disk)
    }

    /// Damages member 0's disk permanently, and waits until the member has a fresh disk.
    pub(super) fn damage_disk(&self, damage: fn(&Nodes, &str)) -> Result<()> {
        let disk = self.disk("shop-0")?;
        self.storage.lock().damaged_disks.insert(disk.clone());
        damage(&self.environment.cluster.nodes, &disk);
        self.evict("shop-0")?;
        self.wait_for_fresh_disk("shop-0", &disk)
    }

    /// The disk is healthy again before the operator's delete arrives, so the disk must stay. The baseline sets the
    /// `hold-disks` annotation instead of delaying the delete.
    pub(super) fn recover_late(&self) -> Result<()> {
        let nodes = &self.environment.cluster.nodes;
        let has_fault = self.schedule.fault.is_some();
        self.fault_state.lock().delayed_pod_deletes = has_fault.then_some(0);
        self.hold_disks(!has_fault)?;
        let disk = self.disk("shop-0")?;
        nodes.corrupt_disk(&disk);
        self.evict("shop-0")?;
        self.skip_time_until("the delete", OVER_A_DAY, || {
            require(self.fault_state.lock().delayed_pod_deletes != Some(0), "no delete has arrived")
        })?;
        nodes.fix_disk(&disk);
        self.wait_for_ready("shop-0")?;
        self.fault_state.lock().delayed_pod_deletes = None;
        thread::sleep(REACTION_TIME);
        self.hold_disks(false)
    }

    /// Both members crash on healthy disks. One crashing member looks like a bad disk, and two do not.
    pub(super) fn take_two_down(&self) -> Result<()> {
        let nodes = &self.environment.cluster.nodes;
        let namespace = &self.api.namespace;
        let has_fault = self.schedule.fault.is_some();
        self.hold_disks(true)?;
        nodes.crash_member(namespace, "shop-0");
        self.evict("shop-0")?;
        self.skip_time(OVER_A_DAY)?;
        self.skip_hours()?;
        if has_fault {
            self.environment.proxy.inject_watch_fault(namespace, WatchFault::Stall);
        }
        nodes.crash_member(namespace, "shop-1");
        self.wait_for_down("shop-1")?;
        self.hold_disks(false)?;
        thread::sleep(REACTION_TIME);
        // With stalled watches, a wrong replacement would hang, and the run would time out before the checker saw it.
        if has_fault {
            self.environment.proxy.inject_watch_fault(namespace, WatchFault::Resume);
        }
        nodes.fix_member(namespace, "shop-0");
        self.wait_for_ready("shop-0")?;
        nodes.fix_member(namespace, "shop-1");
        Ok(())
    }

    /// The claims are deleted during a bucket outage, so that some writes exist only on the disks.
    pub(super) fn delete_claims(&self) -> Result<()> {
        let nodes = &self.environment.cluster.nodes;
        let bucket = self.bucket()?;
        let members: Vec<_> = (0..self.replicas()?).map(|ordinal| format!("shop-{ordinal}")).collect();
        let disks = members.iter().map(|member| self.disk(member)).collect::<Result<Vec<_>>>()?;
        self.skip_time(HOUR)?;
        nodes.set_bucket_down(&bucket, true);
        for member in &members {
            self.wait_for("the delete", || Ok(self.api.delete(CLAIMS, &format!("data-{member}"))?))?;
        }
        self.skip_hours()?;
        self.rescue(&disks)?;
        nodes.set_bucket_down(&bucket, false);
        self.wait_until_provisioned()?;
        let disks_after = members.iter().map(|member| self.disk(member)).collect::<Result<Vec<_>>>()?;
        ensure!(disks_after == disks, "the members did not return on their own disks");
        Ok(())
    }

    /// Follows the procedure "Rescuing deleted claims" in the manual.
    fn rescue(&self, disks: &[String]) -> Result<()> {
        let patch_volumes = |patch: Value| {
            for disk in disks {
                self.wait_for(disk, || Ok(self.api.patch(VOLUMES, disk, &patch)?))?;
            }
            anyhow::Ok(())
        };
        patch_volumes(json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}))?;
        self.edit(&json!({"spec": {"maintenance": {"paused": true}}}))?;
        self.wait_for("the pause", || {
            require(
                condition(&self.get(FLEETS, FLEET_NAME)?, "MaintenancePaused")["status"] == "True",
                "the fleet is not paused",
            )
        })?;
        self.wait_for("the claims to be deleted", || {
            if self.api.get("statefulsets", FLEET_NAME)?.is_some() {
                self.api.delete("statefulsets", FLEET_NAME)?;
            }
            let is_terminating = |claim: &Value| claim["metadata"]["deletionTimestamp"].is_string();
            require(!self.api.list(CLAIMS)?.iter().any(is_terminating), "a claim is still terminating")
        })?;
        patch_volumes(json!({"spec": {"claimRef": {"uid": null, "resourceVersion": null}}}))?;
        self.edit(&json!({"spec": {"maintenance": null}}))?;
        self.wait_for("the new claims", || {
            for disk in disks {
                ensure!(self.get(VOLUMES, disk)?["status"]["phase"] == "Bound", "{disk} is not bound");
            }
            Ok(())
        })?;
        patch_volumes(json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}}))
    }

    pub(super) fn wait_for_fresh_disk(&self, member: &str, old: &str) -> Result<()> {
        self.skip_time_until("a fresh disk", OVER_A_DAY, || {
            let claim = self.get(CLAIMS, &format!("data-{member}"))?;
            ensure!(claim["spec"]["volumeName"] != old, "{}", condition(&self.get(FLEETS, FLEET_NAME)?, "Ready"));
            Ok(())
        })
    }

    fn hold_disks(&self, are_held: bool) -> Result<()> {
        self.edit(&json!({"metadata": {"annotations": {HOLD_DISKS: are_held.then_some("true")}}}))
    }
}
