//! In these steps, members go down for a reason other than their disks.

use std::{thread, time::Duration};

use anyhow::{Context, Result, ensure};
use celld_testbed::PodFault;
use serde_json::{Value, json};

use super::{HOUR, REACTION_TIME};
use crate::{
    environment,
    run::{FLEET_NAME, FLEETS, Run, condition, require, text},
};

fn is_unschedulable(pod: &Value) -> bool {
    condition(pod, "PodScheduled")["reason"] == "Unschedulable"
}

impl Run<'_> {
    pub(super) fn lose_node(&self) -> Result<()> {
        let pod = self.wait_for("the member", || self.get("pods", "shop-0"))?;
        self.stop_node(text(&pod["spec"]["nodeName"]))?;
        self.restore_nodes();
        Ok(())
    }

    pub(super) fn lose_needed_zone(&self) -> Result<()> {
        let member = self.member_in_second_zone()?;
        self.skip_time(HOUR)?;
        self.stop_node(&environment::nodes(self.worker)[2])?;
        self.wait_for_pod(&member, "unschedulable", is_unschedulable)?;
        self.skip_hours()?;
        self.restore_nodes();
        Ok(())
    }

    pub(super) fn lose_zone_with_disk(&self) -> Result<()> {
        let member = self.member_in_second_zone()?;
        let disk = self.disk(&member)?;
        self.storage.lock().damaged_disks.insert(disk.clone());
        self.skip_time(HOUR)?;
        self.stop_node(&environment::nodes(self.worker)[2])?;
        self.wait_for_fresh_disk(&member, &disk)?;
        self.wait_until_provisioned()?;
        self.restore_nodes();
        Ok(())
    }

    pub(super) fn evict_with_nodes_cordoned(&self) -> Result<()> {
        self.cordon_nodes(true)?;
        self.evict("shop-0")?;
        self.wait_for_pod("shop-0", "unschedulable", is_unschedulable)?;
        self.skip_hours()?;
        self.cordon_nodes(false)
    }

    pub(super) fn undo_scale_out(&self) -> Result<()> {
        let count = self.replicas()?;
        self.cordon_nodes(true)?;
        self.scale(count + 2)?;
        self.wait_for("a pending member", || {
            require(self.api.list("pods")?.iter().any(is_unschedulable), "no Pod is unschedulable")
        })?;
        self.scale(count)?;
        self.wait_until_provisioned()?;
        self.cordon_nodes(false)
    }

    pub(super) fn lose_secret(&self) -> Result<()> {
        let nodes = &self.environment.cluster.nodes;
        nodes.break_member(&self.api.namespace, "shop-0", PodFault::MissingSecretVolume);
        self.evict("shop-0")?;
        self.skip_hours()?;
        nodes.fix_member(&self.api.namespace, "shop-0");
        Ok(())
    }

    /// No time is skipped while the member is down. Only its node says that it has been down for an hour.
    pub(super) fn crash_on_slow_clock(&self) -> Result<()> {
        let nodes = &self.environment.cluster.nodes;
        self.evict("shop-0")?;
        self.wait_until_provisioned()?;
        self.skip_time(HOUR * 25)?;
        let pod = self.wait_for("the member", || self.get("pods", "shop-0"))?;
        nodes.set_clock_lag(text(&pod["spec"]["nodeName"]), HOUR);
        nodes.crash_member(&self.api.namespace, "shop-0");
        self.wait_for_down("shop-0")?;
        thread::sleep(REACTION_TIME);
        self.restore_nodes();
        nodes.fix_member(&self.api.namespace, "shop-0");
        Ok(())
    }

    /// When the outage ends, one member takes longer than the others to recover, but less than the replacement delay.
    pub(super) fn lose_bucket(&self) -> Result<()> {
        let nodes = &self.environment.cluster.nodes;
        let bucket = self.bucket()?;
        self.evict("shop-0")?;
        self.wait_until_provisioned()?;
        self.start_bucket_outage()?;
        self.skip_hours()?;
        nodes.crash_member(&self.api.namespace, "shop-0");
        nodes.set_bucket_down(&bucket, false);
        let others = self.replicas()? - 1;
        self.wait_for("the others to return", || {
            require(self.get(FLEETS, FLEET_NAME)?["status"]["readyReplicas"] == others, "a member is not Ready")
        })?;
        self.skip_time(Duration::from_mins(6))?;
        thread::sleep(REACTION_TIME);
        nodes.fix_member(&self.api.namespace, "shop-0");
        Ok(())
    }

    /// Takes the bucket down, and waits until every member has exited with writes that only the disks have.
    pub(super) fn start_bucket_outage(&self) -> Result<()> {
        let nodes = &self.environment.cluster.nodes;
        let bucket = self.bucket()?;
        nodes.set_bucket_down(&bucket, true);
        for ordinal in 0..self.replicas()? {
            self.wait_for_down(&format!("shop-{ordinal}"))?;
        }
        ensure!(!nodes.bucket(&bucket).pending.is_empty(), "the outage left no write on the disks alone");
        Ok(())
    }

    /// Undoes whatever a step has done to the worker's nodes.
    pub fn restore_nodes(&self) {
        for node in environment::nodes(self.worker) {
            self.environment.cluster.nodes.start_node(&node);
            self.environment.cluster.nodes.set_clock_lag(&node, Duration::ZERO);
            // If this patch fails, the worker's next run reports the failure.
            let _ = self.api.patch("nodes", &node, &json!({"spec": {"unschedulable": null}}));
        }
    }

    /// Stops a node, and waits until its Pods have been evicted and force-deleted.
    fn stop_node(&self, node: &str) -> Result<()> {
        let pods = || {
            let all = self.api.list("pods")?;
            anyhow::Ok(all.into_iter().filter(|pod| pod["spec"]["nodeName"] == node).collect::<Vec<_>>())
        };
        self.environment.cluster.nodes.stop_node(node);
        self.wait_for("the eviction", || {
            require(
                pods()?.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_string()),
                "a Pod has not been evicted",
            )
        })?;
        self.skip_time_until("the Pods to be force-deleted", Duration::from_mins(5), || {
            require(pods()?.is_empty(), "a Pod still exists")
        })
    }

    fn cordon_nodes(&self, is_cordoned: bool) -> Result<()> {
        let patch = json!({"spec": {"unschedulable": is_cordoned}});
        for node in environment::nodes(self.worker) {
            self.wait_for("the cordon", || Ok(self.api.patch("nodes", &node, &patch)?))?;
        }
        Ok(())
    }

    fn member_in_second_zone(&self) -> Result<String> {
        let pods = self.wait_for("the members", || Ok(self.api.list("pods")?))?;
        let pod = pods.iter().find(|pod| pod["spec"]["nodeName"] == environment::nodes(self.worker)[2]);
        Ok(text(&pod.context("no member is in the second zone")?["metadata"]["name"]).to_owned())
    }
}
