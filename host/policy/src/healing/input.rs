//! Builds the facts that both the healing plugin and the guard read.

use celld_guard::Risk;
use celld_model::{
    FleetState, HealingAnnotation, Options,
    facts::{Child, ClaimFacts, PodFacts},
};
use celld_sandbox::healing::{Cause, Claim, Input, Member, Pod, Rollout, TemplateChange, Unschedulable};
use jiff::Timestamp;

use super::extra;
use crate::results::PolicyResults;

/// Returns the input of a healing plugin, without the plugin's settings and the fleet. The guard reads the same input.
pub fn facts(state: &FleetState, results: &PolicyResults, workload: &Child, options: &Options) -> Input {
    let change = HealingAnnotation::of(workload).change.map(|change| TemplateChange {
        at: change.at.as_millisecond(),
        cause: if change.by_owner { Cause::Owner } else { Cause::Platform },
    });
    // An unfinished rollout takes precedence. Its harm can appear after every member has been Ready, and can come from
    // an object other than the template.
    let unfinished_rollout = state
        .observed
        .unfinished_change_since()
        .map(|at| TemplateChange { at: at.as_millisecond(), cause: Cause::Platform });
    let change = unfinished_rollout.or(change);
    Input {
        settings: String::new(),
        fleet: String::new(),
        now: state.observed.now.as_millisecond(),
        applied: workload.replicas().unsigned_abs(),
        members: members(state, workload),
        rollout: Rollout {
            // This means only that the StatefulSet controller has seen the latest spec. A roll may be under way.
            settled: workload.is_observed(),
            current_revision: workload.status.current_revision.clone(),
            update_revision: workload.status.update_revision.clone(),
            change,
        },
        replacement_delay_ms: options.replacement_delay.as_millis().try_into().unwrap_or(u64::MAX),
        extra: serde_json::json!(extra::extra(state, results, workload)).to_string(),
    }
}

/// Returns why the operator may remove no member's Pod now, if the fleet's data is at risk.
pub fn risk(state: &FleetState) -> Option<Risk> {
    let workload = state.observed.workload()?;
    if !state.observed.has_lost_or_deleted_claim() {
        return None;
    }
    celld_guard::at_risk(&state.observed.fleet, &members(state, workload), workload.replicas().unsigned_abs())
}

/// Returns true if the replacement delay must start again after this reconcile. A member then gets the whole delay to
/// recover once the cause is gone. Claims that are `Lost` or being deleted have a countdown of their own, which
/// continues.
pub fn restarts_countdown(state: &FleetState, results: &PolicyResults, options: &Options) -> bool {
    let Some(workload) = state.observed.workload() else { return false };
    let down = state
        .observed
        .pods
        .iter()
        .filter(|pod| !pod.ready)
        .find_map(|pod| pod.ordinal(&state.observed.fleet, workload));
    let Some(ordinal) = down else { return false };
    !state.observed.has_lost_or_deleted_claim()
        && !celld_guard::does_downtime_count(
            &state.observed.fleet,
            &facts(state, results, workload, options),
            ordinal.unsigned_abs(),
        )
}

fn members(state: &FleetState, workload: &Child) -> Vec<Member> {
    let fleet = &state.observed.fleet;
    let applied = workload.replicas();
    let leaving =
        state.observed.pods.iter().filter_map(|pod| pod.ordinal(fleet, workload)).filter(|ordinal| *ordinal >= applied);
    let ordinals: std::collections::BTreeSet<_> = (0..applied.min(1000)).chain(leaving).collect();
    let member = |ordinal: i32| Member {
        ordinal: ordinal.unsigned_abs(),
        name: fleet.member_name(ordinal),
        pod: state.observed.member(ordinal).map(|member| pod(state, member)),
        claim: state.observed.claim(ordinal).filter(|claim| state.observed.owns(claim)).map(claim),
    };
    ordinals.into_iter().map(member).collect()
}

fn pod(state: &FleetState, pod: &PodFacts) -> Pod {
    // A member that waits on its image or a Secret has not used its disk yet. So its downtime counts from when the
    // image or the Secret was fixed.
    let image_wait_ended_at = if pod.waits_on_image_or_configuration() {
        None
    } else {
        state.memory.image_wait_ended_at.get(&pod.version.uid).copied()
    };
    let tried_since = if pod.ready { None } else { pod.first_started_at().max(image_wait_ended_at) };
    // A node whose clock is behind can report a time from before the Pod existed.
    let ready_changed_at = pod.ready_changed_at.max(pod.created_at);
    Pod {
        uid: pod.version.uid.clone(),
        created_at: pod.created_at.as_millisecond(),
        deletion_due: pod.deletion_due.map(Timestamp::as_millisecond),
        force_deleted: pod.force_deleted,
        finalizers: pod.finalizers.clone(),
        node: pod.node.clone(),
        ready: pod.ready,
        // For a Pod that is not Ready, this is the latest of four times: the change of its Ready condition, its
        // creation, celld's first start, and the end of its wait for an image or configuration.
        ready_changed_at: tried_since.unwrap_or_default().max(ready_changed_at).as_millisecond(),
        unschedulable: pod
            .unschedulable
            .clone()
            .map(|(since, message)| Unschedulable { since: since.as_millisecond(), message }),
        waiting: pod.waiting.clone(),
        revision: pod.revision.clone(),
    }
}

fn claim(claim: &ClaimFacts) -> Claim {
    Claim {
        uid: claim.version.uid.clone(),
        created_at: claim.created_at.as_millisecond(),
        phase: claim.phase,
        terminating: claim.terminating,
    }
}
