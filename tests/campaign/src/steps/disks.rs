//! Steps that harm disks or claims.

use std::{thread, time::Duration};

use anyhow::{Result, ensure};
use celld_testbed::{Nodes, WatchFault};
use serde_json::{Value, json};

use super::{CHANCE, HOUR};
use crate::run::{CLAIMS, FLEETS, NAME, Run, condition, holds};

const HOLD_DISKS: &str = "celld.eric.dev/hold-disks";
const VOLUMES: &str = "persistentvolumes";
/// Longer than the operator waits between two replacements.
const OVER_A_DAY: Duration = Duration::from_hours(25);

impl Run<'_> {
    pub(super) fn lose_disk(&self) -> Result<()> {
        let disk = self.disk("shop-0")?;
        self.inventory.lock().ruined.insert(disk.clone());
        self.stage.cluster.nodes.lose_disk(&self.api.namespace, "data-shop-0");
        self.await_fresh_disk("shop-0", &disk)
    }

    /// Harms member 0's disk for good, and waits until it has a fresh one.
    pub(super) fn ruin_disk(&self, harm: fn(&Nodes, &str)) -> Result<()> {
        let disk = self.disk("shop-0")?;
        self.inventory.lock().ruined.insert(disk.clone());
        harm(&self.stage.cluster.nodes, &disk);
        self.evict("shop-0")?;
        self.await_fresh_disk("shop-0", &disk)
    }

    /// The disk is sound again before the operator's delete arrives, so it must stay. With no fault, holding the disks
    /// takes the place of holding the request.
    pub(super) fn recover_late(&self) -> Result<()> {
        let nodes = &self.stage.cluster.nodes;
        let is_faulty = self.schedule.fault.is_some();
        self.wire.lock().held_deletes = is_faulty.then_some(0);
        self.hold_disks(!is_faulty)?;
        let disk = self.disk("shop-0")?;
        nodes.corrupt_disk(&disk);
        self.evict("shop-0")?;
        self.skip_until("the delete", OVER_A_DAY, || holds(self.wire.lock().held_deletes != Some(0), "none has come"))?;
        nodes.mend_disk(&disk);
        self.await_ready("shop-0")?;
        self.wire.lock().held_deletes = None;
        thread::sleep(CHANCE);
        self.hold_disks(false)
    }

    /// Both members crash on sound disks. One crashing member looks like a bad disk, and two do not.
    pub(super) fn take_two_down(&self) -> Result<()> {
        let nodes = &self.stage.cluster.nodes;
        let namespace = &self.api.namespace;
        let harm = |fault| self.schedule.fault.inspect(|_| self.stage.proxy.harm_watches(namespace, fault));
        self.hold_disks(true)?;
        nodes.crash_member(namespace, "shop-0");
        self.evict("shop-0")?;
        self.skip(OVER_A_DAY)?;
        self.wait_hours()?;
        harm(WatchFault::Stall);
        nodes.crash_member(namespace, "shop-1");
        self.await_down("shop-1")?;
        self.hold_disks(false)?;
        thread::sleep(CHANCE);
        // With stalled watches, a wrong replacement would hang, and the run would time out before the checker saw it.
        harm(WatchFault::Resume);
        nodes.revive_member(namespace, "shop-0");
        self.await_ready("shop-0")?;
        nodes.revive_member(namespace, "shop-1");
        Ok(())
    }

    /// The outage leaves writes that only the disks have.
    pub(super) fn delete_claims(&self) -> Result<()> {
        let nodes = &self.stage.cluster.nodes;
        let bucket = self.bucket()?;
        let members: Vec<_> = (0..self.count()?).map(|ordinal| format!("shop-{ordinal}")).collect();
        let disks = members.iter().map(|member| self.disk(member)).collect::<Result<Vec<_>>>()?;
        self.skip(HOUR)?;
        nodes.set_bucket_down(&bucket, true);
        for member in &members {
            self.until("the delete", || Ok(self.api.delete(CLAIMS, &format!("data-{member}"))?))?;
        }
        self.wait_hours()?;
        self.rescue(&disks)?;
        nodes.set_bucket_down(&bucket, false);
        self.settle()?;
        let now = members.iter().map(|member| self.disk(member)).collect::<Result<Vec<_>>>()?;
        ensure!(now == disks, "the members did not return on their own disks");
        Ok(())
    }

    /// The steps of "Rescuing deleted claims" in the manual.
    fn rescue(&self, disks: &[String]) -> Result<()> {
        let patch_volumes = |patch: Value| {
            disks
                .iter()
                .try_for_each(|disk| self.until(disk, || Ok(self.api.patch(VOLUMES, disk, &patch).map(drop)?)))
        };
        patch_volumes(json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}))?;
        self.edit(&json!({"spec": {"maintenance": {"paused": true}}}))?;
        self.until("the pause", || {
            holds(condition(&self.get(FLEETS, NAME)?, "MaintenancePaused")["status"] == "True", "it is not seen")
        })?;
        self.until("the claims to go", || {
            if self.api.get("statefulsets", NAME)?.is_some() {
                self.api.delete("statefulsets", NAME)?;
            }
            let is_going = |claim: &Value| claim["metadata"]["deletionTimestamp"].is_string();
            holds(!self.api.list(CLAIMS)?.iter().any(is_going), "some are left")
        })?;
        patch_volumes(json!({"spec": {"claimRef": {"uid": null, "resourceVersion": null}}}))?;
        self.edit(&json!({"spec": {"maintenance": null}}))?;
        self.until("the new claims", || {
            for disk in disks {
                ensure!(self.get(VOLUMES, disk)?["status"]["phase"] == "Bound", "{disk} is not bound");
            }
            Ok(())
        })?;
        patch_volumes(json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}}))
    }

    pub(super) fn await_fresh_disk(&self, member: &str, old: &str) -> Result<()> {
        self.skip_until("a fresh disk", OVER_A_DAY, || {
            let claim = self.get(CLAIMS, &format!("data-{member}"))?;
            ensure!(claim["spec"]["volumeName"] != old, "{}", condition(&self.get(FLEETS, NAME)?, "Ready"));
            Ok(())
        })
    }

    fn hold_disks(&self, are_held: bool) -> Result<()> {
        self.edit(&json!({"metadata": {"annotations": {HOLD_DISKS: are_held.then_some("true")}}}))
    }
}
