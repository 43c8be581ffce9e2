//! These steps create or delete fleets, their reservations or their namespace.

use std::thread;

use anyhow::{Result, bail, ensure};
use celld_testbed::ApiError;
use serde_json::{Value, json};

use super::REACTION_TIME;
use crate::run::{CLAIMS, CONFLICTING_FLEET, FLEET_NAME, FLEETS, FOREIGN_CLAIM, Run, require, text};

const RESERVATIONS: &str = "celldstoragereservations";

impl Run<'_> {
    /// A foreign Service has the conflicting fleet's name, and must still exist after that fleet is deleted.
    pub(super) fn add_and_delete_conflicting_fleet(&self) -> Result<()> {
        self.create_conflicting_fleet(CONFLICTING_FLEET)?;
        self.delete_fleet(CONFLICTING_FLEET)
    }

    /// Creates another fleet with the same bucket, and waits until it is refused.
    fn create_conflicting_fleet(&self, name: &str) -> Result<()> {
        self.create_fleet(name, self.bucket_number()?)?;
        self.wait_for("the conflict", || self.fleet_with_reason(name, "StorageScopeConflict"))?;
        Ok(())
    }

    /// The fleet that owns the bucket is paused, and must still get the new reservation.
    pub(super) fn delete_reservation(&self) -> Result<()> {
        self.create_conflicting_fleet("second")?;
        self.edit(&json!({"spec": {"maintenance": {"paused": true}}}))?;
        let new = self.replace_reservation()?;
        thread::sleep(REACTION_TIME);
        self.check()?;
        ensure!(
            new["spec"]["fleetUID"] == self.fleet()?["metadata"]["uid"],
            "the bucket went to the conflicting fleet"
        );
        self.edit(&json!({"spec": {"maintenance": null}}))?;
        self.delete_fleet("second")
    }

    /// Deletes the fleet's reservation, and returns the one that the operator creates in its place.
    pub(super) fn replace_reservation(&self) -> Result<Value> {
        let fleet = self.fleet()?;
        let name = text(&fleet["status"]["reservation"]);
        let old = self.wait_for("the reservation", || self.get(RESERVATIONS, name))?["metadata"]["uid"].take();
        self.wait_for("a new reservation", || {
            let stored = self.get(RESERVATIONS, name)?;
            if stored["metadata"]["uid"] == old {
                self.api.delete(RESERVATIONS, name)?;
                bail!("the old reservation still exists");
            }
            Ok(stored)
        })
    }

    /// The fleet is created again under the same name. The operator refuses the old bucket, so the fleet then gets another.
    pub(super) fn recreate(&self) -> Result<()> {
        let bucket = self.bucket_number()?;
        self.delete_fleet(FLEET_NAME)?;
        self.create_fleet(FLEET_NAME, bucket)?;
        self.wait_for("the conflict", || self.fleet_with_reason(FLEET_NAME, "StorageScopeConflict"))?;
        self.delete_fleet(FLEET_NAME)?;
        // Claims stay if the operator missed how a member stopped. The new fleet needs their names.
        self.wait_for("the old claims to be deleted", || {
            let claims = self.api.list(CLAIMS)?;
            let mut names = claims.iter().map(|claim| text(&claim["metadata"]["name"]));
            let Some(name) = names.find(|name| *name != FOREIGN_CLAIM) else { return Ok(()) };
            self.api.delete(CLAIMS, name)?;
            bail!("{name} is left")
        })?;
        self.create_fleet(FLEET_NAME, self.step_number.get())
    }

    /// Kubernetes deletes the claims, whatever the operator does.
    pub(super) fn delete_namespace(&self) -> Result<()> {
        let namespace = &self.api.namespace;
        let disks = self.all_disks()?;
        self.storage.lock().damaged_disks.extend(disks);
        self.wait_for("the namespace to be deleted", || {
            let Some(stored) = self.api.get("namespaces", namespace)? else { return Ok(()) };
            if stored["status"]["phase"] == "Active" {
                self.api.delete("namespaces", namespace)?;
            }
            bail!("{}", stored["status"])
        })
    }

    pub(super) fn delete_orphaning(&self) -> Result<()> {
        self.wait_for("the delete", || match self.api.delete_orphaning(FLEETS, FLEET_NAME) {
            Err(ApiError::Api(status)) if status.code == 404 => Ok(()),
            Err(error) => Err(error.into()),
            Ok(_) => Ok(()),
        })?;
        self.wait_for("the fleet to be deleted", || {
            require(self.api.get(FLEETS, FLEET_NAME)?.is_none(), "the fleet still exists")
        })?;
        self.check()?;
        for resource in ["statefulsets", "networkpolicies"] {
            let object = self.wait_for(resource, || Ok(self.api.get(resource, FLEET_NAME)?))?;
            let stays = object.is_some_and(|object| object["metadata"]["deletionTimestamp"].is_null());
            ensure!(stays, "the orphaning delete removed one of the {resource}");
        }
        // The next run of this worker needs the nodes.
        self.wait_for("the members to be deleted", || {
            if self.api.get("statefulsets", FLEET_NAME)?.is_some() {
                self.api.delete("statefulsets", FLEET_NAME)?;
            }
            require(self.api.list("pods")?.is_empty(), "a Pod still exists")
        })
    }

    pub(super) fn delete_while_down(&self) -> Result<()> {
        self.start_bucket_outage()?;
        self.delete_fleet(FLEET_NAME)?;
        thread::sleep(REACTION_TIME);
        Ok(())
    }

    fn bucket_number(&self) -> Result<u32> {
        Ok(self.bucket()?.rsplit('-').next().unwrap_or_default().parse()?)
    }
}
