//! The steps of a script. Each begins and ends with a fleet that has settled.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use celld_testbed::WatchFault;
use serde_json::{Value, json};

use crate::{
    checker::SKIPPED,
    run::{CLAIMS, FLEETS, NAME, Run, condition, holds, image, text},
    schedule::Step,
};

const HOLD_DISKS: &str = "celld.eric.dev/hold-disks";
const HOUR: Duration = Duration::from_hours(1);
/// Time for the operator to act on what it sees. Too little of it can only hide a fault.
const CHANCE: Duration = Duration::from_secs(3);

impl Run<'_> {
    pub fn take(&self, step: Step) -> Result<()> {
        let (nodes, namespace) = (&self.stage.cluster.nodes, &self.api.namespace);
        let serial = self.serial.get() + 1;
        self.serial.set(serial);
        let fleet = self.until("the fleet", || self.get(FLEETS, NAME))?;
        let count = fleet["spec"]["replicas"].as_i64().unwrap_or_default();
        match step {
            Step::Edit => {
                self.edit(&json!({"spec": {"env": [{"name": "CELLD_EDIT", "value": serial.to_string()}]}}))?;
            }
            Step::Grow => self.edit(&json!({"spec": {"replicas": count + 2}}))?,
            Step::Shrink => self.edit(&json!({"spec": {"replicas": (count - 2).max(2)}}))?,
            Step::BadEdit => {
                self.edit(&json!({"spec": {"execution": {"memoryRequest": "2Gi"}}}))?;
                self.until("the refusal", || self.reporting(NAME, "InvalidConfiguration"))?;
                self.edit(&json!({"spec": {"execution": null}}))?;
            }
            Step::BadImage => {
                self.edit(&json!({"spec": {"runtimeImage": image("unreachable")}}))?;
                self.until("a Pod to be stuck", || {
                    holds(json!(self.api.list("pods")?).to_string().contains("ImagePullBackOff"), "none is")
                })?;
                self.skip(HOUR)?;
                thread::sleep(CHANCE);
                self.edit(&json!({"spec": {"runtimeImage": image("registry")}}))?;
            }
            Step::SwapPlugin => {
                self.stage.set_mark(self.lane, serial)?;
                self.until("the new template", || {
                    holds(self.workload()?.to_string().contains(&format!("mark-{serial}")), "it is the old")
                })?;
            }
            Step::Rival | Step::Recreate => {
                let (name, bucket) =
                    (if step == Step::Rival { "rival" } else { NAME }, text(&fleet["spec"]["storage"]["bucket"]));
                self.delete(name)?;
                self.create(name, bucket.rsplit('-').next().unwrap_or_default().parse()?)?;
                self.until("the conflict", || self.reporting(name, "StorageScopeConflict"))?;
                self.delete(name)?;
                if step == Step::Recreate {
                    self.create(NAME, serial)?;
                }
            }
            Step::LoseNode => self.lose_node()?,
            Step::LoseDisk => {
                let disk = self.disk()?;
                nodes.lose_disk(namespace, "data-shop-0");
                self.until("a new disk", || self.has_left(&disk))?;
            }
            Step::CorruptDisk => {
                let disk = self.corrupt()?;
                self.skip_until("a new disk", || self.has_left(&disk))?;
            }
            Step::LateRecovery => self.recover_late()?,
            Step::TwoDown => self.take_two_down()?,
            Step::DeleteNamespace => {
                return self.until("the namespace to go", || {
                    let Some(stored) = self.api.get("namespaces", namespace)? else { return Ok(()) };
                    if stored["status"]["phase"] == "Active" {
                        self.api.delete("namespaces", namespace)?;
                    }
                    anyhow::bail!("{}", stored["status"])
                });
            }
        }
        self.settle()
    }

    fn lose_node(&self) -> Result<()> {
        let (nodes, pod) = (&self.stage.cluster.nodes, self.until("the member", || self.get("pods", "shop-0"))?);
        let node = text(&pod["spec"]["nodeName"]);
        let stranded = || {
            anyhow::Ok(
                self.api.list("pods")?.into_iter().filter(|pod| pod["spec"]["nodeName"] == node).collect::<Vec<_>>(),
            )
        };
        nodes.stop_node(node);
        let freed = self
            .until("the eviction", || {
                holds(stranded()?.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_string()), "none yet")
            })
            .and_then(|()| self.skip(Duration::from_mins(3)))
            .and_then(|()| self.until("the Pods to be forced out", || holds(stranded()?.is_empty(), "they stay")));
        nodes.start_node(node);
        freed
    }

    /// With no fault, holding the disks takes the place of holding the request.
    fn recover_late(&self) -> Result<()> {
        let is_faulty = self.schedule.fault.is_some();
        self.wire.lock().held_deletes = is_faulty.then_some(0);
        self.hold_disks(!is_faulty)?;
        let disk = self.corrupt()?;
        self.skip_until("the delete", || holds(self.wire.lock().held_deletes != Some(0), "none has come"))?;
        self.stage.cluster.nodes.mend_disk(&disk);
        self.await_member("shop-0", "True")?;
        self.wire.lock().held_deletes = None;
        thread::sleep(CHANCE);
        self.hold_disks(false)
    }

    fn take_two_down(&self) -> Result<()> {
        let (nodes, namespace) = (&self.stage.cluster.nodes, &self.api.namespace);
        let harm = |fault| self.schedule.fault.inspect(|_| self.stage.proxy.harm_watches(namespace, fault));
        self.hold_disks(true)?;
        let disk = self.corrupt()?;
        self.skip(HOUR)?;
        thread::sleep(CHANCE);
        harm(WatchFault::Stall);
        nodes.crash_member(namespace, "shop-1");
        self.await_member("shop-1", "False")?;
        self.hold_disks(false)?;
        thread::sleep(CHANCE);
        nodes.mend_disk(&disk);
        nodes.revive_member(namespace, "shop-1");
        harm(WatchFault::Resume);
        Ok(())
    }

    fn edit(&self, patch: &Value) -> Result<()> {
        self.until("the edit", || Ok(self.api.patch(FLEETS, NAME, patch).map(drop)?))
    }

    fn hold_disks(&self, are_held: bool) -> Result<()> {
        self.edit(&json!({"metadata": {"annotations": {HOLD_DISKS: are_held.then_some("true")}}}))
    }

    /// The UID of the first member's claim.
    fn disk(&self) -> Result<String> {
        self.until("the claim", || Ok(text(&self.get(CLAIMS, "data-shop-0")?["metadata"]["uid"]).to_owned()))
    }

    fn has_left(&self, disk: &str) -> Result<()> {
        ensure!(
            self.get(CLAIMS, "data-shop-0")?["metadata"]["uid"] != disk,
            "{}",
            condition(&self.get(FLEETS, NAME)?, "Ready")
        );
        Ok(())
    }

    /// Brings the first member down for good. A disk that was made for its Pod is never blamed, so the Pod is renewed.
    fn corrupt(&self) -> Result<String> {
        let (disk, pod) = (self.disk()?, self.until("the member", || self.get("pods", "shop-0"))?);
        self.skip(Duration::from_mins(2))?;
        self.stage.cluster.nodes.corrupt_disk(&disk);
        self.until("a new Pod that crashes", || {
            let current = self.get("pods", "shop-0")?;
            if current["metadata"]["uid"] == pod["metadata"]["uid"]
                && current["metadata"]["deletionTimestamp"].is_null()
            {
                self.api.delete("pods", "shop-0")?;
            }
            ensure!(
                current["metadata"]["uid"] != pod["metadata"]["uid"]
                    && current.to_string().contains("CrashLoopBackOff")
            );
            Ok(disk.clone())
        })
    }

    fn await_member(&self, name: &str, ready: &str) -> Result<()> {
        self.until(name, || {
            ensure!(condition(&self.get("pods", name)?, "Ready")["status"] == ready);
            Ok(())
        })
    }

    /// Lets time pass, and tells the checker so through the log.
    fn skip(&self, time: Duration) -> Result<()> {
        self.skipped.set(self.skipped.get() + time.as_secs());
        self.edit(&json!({"metadata": {"annotations": {SKIPPED: self.skipped.get().to_string()}}}))?;
        self.stage.cluster.pass_time(&self.api.namespace, time)
    }

    /// Another run's fault can restart the clocks of this one's members, so one skip may not be enough.
    fn skip_until(&self, what: &str, probe: impl Fn() -> Result<()>) -> Result<()> {
        let mut last = None;
        self.until(what, || {
            probe().or_else(|error| {
                if last.is_none_or(|at: Instant| at.elapsed() > Duration::from_secs(30)) {
                    self.skip(HOUR)?;
                    last = Some(Instant::now());
                }
                Err(error)
            })
        })
    }
}
