//! Steps that create or delete fleets, their reservations or their namespace.

use std::thread;

use anyhow::{Result, bail, ensure};
use celld_testbed::ApiError;
use serde_json::{Value, json};

use super::CHANCE;
use crate::run::{CLAIMS, FLEETS, FOREIGN_CLAIM, NAME, Run, holds, text};

const RESERVATIONS: &str = "celldstoragereservations";

impl Run<'_> {
    /// A foreign Service has this rival's name, and must outlast it.
    pub(super) fn refuse_rival(&self) -> Result<()> {
        self.add_rival("rival")?;
        self.delete("rival")
    }

    /// Creates another fleet with the same bucket, and waits until it is refused.
    fn add_rival(&self, name: &str) -> Result<()> {
        self.create(name, self.bucket_number()?)?;
        self.until("the conflict", || self.reporting(name, "StorageScopeConflict")).map(drop)
    }

    /// The owner is paused, which must not cost it the bucket.
    pub(super) fn delete_reservation(&self) -> Result<()> {
        self.add_rival("second")?;
        self.edit(&json!({"spec": {"maintenance": {"paused": true}}}))?;
        let new = self.replace_reservation()?;
        thread::sleep(CHANCE);
        self.check()?;
        ensure!(new["spec"]["fleetUID"] == self.fleet()?["metadata"]["uid"], "the bucket went to the rival");
        self.edit(&json!({"spec": {"maintenance": null}}))?;
        self.delete("second")
    }

    /// Deletes the fleet's reservation, and gives the one that the operator makes in its place.
    pub(super) fn replace_reservation(&self) -> Result<Value> {
        let fleet = self.fleet()?;
        let name = text(&fleet["status"]["reservation"]);
        let old = self.until("the reservation", || self.get(RESERVATIONS, name))?["metadata"]["uid"].take();
        self.until("a new reservation", || {
            let stored = self.get(RESERVATIONS, name)?;
            if stored["metadata"]["uid"] == old {
                self.api.delete(RESERVATIONS, name)?;
                bail!("it is the old one");
            }
            Ok(stored)
        })
    }

    /// The fleet comes back under its name. It is refused its old bucket, and then gets another.
    pub(super) fn recreate(&self) -> Result<()> {
        let bucket = self.bucket_number()?;
        self.delete(NAME)?;
        self.create(NAME, bucket)?;
        self.until("the conflict", || self.reporting(NAME, "StorageScopeConflict"))?;
        self.delete(NAME)?;
        // Claims stay if the operator missed how a member stopped. The new fleet needs their names.
        self.until("the old claims to go", || {
            let claims = self.api.list(CLAIMS)?;
            let mut names = claims.iter().map(|claim| text(&claim["metadata"]["name"]));
            let Some(name) = names.find(|name| *name != FOREIGN_CLAIM) else { return Ok(()) };
            self.api.delete(CLAIMS, name)?;
            bail!("{name} is left")
        })?;
        self.create(NAME, self.serial.get())
    }

    /// Kubernetes deletes the claims, whatever the operator does.
    pub(super) fn delete_namespace(&self) -> Result<()> {
        let namespace = &self.api.namespace;
        let disks = self.all_disks()?;
        self.inventory.lock().ruined.extend(disks);
        self.until("the namespace to go", || {
            let Some(stored) = self.api.get("namespaces", namespace)? else { return Ok(()) };
            if stored["status"]["phase"] == "Active" {
                self.api.delete("namespaces", namespace)?;
            }
            bail!("{}", stored["status"])
        })
    }

    pub(super) fn delete_orphaning(&self) -> Result<()> {
        self.until("the delete", || match self.api.delete_orphaning(FLEETS, NAME) {
            Err(ApiError::Api(status)) if status.code == 404 => Ok(()),
            other => Ok(other.map(drop)?),
        })?;
        self.until("the fleet to go", || holds(self.api.get(FLEETS, NAME)?.is_none(), "it stays"))?;
        self.check()?;
        for resource in ["statefulsets", "networkpolicies"] {
            let object = self.until(resource, || Ok(self.api.get(resource, NAME)?))?;
            let stays = object.is_some_and(|object| object["metadata"]["deletionTimestamp"].is_null());
            ensure!(stays, "the orphaning delete removed one of the {resource}");
        }
        // The next run on this lane needs the nodes.
        self.until("the members to go", || {
            if self.api.get("statefulsets", NAME)?.is_some() {
                self.api.delete("statefulsets", NAME)?;
            }
            holds(self.api.list("pods")?.is_empty(), "some are left")
        })
    }

    pub(super) fn delete_while_down(&self) -> Result<()> {
        self.start_bucket_outage()?;
        self.delete(NAME)?;
        thread::sleep(CHANCE);
        Ok(())
    }

    fn bucket_number(&self) -> Result<u32> {
        Ok(self.bucket()?.rsplit('-').next().unwrap_or_default().parse()?)
    }
}
