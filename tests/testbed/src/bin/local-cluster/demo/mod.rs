//! The demo: a PersistentFleet from creation to a change of policy, as kubectl shows it.

mod policies;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use celld_testbed::{Api, Cluster, Load, PodFault, wait_for};
use serde_json::Value;

use crate::{NAMESPACE, step};

const FLEET: &str = "shop";

pub fn run(cluster: &Cluster, api: &Api, program: &Path) -> Result<()> {
    let demo = Demo { cluster, api, program };
    step("Creating a PersistentFleet", || {
        demo.kubectl("apply -f examples/persistent-fleet.yaml")?;
        demo.wait_for_members(3)?;
        demo.show()
    })?;
    println!("\n==> The WebAssembly components that decided");
    demo.show_policies()?;
    step("A member runs out of memory: it keeps its disk, and the status says why", || demo.run_out_of_memory())?;
    step("Growing the disks, with no restart", || demo.grow_disks())?;
    step("Stopping the fleet, and starting it again on the same disks", || demo.stop_and_start())?;
    step("Losing a disk: the healing plugin replaces it", || demo.lose_disk())?;
    step("Putting the members under load: the capacity plugin adds one", || demo.scale_out_under_load())?;
    step("Swapping in a custom capacity policy, with no restart", || demo.swap_capacity_plugin())?;
    step("Rolling out a policy with a typo: it stops at the first member", || demo.roll_out_typo())?;
    println!("\n==> Stopping the cluster. `make cluster` keeps one running for you to try.");
    Ok(())
}

struct Demo<'a> {
    cluster: &'a Cluster,
    api: &'a Api,
    program: &'a Path,
}

