//! These steps stop the whole fleet, or grow its disks.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::run::{CLAIMS, FLEET_NAME, FOREIGN_CLAIM, Run, image_of_version, require};

impl Run<'_> {
    pub(super) fn stop_and_start(&self) -> Result<()> {
        self.edit(&json!({"spec": {"maintenance": {"stopped": true}}}))?;
        self.wait_for("the fleet to stop", || {
            self.fleet_with_reason(FLEET_NAME, "Stopped")?;
            require(self.api.list("pods")?.is_empty(), "a Pod is left")
        })?;
        self.edit(&json!({"spec": {"maintenance": {"stopped": null}}}))
    }

    pub(super) fn upgrade_with_stop_all(&self) -> Result<()> {
        let image = image_of_version("0.5.0", 'b');
        self.edit(&json!({"spec": {"runtimeImage": image, "maintenance": {"upgradeStrategy": "StopAll"}}}))?;
        self.wait_until_provisioned()?;
        let pods = self.wait_for("the members", || Ok(self.api.list("pods")?))?;
        ensure!(pods.iter().all(|pod| pod["spec"]["containers"][0]["image"] == image), "a member has the old image");
        self.edit(&json!({"spec": {"maintenance": {"upgradeStrategy": null}}}))
    }

    /// A Bucket fleet has no claims, and restarts its members with more temporary space.
    pub(super) fn grow_disks(&self) -> Result<()> {
        self.edit(&json!({"spec": {"storage": {"sizeGiB": 12}}}))?;
        self.wait_for("the claims to grow", || {
            for claim in self.api.list(CLAIMS)?.iter().filter(|claim| claim["metadata"]["name"] != FOREIGN_CLAIM) {
                ensure!(claim["status"]["capacity"]["storage"] == "12Gi", "{}", claim["status"]);
            }
            Ok(())
        })
    }
}
