//! The steps of a script. Each begins with a fleet that has settled, and ends with one or with none.

mod disks;
mod edits;
mod lifecycle;
mod outages;

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    run::{CLAIMS, FLEETS, NAME, Run, condition, holds, text},
    schedule::Step,
};

const HOUR: Duration = Duration::from_hours(1);
/// Time for the operator to act on what it sees. Too little of it can only hide a fault.
const CHANCE: Duration = Duration::from_secs(3);

impl Run<'_> {
    pub fn take(&self, step: Step) -> Result<()> {
        self.serial.set(self.serial.get() + 1);
        match step {
            Step::Edit => self.edit_template(),
            Step::Grow => self.scale(self.count()? + 2),
            Step::Shrink => self.scale((self.count()? - 2).max(2)),
            Step::BadEdit => self.make_invalid_edit(),
            Step::BadImage => self.try_image("unreachable", "ImagePullBackOff"),
            Step::CrashingImage => self.try_image("incompatible", "CrashLoopBackOff"),
            Step::SwapPlugin => self.swap_plugin(),
            Step::TwoEdits => self.edit_twice(),
            Step::RevertDuringRoll => self.revert_during_roll(),
            Step::EditWhileDown => self.edit_while_down(),
            Step::RecreatedPod => self.recreate_pod_in_stalled_roll(),
            Step::PluginScaling => self.scale_by_plugin(),
            Step::LoseDisk => self.lose_disk(),
            Step::CorruptDisk => self.ruin_disk(celld_testbed::Nodes::corrupt_disk),
            Step::UnattachableDisk => self.ruin_disk(celld_testbed::Nodes::detach_disk),
            Step::LateRecovery => self.recover_late(),
            Step::TwoDown => self.take_two_down(),
            Step::DeleteClaims => self.delete_claims(),
            Step::LoseNode => self.lose_node(),
            Step::FullPool => self.fill_pool(),
            Step::UndoGrowth => self.undo_growth(),
            Step::MissingSecret => self.lose_secret(),
            Step::SlowClock => self.crash_on_slow_clock(),
            Step::ZoneOutage => self.lose_needed_zone(),
            Step::StrandedDisk => self.strand_disk(),
            Step::BucketOutage => self.lose_bucket(),
            Step::Rival => self.refuse_rival(),
            Step::DeleteReservation => self.delete_reservation(),
            Step::Recreate => self.recreate(),
            Step::DeleteNamespace => self.delete_namespace(),
            Step::OrphanDelete => self.delete_orphaning(),
            Step::DeleteWhileDown => self.delete_while_down(),
        }?;
        if step.is_last() { Ok(()) } else { self.settle() }
    }

    fn fleet(&self) -> Result<Value> {
        self.until("the fleet", || self.get(FLEETS, NAME))
    }

    fn count(&self) -> Result<i64> {
        Ok(self.fleet()?["spec"]["replicas"].as_i64().unwrap_or_default())
    }

    /// The fleet's `CELLD_BUCKET`.
    fn bucket(&self) -> Result<String> {
        Ok(format!("s3://{}", text(&self.fleet()?["spec"]["storage"]["bucket"])))
    }

    fn edit(&self, patch: &Value) -> Result<()> {
        self.until("the edit", || Ok(self.api.patch(FLEETS, NAME, patch).map(drop)?))
    }

    fn scale(&self, count: i64) -> Result<()> {
        self.edit(&json!({"spec": {"replicas": count}}))
    }

    /// The name of a member's PersistentVolume.
    fn disk(&self, member: &str) -> Result<String> {
        let claim = self.until("the claim", || self.get(CLAIMS, &format!("data-{member}")))?;
        Ok(text(&claim["spec"]["volumeName"]).to_owned())
    }

    fn await_pod(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
        self.until(&format!("{name} to be {what}"), || {
            let pod = self.get("pods", name)?;
            ensure!(holds(&pod), "{}", pod["status"]);
            Ok(())
        })
    }

    fn await_ready(&self, name: &str) -> Result<()> {
        self.await_pod(name, "Ready", |pod| condition(pod, "Ready")["status"] == "True")
    }

    fn await_down(&self, name: &str) -> Result<()> {
        self.await_pod(name, "down", |pod| condition(pod, "Ready")["status"] != "True")
    }

    /// Deletes a member's Pod, as an eviction would, and waits for its successor. Its disk is then older than its Pod.
    fn evict(&self, name: &str) -> Result<()> {
        self.skip(Duration::from_mins(2))?;
        let old = self.until("the member", || self.get("pods", name))?["metadata"]["uid"].take();
        self.until("a new Pod", || {
            let pod = self.get("pods", name)?;
            if pod["metadata"]["uid"] == old && pod["metadata"]["deletionTimestamp"].is_null() {
                self.api.delete("pods", name)?;
            }
            ensure!(pod["metadata"]["uid"] != old, "it is the old one");
            Ok(())
        })
    }

    fn skip(&self, time: Duration) -> Result<()> {
        self.stage.cluster.pass_time(&self.api.namespace, time)
    }

    /// Gives the operator every chance to do harm: it sees the fleet as it is, and then hours pass.
    fn wait_hours(&self) -> Result<()> {
        for _ in 0..2 {
            self.let_operator_act()?;
            self.skip(HOUR)?;
        }
        self.let_operator_act()?;
        self.check()
    }

    /// Skipping time changes the claims, which would cancel a replacement that is under way and so hide it.
    fn let_operator_act(&self) -> Result<()> {
        thread::sleep(CHANCE);
        self.until("a replacement to end", || {
            holds(self.api.list("pods")?.iter().all(|pod| pod["metadata"]["finalizers"].is_null()), "a Pod is held")
        })
    }

    /// Another run's fault can restart the operator, and with it every delay. So one skip may not be enough.
    fn skip_until(&self, what: &str, time: Duration, probe: impl Fn() -> Result<()>) -> Result<()> {
        let mut last = Instant::now();
        self.until(what, || {
            let result = probe();
            if result.is_err() && last.elapsed() > CHANCE {
                self.skip(time)?;
                last = Instant::now();
            }
            result
        })
    }
}
