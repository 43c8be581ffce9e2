//! These steps change the fleet's Pod template or its replica count.

use std::thread;

use anyhow::{Result, ensure};
use celld_testbed::{Load, PodFault};
use serde_json::{Value, json};

use super::REACTION_TIME;
use crate::{
    environment::toleration_key,
    run::{FLEET_NAME, FLEETS, Run, image, require, text},
};

impl Run<'_> {
    pub(super) fn edit_template(&self) -> Result<()> {
        self.set_variable(&self.step_number.get().to_string())
    }

    pub(super) fn make_invalid_edit(&self) -> Result<()> {
        self.edit(&json!({"spec": {"execution": {"memoryRequest": "2Gi"}}}))?;
        self.wait_for("the refusal", || self.fleet_with_reason(FLEET_NAME, "InvalidConfiguration"))?;
        self.edit(&json!({"spec": {"execution": null}}))
    }

    /// Runs an image from this registry for hours, and reverts it.
    pub(super) fn try_image(&self, registry: &str, waiting_reason: &str) -> Result<()> {
        self.skip_time(super::HOUR)?;
        self.stall_roll(registry, waiting_reason)?;
        self.skip_hours()?;
        self.edit(&json!({"spec": {"runtimeImage": image("registry")}}))
    }

    pub(super) fn swap_plugin(&self) -> Result<()> {
        let number = self.step_number.get();
        self.environment.set_toleration(self.worker, number)?;
        self.wait_for("the new template", || {
            require(self.workload()?.to_string().contains(&toleration_key(number)), "the workload has the old template")
        })
    }

    pub(super) fn edit_twice(&self) -> Result<()> {
        let second = json!([{"name": "CELLD_EDIT", "value": format!("second-{}", self.step_number.get())}]);
        self.interrupt_roll("shop-0", &second)
    }

    pub(super) fn revert_during_roll(&self) -> Result<()> {
        let member = format!("shop-{}", self.replicas()? - 2);
        self.interrupt_roll(&member, &self.fleet()?["spec"]["env"])
    }

    /// Starts a roll, keeps one member from returning from it, and meanwhile sets `spec.env` to `env`.
    fn interrupt_roll(&self, member: &str, env: &Value) -> Result<()> {
        let nodes = &self.environment.cluster.nodes;
        let value = format!("first-{}", self.step_number.get());
        nodes.break_member(&self.api.namespace, member, PodFault::SlowStart);
        self.set_variable(&value)?;
        self.wait_for_pod(member, "restarted", |pod| pod["spec"].to_string().contains(&value))?;
        self.edit(&json!({"spec": {"env": env}}))?;
        self.wait_for_observed_edit()?;
        nodes.fix_member(&self.api.namespace, member);
        Ok(())
    }

    /// The member that is down must get the edit, and no other may be restarted until it is back.
    pub(super) fn edit_while_down(&self) -> Result<()> {
        let nodes = &self.environment.cluster.nodes;
        let value = format!("correction-{}", self.step_number.get());
        nodes.break_member(&self.api.namespace, "shop-0", PodFault::OutOfMemory);
        self.wait_for_down("shop-0")?;
        self.set_variable(&value)?;
        self.wait_for_pod("shop-0", "corrected", |pod| pod["spec"].to_string().contains(&value))?;
        thread::sleep(REACTION_TIME);
        nodes.fix_member(&self.api.namespace, "shop-0");
        Ok(())
    }

    pub(super) fn recreate_pod_in_stalled_roll(&self) -> Result<()> {
        self.stall_roll("unreachable", "ImagePullBackOff")?;
        self.evict("shop-0")?;
        thread::sleep(REACTION_TIME);
        let pod = self.wait_for("the member", || self.get("pods", "shop-0"))?;
        ensure!(!pod["spec"].to_string().contains("unreachable."), "the bad template took a second member down");
        self.wait_for_ready("shop-0")?;
        self.edit(&json!({"spec": {"runtimeImage": image("registry")}}))
    }

    /// The plugin wants one member for each hundred resident cells. The reservation is deleted after the scale-out.
    pub(super) fn scale_by_plugin(&self) -> Result<()> {
        let count = self.replicas()?;
        let capacity = json!({
            "mode": "Automatic",
            "minReplicas": count,
            "maxReplicas": count + 1,
            "sampleIntervalSeconds": 5,
            "scaleOutCooldownSeconds": 30,
            "scaleInCooldownSeconds": 60,
        });
        self.edit(&json!({"spec": {"capacity": capacity}}))?;
        self.set_load_and_wait_for_replicas(101, count + 1)?;
        let generation = self.wait_for("the workload", || self.workload())?["metadata"]["generation"].take();
        self.replace_reservation()?;
        thread::sleep(REACTION_TIME);
        let workload = self.wait_for("the workload", || self.workload())?;
        ensure!(workload["metadata"]["generation"] == generation, "the loss of the reservation removed a member");
        self.set_load_and_wait_for_replicas(1, count)?;
        self.edit(&json!({"spec": {"capacity": null}}))
    }

    /// Gives every member this many resident cells, and waits until the fleet has `wanted` members.
    fn set_load_and_wait_for_replicas(&self, resident_cells: u64, wanted: i64) -> Result<()> {
        self.wait_for("the plugin's count", || {
            for pod in self.api.list("pods")? {
                let load = Load { resident_cells, ..Load::default() };
                self.environment.cluster.nodes.set_load(&self.api.namespace, text(&pod["metadata"]["name"]), load);
            }
            let status = self.get(FLEETS, FLEET_NAME)?["status"].take();
            ensure!(status["readyReplicas"] == wanted && status["replicas"] == wanted, "{status}");
            Ok(())
        })
    }

    fn stall_roll(&self, registry: &str, waiting_reason: &str) -> Result<()> {
        self.edit(&json!({"spec": {"runtimeImage": image(registry)}}))?;
        self.wait_for("a Pod to be stuck", || {
            require(json!(self.api.list("pods")?).to_string().contains(waiting_reason), "no Pod is stuck")
        })
    }

    fn set_variable(&self, value: &str) -> Result<()> {
        self.edit(&json!({"spec": {"env": [{"name": "CELLD_EDIT", "value": value}]}}))
    }

    fn wait_for_observed_edit(&self) -> Result<()> {
        self.wait_for("the operator to see the edit", || {
            let fleet = self.get(FLEETS, FLEET_NAME)?;
            require(
                fleet["status"]["observedGeneration"] == fleet["metadata"]["generation"],
                "the status is for an older generation",
            )
        })?;
        thread::sleep(REACTION_TIME);
        Ok(())
    }
}
