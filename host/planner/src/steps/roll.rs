//! Brings the members of a StatefulSet to its latest template, one at a time.
//!
//! Left alone, the StatefulSet controller deletes the highest outdated Pod without looking at lower members. So each
//! new template is written with a partition that lets the controller do nothing, and this step takes it from there.
//! It keeps no state: the first row that applies decides.
//!
//! | The members | Strategy | Effect |
//! |---|---|---|
//! | None is outdated | Partition 0 | The fleet is at rest |
//! | No Pod may be deleted now | Partition above the highest outdated member | The roll waits |
//! | One is down on an old template, after a revert | Partition above the highest outdated member, and the operator deletes its Pod | The new Pod gets the restored template |
//! | One is down on an old template | `OnDelete`, and the operator deletes its Pod | No higher member is touched |
//! | A Pod is being created again under `OnDelete` | `OnDelete` | It gets the latest template |
//! | All are Ready | Partition at the highest outdated member | The controller replaces that one |
//! | Anything else | Partition above the highest outdated member | A lower Pod that is created again keeps the old template |

use celld_api::fleet::{FleetReason, Layout};
use celld_model::{
    Action, FleetState, HealingAnnotation, Observed, Strategy, Target, act,
    facts::{Child, ClaimFacts, PodFacts},
};
use celld_policy::healing;

use super::children;
use crate::planner::{Flow, Planner, stop};

/// If this many strategy writes in a row come back with a different template, the operator concludes that admission
/// changes the template on every write.
const TEMPLATE_CHANGES_ALLOWED: u32 = 2;

pub fn run(planner: Planner<'_>) -> Flow {
    let Planner { state, observed, .. } = planner;
    let Some(workload) = observed.workload() else { return Ok(()) };
    if planner.fleet.layout() == Layout::Deployment {
        return Ok(());
    }
    // A new StatefulSet's Pods can appear before its first status, and would all seem outdated.
    if workload.status.update_revision.is_empty() {
        return Ok(());
    }
    let annotation = HealingAnnotation::of(workload);
    let live = Strategy::of(workload);
    // If the operator has no change under way, it leaves the strategy alone in two cases: someone else has set
    // `OnDelete`, or the fleet is paused.
    if annotation.change.is_none() && (live == Strategy::OnDelete || planner.fleet.is_paused()) {
        return Ok(());
    }
    let down_at_change = annotation.change.map(|change| change.down).unwrap_or_default();
    let (mut wanted, mut pod_to_delete) = Roll { state, workload, live }.next(&down_at_change);
    if state.memory.template_changes_by_admission >= TEMPLATE_CHANGES_ALLOWED && wanted != Strategy::Partition(0) {
        // Each step of the partition would start the roll again, for ever. Kubernetes alone can still finish it.
        wanted = Strategy::Partition(if must_keep_pods(state) { workload.replicas() } else { 0 });
        pod_to_delete = None;
    }
    // Until the controller has seen the latest spec, the revisions in its status may be old. Only a higher partition is
    // safe.
    let raises_partition =
        matches!((live, wanted), (Strategy::Partition(live), Strategy::Partition(wanted)) if wanted > live);
    if !workload.is_observed() && !raises_partition {
        return Ok(());
    }
    if wanted != live {
        return set_strategy(planner, workload, wanted);
    }
    match pod_to_delete {
        Some(pod) => delete_outdated_pod(planner, pod),
        None => Ok(()),
    }
}

/// Returns true if the StatefulSet controller is about to delete a Pod for the roll.
pub fn is_replacing_a_pod(observed: &Observed, workload: &Child) -> bool {
    let Strategy::Partition(partition) = Strategy::of(workload) else { return true };
    let mut pods = (partition..workload.replicas()).filter_map(|ordinal| observed.member(ordinal));
    pods.any(|pod| pod.revision != workload.status.update_revision)
}

/// Returns true if no Pod may be deleted now. A Pod cannot be created again without its ServiceAccount, and deleting a
/// Pod releases a claim that is being deleted.
fn must_keep_pods(state: &FleetState) -> bool {
    !state.observed.has_service_account || healing::risk(state).is_some()
}

fn set_strategy(planner: Planner<'_>, workload: &Child, strategy: Strategy) -> Flow {
    if let Some(refusal) = planner.state.scratch.refusals.get(&Target::Strategy) {
        return stop(
            FleetReason::InfrastructureBlocked,
            format!("The API server refused the next step of the rolling restart: {refusal}"),
        );
    }
    planner.require_live()?;
    let mut object = Box::new(workload.clone());
    strategy.write_to(&mut object);
    act(Action::SetStrategy { workload: object, desired: children::in_sync(planner, workload) })
}

