//! Steps in which members go down for a cause outside their disks.

use std::{thread, time::Duration};

use anyhow::{Context, Result, ensure};
use celld_testbed::PodFault;
use serde_json::{Value, json};

use super::{CHANCE, HOUR};
use crate::{
    run::{FLEETS, NAME, Run, condition, holds, text},
    stage,
};

fn is_unschedulable(pod: &Value) -> bool {
    condition(pod, "PodScheduled")["reason"] == "Unschedulable"
}

impl Run<'_> {
    pub(super) fn lose_node(&self) -> Result<()> {
        let pod = self.until("the member", || self.get("pods", "shop-0"))?;
        self.stop_node(text(&pod["spec"]["nodeName"]))?;
        self.restore_nodes();
        Ok(())
    }

    pub(super) fn lose_needed_zone(&self) -> Result<()> {
        let member = self.member_in_second_zone()?;
        self.skip(HOUR)?;
        self.stop_node(&stage::nodes(self.lane)[2])?;
        self.await_pod(&member, "unschedulable", is_unschedulable)?;
        self.wait_hours()?;
        self.restore_nodes();
        Ok(())
    }

    pub(super) fn strand_disk(&self) -> Result<()> {
        let member = self.member_in_second_zone()?;
        let disk = self.disk(&member)?;
        self.inventory.lock().ruined.insert(disk.clone());
        self.skip(HOUR)?;
        self.stop_node(&stage::nodes(self.lane)[2])?;
        self.await_fresh_disk(&member, &disk)?;
        self.settle()?;
        self.restore_nodes();
        Ok(())
    }

    pub(super) fn fill_pool(&self) -> Result<()> {
        self.cordon_nodes(true)?;
        self.evict("shop-0")?;
        self.await_pod("shop-0", "unschedulable", is_unschedulable)?;
        self.wait_hours()?;
        self.cordon_nodes(false)
    }

    pub(super) fn undo_growth(&self) -> Result<()> {
        let count = self.count()?;
        self.cordon_nodes(true)?;
        self.scale(count + 2)?;
        self.until("a pending member", || holds(self.api.list("pods")?.iter().any(is_unschedulable), "there is none"))?;
        self.scale(count)?;
        self.settle()?;
        self.cordon_nodes(false)
    }

    pub(super) fn lose_secret(&self) -> Result<()> {
        let nodes = &self.stage.cluster.nodes;
        nodes.break_member(&self.api.namespace, "shop-0", PodFault::MissingSecretVolume);
        self.evict("shop-0")?;
        self.wait_hours()?;
        nodes.revive_member(&self.api.namespace, "shop-0");
        Ok(())
    }

    /// No time is skipped while the member is down. Only its node says that it has been down for an hour.
    pub(super) fn crash_on_slow_clock(&self) -> Result<()> {
        let nodes = &self.stage.cluster.nodes;
        self.evict("shop-0")?;
        self.settle()?;
        self.skip(HOUR * 25)?;
        let pod = self.until("the member", || self.get("pods", "shop-0"))?;
        nodes.set_clock_lag(text(&pod["spec"]["nodeName"]), HOUR);
        nodes.crash_member(&self.api.namespace, "shop-0");
        self.await_down("shop-0")?;
        thread::sleep(CHANCE);
        self.restore_nodes();
        nodes.revive_member(&self.api.namespace, "shop-0");
        Ok(())
    }

    /// When the outage ends, one member takes longer than the others to recover, but not as long as the delay.
    pub(super) fn lose_bucket(&self) -> Result<()> {
        let nodes = &self.stage.cluster.nodes;
        let bucket = self.bucket()?;
        self.evict("shop-0")?;
        self.settle()?;
        self.start_bucket_outage()?;
        self.wait_hours()?;
        nodes.crash_member(&self.api.namespace, "shop-0");
        nodes.set_bucket_down(&bucket, false);
        let others = self.count()? - 1;
        self.until("the others to return", || {
            holds(self.get(FLEETS, NAME)?["status"]["readyReplicas"] == others, "they have not")
        })?;
        self.skip(Duration::from_mins(6))?;
        thread::sleep(CHANCE);
        nodes.revive_member(&self.api.namespace, "shop-0");
        Ok(())
    }

    /// Takes the bucket down, and waits until every member has exited with writes that only the disks have.
    pub(super) fn start_bucket_outage(&self) -> Result<()> {
        let nodes = &self.stage.cluster.nodes;
        let bucket = self.bucket()?;
        nodes.set_bucket_down(&bucket, true);
        (0..self.count()?).try_for_each(|ordinal| self.await_down(&format!("shop-{ordinal}")))?;
        ensure!(!nodes.bucket(&bucket).pending.is_empty(), "the outage left no write on the disks alone");
        Ok(())
    }

    /// Undoes whatever a step has done to the lane's nodes.
    pub fn restore_nodes(&self) {
        for node in stage::nodes(self.lane) {
            self.stage.cluster.nodes.start_node(&node);
            self.stage.cluster.nodes.set_clock_lag(&node, Duration::ZERO);
            // The next run on this lane fails if this does.
            let _ = self.api.patch("nodes", &node, &json!({"spec": {"unschedulable": null}}));
        }
    }

    /// Silences a node, and waits until its Pods have been evicted and forced out.
    fn stop_node(&self, node: &str) -> Result<()> {
        let pods = || {
            let all = self.api.list("pods")?;
            anyhow::Ok(all.into_iter().filter(|pod| pod["spec"]["nodeName"] == node).collect::<Vec<_>>())
        };
        self.stage.cluster.nodes.stop_node(node);
        self.until("the eviction", || {
            holds(pods()?.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_string()), "none yet")
        })?;
        self.skip_until("the Pods to be forced out", Duration::from_mins(5), || holds(pods()?.is_empty(), "they stay"))
    }

    fn cordon_nodes(&self, is_cordoned: bool) -> Result<()> {
        let patch = json!({"spec": {"unschedulable": is_cordoned}});
        for node in stage::nodes(self.lane) {
            self.until("the cordon", || Ok(self.api.patch("nodes", &node, &patch)?))?;
        }
        Ok(())
    }

    fn member_in_second_zone(&self) -> Result<String> {
        let pods = self.until("the members", || Ok(self.api.list("pods")?))?;
        let pod = pods.iter().find(|pod| pod["spec"]["nodeName"] == stage::nodes(self.lane)[2]);
        Ok(text(&pod.context("no member is in the second zone")?["metadata"]["name"]).to_owned())
    }
}