impl Demo<'_> {
    fn run_out_of_memory(&self) -> Result<()> {
        let disks = self.uids("persistentvolumeclaims")?;
        self.cluster.nodes.break_member(NAMESPACE, "shop-2", PodFault::OutOfMemory);
        self.wait_for_condition("Ready", "message", "lack of memory")?;
        self.run("status shop -n fleets")?;
        self.cluster.nodes.fix_member(NAMESPACE, "shop-2");
        self.wait_for_members(3)?;
        ensure!(self.uids("persistentvolumeclaims")? == disks, "a disk was replaced");
        println!("    The member is back on its own disk.");
        Ok(())
    }

    fn grow_disks(&self) -> Result<()> {
        let pods = self.uids("pods")?;
        self.kubectl(r#"patch celldfleet shop --type=merge -p {"spec":{"storage":{"sizeGiB":50}}}"#)?;
        self.wait_for_condition("DisksExpanded", "reason", "Expanded")?;
        ensure!(self.uids("pods")? == pods, "a member was restarted");
        self.kubectl("get persistentvolumeclaims -o custom-columns=CLAIM:.metadata.name,SIZE:.status.capacity.storage")
    }

    fn stop_and_start(&self) -> Result<()> {
        let disks = self.uids("persistentvolumeclaims")?;
        self.kubectl(r#"patch celldfleet shop --type=merge -p {"spec":{"maintenance":{"stopped":true}}}"#)?;
        self.wait_for_condition("Ready", "reason", "Stopped")?;
        self.kubectl("get celldfleets")?;
        self.kubectl(r#"patch celldfleet shop --type=merge -p {"spec":{"maintenance":{"stopped":false}}}"#)?;
        self.wait_for_members(3)?;
        ensure!(self.uids("persistentvolumeclaims")? == disks, "a disk was replaced");
        Ok(())
    }

    fn lose_disk(&self) -> Result<()> {
        let disks = self.uids("persistentvolumeclaims")?;
        println!("    The volume behind data-shop-1 is destroyed.");
        self.cluster.nodes.lose_disk(NAMESPACE, "data-shop-1");
        wait_for("a fresh disk", || {
            let now = self.uids("persistentvolumeclaims")?;
            ensure!(
                now.len() == disks.len() && now != disks && self.fleet()?["status"]["readyReplicas"] == 3,
                "the disk is not replaced"
            );
            Ok(())
        })?;
        self.wait_for_members(3)?;
        self.kubectl("get events --field-selector=type=Warning,involvedObject.kind=CelldFleet -o custom-columns=EVENT:.reason,MESSAGE:.message")
    }

    fn scale_out_under_load(&self) -> Result<()> {
        for member in 0..3 {
            self.cluster.nodes.set_load(
                NAMESPACE,
                &format!("{FLEET}-{member}"),
                Load { cpu_millicores: 450, ..Load::default() },
            );
        }
        let policy = r#"{"mode":"ScaleOut","sampleIntervalSeconds":5,"scaleOutStabilizationSeconds":10,"scaleOutCooldownSeconds":30}"#;
        self.kubectl(&format!(r#"patch celldfleet shop --type=merge -p {{"spec":{{"capacity":{policy}}}}}"#))?;
        self.wait_for_members(4)?;
        self.kubectl("get celldfleets")
    }

    fn show_policies(&self) -> Result<()> {
        for policy in self.fleet()?["status"]["policies"].as_array().context("the status names no plugins")? {
            let text = |key: &str| policy[key].as_str().unwrap_or_default();
            println!("    {:<11} {:<8} {:<7} {}", text("role"), text("name"), text("state"), text("digest"));
        }
        Ok(())
    }

    fn kubectl(&self, line: &str) -> Result<()> {
        let words: Vec<_> = line.split(' ').collect();
        let quoted: Vec<_> = words
            .iter()
            .map(|word| if word.contains('{') { format!("'{word}'") } else { (*word).to_owned() })
            .collect();
        println!("    $ kubectl {}", quoted.join(" "));
        self.cluster
            .kubectl(&[&["-n", NAMESPACE], words.as_slice()].concat(), "")?
            .lines()
            .for_each(|line| println!("    {line}"));
        Ok(())
    }

    fn show(&self) -> Result<()> {
        self.kubectl("get celldfleets")?;
        self.kubectl("get pods -o custom-columns=MEMBER:.metadata.name,NODE:.spec.nodeName")
    }

    /// Waits for the fleet to be provisioned with this many members, and prints each state on the way.
    fn wait_for_members(&self, members: u64) -> Result<()> {
        let mut shown = String::new();
        wait_for("the fleet", || {
            let fleet = self.fleet()?;
            let status = &fleet["status"];
            ensure!(
                status["observedGeneration"] == fleet["metadata"]["generation"],
                "the operator has not seen the change"
            );
            let ready =
                status["conditions"].as_array().into_iter().flatten().find(|condition| condition["type"] == "Ready");
            let text = |key: &str| ready.and_then(|ready| ready[key].as_str()).unwrap_or_default();
            let count = |key: &str| status[key].as_u64().unwrap_or_default();
            let line = format!("{}/{} ready, {}", count("readyReplicas"), count("appliedReplicas"), text("reason"));
            let line = match (status["capacity"]["reason"].as_str(), status["capacity"]["message"].as_str()) {
                (Some(reason), Some(message)) => format!("{line}; {reason}: {message}"),
                _ => line,
            };
            if line != shown {
                println!("      {line}");
                shown = line;
            }
            ensure!(
                text("reason") == "Provisioned" && [count("readyReplicas"), count("replicas")] == [members; 2],
                "{}",
                text("message")
            );
            Ok(())
        })
    }

    /// Waits until one field of one of the fleet's conditions has these words.
    fn wait_for_condition(&self, kind: &str, field: &str, words: &str) -> Result<()> {
        wait_for(words, || {
            let conditions = self.fleet()?["status"]["conditions"].take();
            let condition = conditions.as_array().into_iter().flatten().find(|condition| condition["type"] == kind);
            ensure!(
                condition.and_then(|it| it[field].as_str()).is_some_and(|text| text.contains(words)),
                "{conditions}"
            );
            Ok(())
        })
    }

    fn fleet(&self) -> Result<Value> {
        self.api.get("celldfleets", FLEET)?.context("the fleet is gone")
    }

    fn uids(&self, resource: &str) -> Result<Vec<Value>> {
        Ok(self.api.list(resource)?.iter().map(|object| object["metadata"]["uid"].clone()).collect())
    }
}