fn delete_outdated_pod(planner: Planner<'_>, pod: &PodFacts) -> Flow {
    let name = &pod.version.name;
    if planner.state.scratch.repaired.is_some() {
        return Ok(());
    }
    if let Some(refusal) = planner.state.scratch.refusals.get(&Target::Pod(name.clone())) {
        return stop(
            FleetReason::InfrastructureBlocked,
            format!("The API server refused to restart {name}: {refusal}"),
        );
    }
    planner.require_live()?;
    act(Action::WithMessages {
        action: Box::new(Action::DeleteOutdatedPod(pod.version.clone())),
        event: None,
        repair: Some(format!("Restarting member {name}: it is not Ready, and its template has been replaced")),
    })
}

struct Roll<'a> {
    state: &'a FleetState,
    workload: &'a Child,
    live: Strategy,
}

impl<'a> Roll<'a> {
    /// Returns the strategy that the StatefulSet should have, and the Pod to delete once it has that strategy.
    fn next(&self, down_at_change: &[i32]) -> (Strategy, Option<&'a PodFacts>) {
        let Some(highest_outdated) = self.ordinals().rfind(|ordinal| !self.is_updated(*ordinal)) else {
            return (Strategy::Partition(0), None);
        };
        let wait = Strategy::Partition(highest_outdated + 1);
        if must_keep_pods(self.state) {
            return (wait, None);
        }
        if let Some(pod) =
            self.ordinals().rev().find_map(|ordinal| self.outdated_pod_to_delete(ordinal, down_at_change))
        {
            return (if self.is_reverted() { wait } else { Strategy::OnDelete }, Some(pod));
        }
        if self.live == Strategy::OnDelete && self.ordinals().any(|ordinal| self.pod(ordinal).is_none()) {
            return (Strategy::OnDelete, None);
        }
        let are_all_ready = self.ordinals().all(|ordinal| self.is_up(ordinal));
        let is_one_leaving = self.state.observed.pods.iter().any(|pod| pod.is_terminating() && !pod.force_deleted);
        if are_all_ready && !is_one_leaving && !self.state.observed.has_lost_or_deleted_claim() {
            return (Strategy::Partition(highest_outdated), None);
        }
        (wait, None)
    }

    /// Returns the Pod of a member that is down on an old template, if deleting the Pod is likely to help or to do no
    /// harm. That is so in three cases: the Pod's template is neither the current nor the latest one, the member was
    /// already down when the change was written, or no member is down on the latest template.
    fn outdated_pod_to_delete(&self, ordinal: i32, down_at_change: &[i32]) -> Option<&'a PodFacts> {
        let pod = self
            .pod(ordinal)
            .filter(|pod| !pod.ready && pod.replacement_marker.is_none() && !self.is_updated(ordinal))?;
        if self.state.observed.claim(ordinal).is_some_and(ClaimFacts::is_lost_or_deleted) {
            return None;
        }
        let is_on_abandoned_template = pod.revision != self.workload.status.current_revision;
        let is_an_updated_member_down = self.ordinals().any(|other| self.is_updated(other) && !self.is_up(other));
        (is_on_abandoned_template || down_at_change.contains(&ordinal) || !is_an_updated_member_down).then_some(pod)
    }

    /// Returns true if the member has the latest template, or will have it when its Pod has been created again.
    fn is_updated(&self, ordinal: i32) -> bool {
        match self.pod(ordinal) {
            Some(pod) => pod.revision == self.workload.status.update_revision,
            None => self.is_reverted() || self.live.updates(ordinal),
        }
    }

    /// Returns true if the latest template is the one that every member was last Ready on. That is so after a revert,
    /// and also for a fleet whose template has not changed. Any new Pod then gets the latest template.
    fn is_reverted(&self) -> bool {
        self.workload.status.current_revision == self.workload.status.update_revision
    }

    fn is_up(&self, ordinal: i32) -> bool {
        self.pod(ordinal).is_some_and(|pod| pod.ready)
    }

    /// Returns the member's Pod, unless it is missing or terminating.
    fn pod(&self, ordinal: i32) -> Option<&'a PodFacts> {
        self.state.observed.member(ordinal).filter(|pod| !pod.is_terminating())
    }

    fn ordinals(&self) -> std::ops::Range<i32> {
        0..self.workload.replicas()
    }
}
