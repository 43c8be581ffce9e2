//! Each step of a script begins with a provisioned fleet, and leaves a provisioned fleet or no fleet.

mod disks;
mod edits;
mod lifecycle;
mod maintenance;
mod outages;
mod platform;

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    run::{CLAIMS, FLEET_NAME, FLEETS, Run, condition, require, text},
    schedule::Step,
};

const HOUR: Duration = Duration::from_hours(1);
/// The operator gets this long to act on a change. Too short a time can hide a bug, but cannot fail a correct operator.
const REACTION_TIME: Duration = Duration::from_secs(3);

impl Run<'_> {
    pub fn run_step(&self, step: Step) -> Result<()> {
        self.step_number.set(self.step_number.get() + 1);
        match step {
            Step::Edit => self.edit_template(),
            Step::ScaleOut => self.scale(self.replicas()? + 2),
            Step::ScaleIn => self.scale((self.replicas()? - 2).max(2)),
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
            Step::CorruptDisk => self.damage_disk(celld_testbed::Nodes::corrupt_disk),
            Step::UnattachableDisk => self.damage_disk(celld_testbed::Nodes::detach_disk),
            Step::LateRecovery => self.recover_late(),
            Step::TwoDown => self.take_two_down(),
            Step::DeleteClaims => self.delete_claims(),
            Step::LoseNode => self.lose_node(),
            Step::CordonedNodes => self.evict_with_nodes_cordoned(),
            Step::UndoScaleOut => self.undo_scale_out(),
            Step::MissingSecret => self.lose_secret(),
            Step::SlowClock => self.crash_on_slow_clock(),
            Step::ZoneOutage => self.lose_needed_zone(),
            Step::DiskInLostZone => self.lose_zone_with_disk(),
            Step::BucketOutage => self.lose_bucket(),
            Step::ConflictingFleet => self.add_and_delete_conflicting_fleet(),
            Step::DeleteReservation => self.delete_reservation(),
            Step::Recreate => self.recreate(),
            Step::DeleteNamespace => self.delete_namespace(),
            Step::OrphanDelete => self.delete_orphaning(),
            Step::DeleteWhileDown => self.delete_while_down(),
            Step::SwitchRoute => self.switch_route(),
            Step::Preview => self.create_and_delete_preview(),
            Step::EditConfiguration => self.edit_configuration(),
            Step::Stop => self.stop_and_start(),
            Step::StopAll => self.upgrade_with_stop_all(),
            Step::GrowDisks => self.grow_disks(),
        }?;
        if step.is_last() { Ok(()) } else { self.wait_until_provisioned() }
    }

    fn fleet(&self) -> Result<Value> {
        self.wait_for("the fleet", || self.get(FLEETS, FLEET_NAME))
    }

    fn replicas(&self) -> Result<i64> {
        Ok(self.fleet()?["spec"]["replicas"].as_i64().unwrap_or_default())
    }

    /// Returns the fleet's `CELLD_BUCKET`.
    fn bucket(&self) -> Result<String> {
        Ok(format!("s3://{}", text(&self.fleet()?["spec"]["storage"]["bucket"])))
    }

    fn edit(&self, patch: &Value) -> Result<()> {
        self.wait_for("the edit", || Ok(self.api.patch(FLEETS, FLEET_NAME, patch)?))?;
        Ok(())
    }

    fn scale(&self, count: i64) -> Result<()> {
        self.edit(&json!({"spec": {"replicas": count}}))
    }

    /// Returns the name of a member's PersistentVolume.
    fn disk(&self, member: &str) -> Result<String> {
        let claim = self.wait_for("the claim", || self.get(CLAIMS, &format!("data-{member}")))?;
        Ok(text(&claim["spec"]["volumeName"]).to_owned())
    }

    fn wait_for_pod(&self, name: &str, what: &str, check: impl Fn(&Value) -> bool) -> Result<()> {
        self.wait_for(&format!("{name} to be {what}"), || {
            let pod = self.get("pods", name)?;
            ensure!(check(&pod), "{}", pod["status"]);
            Ok(())
        })
    }

    fn wait_for_ready(&self, name: &str) -> Result<()> {
        self.wait_for_pod(name, "Ready", |pod| condition(pod, "Ready")["status"] == "True")
    }

    fn wait_for_down(&self, name: &str) -> Result<()> {
        self.wait_for_pod(name, "down", |pod| condition(pod, "Ready")["status"] != "True")
    }

    /// Deletes a member's Pod, as an eviction would, and waits for the new Pod. The disk is then older than the Pod.
    fn evict(&self, name: &str) -> Result<()> {
        self.skip_time(Duration::from_mins(2))?;
        let old = self.wait_for("the member", || self.get("pods", name))?["metadata"]["uid"].take();
        self.wait_for("a new Pod", || {
            let pod = self.get("pods", name)?;
            if pod["metadata"]["uid"] == old && pod["metadata"]["deletionTimestamp"].is_null() {
                self.api.delete("pods", name)?;
            }
            ensure!(pod["metadata"]["uid"] != old, "the old Pod still exists");
            Ok(())
        })
    }

    fn skip_time(&self, time: Duration) -> Result<()> {
        self.environment.cluster.advance_time(&self.api.namespace, time)
    }

    /// Lets the operator reconcile the fleet and then skips hours, so that any delayed action of the operator becomes due.
    fn skip_hours(&self) -> Result<()> {
        for _ in 0..2 {
            self.wait_for_operator()?;
            self.skip_time(HOUR)?;
        }
        self.wait_for_operator()?;
        self.check()
    }

    /// Waits for any disk replacement to end, because skipping time changes the claims and would cancel the replacement.
    fn wait_for_operator(&self) -> Result<()> {
        thread::sleep(REACTION_TIME);
        self.wait_for("a replacement to end", || {
            require(
                self.api.list("pods")?.iter().all(|pod| pod["metadata"]["finalizers"].is_null()),
                "a Pod has a finalizer",
            )
        })
    }

    /// Skips time repeatedly until `probe` succeeds, because another run's fault can restart the operator and its delays.
    fn skip_time_until(&self, what: &str, time: Duration, probe: impl Fn() -> Result<()>) -> Result<()> {
        let mut last_skip = Instant::now();
        self.wait_for(what, || {
            let result = probe();
            if result.is_err() && last_skip.elapsed() > REACTION_TIME {
                self.skip_time(time)?;
                last_skip = Instant::now();
            }
            result
        })
    }
}
