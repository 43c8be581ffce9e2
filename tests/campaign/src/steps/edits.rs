//! Steps that change the fleet's template or its count.

use std::thread;

use anyhow::{Result, ensure};
use celld_testbed::{Load, PodFault};
use serde_json::{Value, json};

use super::CHANCE;
use crate::run::{FLEETS, NAME, Run, holds, image, text};

impl Run<'_> {
    pub(super) fn edit_template(&self) -> Result<()> {
        self.set_variable(&self.serial.get().to_string())
    }

    pub(super) fn make_invalid_edit(&self) -> Result<()> {
        self.edit(&json!({"spec": {"execution": {"memoryRequest": "2Gi"}}}))?;
        self.until("the refusal", || self.reporting(NAME, "InvalidConfiguration"))?;
        self.edit(&json!({"spec": {"execution": null}}))
    }

    /// Runs an image from this registry for hours, and reverts it.
    pub(super) fn try_image(&self, registry: &str, waiting_reason: &str) -> Result<()> {
        self.skip(super::HOUR)?;
        self.stall_roll(registry, waiting_reason)?;
        self.wait_hours()?;
        self.edit(&json!({"spec": {"runtimeImage": image("registry")}}))
    }

    pub(super) fn swap_plugin(&self) -> Result<()> {
        let mark = self.serial.get();
        self.stage.set_mark(self.lane, mark)?;
        self.until("the new template", || {
            holds(self.workload()?.to_string().contains(&format!("mark-{mark}")), "it is the old")
        })
    }

    pub(super) fn edit_twice(&self) -> Result<()> {
        let second = json!([{"name": "CELLD_EDIT", "value": format!("second-{}", self.serial.get())}]);
        self.interrupt_roll("shop-0", &second)
    }

    pub(super) fn revert_during_roll(&self) -> Result<()> {
        let member = format!("shop-{}", self.count()? - 2);
        self.interrupt_roll(&member, &self.fleet()?["spec"]["env"])
    }

    /// Starts a roll, keeps one member from returning from it, and meanwhile sets `spec.env` to this.
    fn interrupt_roll(&self, member: &str, env: &Value) -> Result<()> {
        let nodes = &self.stage.cluster.nodes;
        let value = format!("first-{}", self.serial.get());
        nodes.break_member(&self.api.namespace, member, PodFault::SlowStart);
        self.set_variable(&value)?;
        self.await_pod(member, "restarted", |pod| pod["spec"].to_string().contains(&value))?;
        self.edit(&json!({"spec": {"env": env}}))?;
        self.await_observed_edit()?;
        nodes.revive_member(&self.api.namespace, member);
        Ok(())
    }

    /// The member that is down must get the edit, and no other may be restarted until it is back.
    pub(super) fn edit_while_down(&self) -> Result<()> {
        let nodes = &self.stage.cluster.nodes;
        let value = format!("correction-{}", self.serial.get());
        nodes.break_member(&self.api.namespace, "shop-0", PodFault::OutOfMemory);
        self.await_down("shop-0")?;
        self.set_variable(&value)?;
        self.await_pod("shop-0", "corrected", |pod| pod["spec"].to_string().contains(&value))?;
        thread::sleep(CHANCE);
        nodes.revive_member(&self.api.namespace, "shop-0");
        Ok(())
    }

    pub(super) fn recreate_pod_in_stalled_roll(&self) -> Result<()> {
        self.stall_roll("unreachable", "ImagePullBackOff")?;
        self.evict("shop-0")?;
        thread::sleep(CHANCE);
        let pod = self.until("the member", || self.get("pods", "shop-0"))?;
        ensure!(!pod["spec"].to_string().contains("unreachable."), "the bad template took a second member down");
        self.await_ready("shop-0")?;
        self.edit(&json!({"spec": {"runtimeImage": image("registry")}}))
    }

    /// The plugin wants one member for each hundred resident cells. Its history is lost while it has added one.
    pub(super) fn scale_by_plugin(&self) -> Result<()> {
        let count = self.count()?;
        let capacity = json!({
            "mode": "Automatic",
            "minReplicas": count,
            "maxReplicas": count + 1,
            "sampleIntervalSeconds": 5,
            "scaleOutCooldownSeconds": 30,
            "scaleInCooldownSeconds": 60,
        });
        self.edit(&json!({"spec": {"capacity": capacity}}))?;
        self.await_count_for(101, count + 1)?;
        let generation = self.until("the workload", || self.workload())?["metadata"]["generation"].take();
        self.replace_reservation()?;
        thread::sleep(CHANCE);
        let workload = self.until("the workload", || self.workload())?;
        ensure!(workload["metadata"]["generation"] == generation, "the loss of the reservation removed a member");
        self.await_count_for(1, count)?;
        self.edit(&json!({"spec": {"capacity": null}}))
    }

    /// Gives every member so many resident cells, and waits until the fleet has this many members.
    fn await_count_for(&self, resident_cells: u64, wanted: i64) -> Result<()> {
        self.until("the plugin's count", || {
            for pod in self.api.list("pods")? {
                let load = Load { resident_cells, ..Load::default() };
                self.stage.cluster.nodes.set_load(&self.api.namespace, text(&pod["metadata"]["name"]), load);
            }
            let status = self.get(FLEETS, NAME)?["status"].take();
            ensure!(status["readyReplicas"] == wanted && status["replicas"] == wanted, "{status}");
            Ok(())
        })
    }

    fn stall_roll(&self, registry: &str, waiting_reason: &str) -> Result<()> {
        self.edit(&json!({"spec": {"runtimeImage": image(registry)}}))?;
        self.until("a Pod to be stuck", || {
            holds(json!(self.api.list("pods")?).to_string().contains(waiting_reason), "none is")
        })
    }

    fn set_variable(&self, value: &str) -> Result<()> {
        self.edit(&json!({"spec": {"env": [{"name": "CELLD_EDIT", "value": value}]}}))
    }

    fn await_observed_edit(&self) -> Result<()> {
        self.until("the operator to see the edit", || {
            let fleet = self.get(FLEETS, NAME)?;
            holds(fleet["status"]["observedGeneration"] == fleet["metadata"]["generation"], "it has not")
        })?;
        thread::sleep(CHANCE);
        Ok(())
    }
}
