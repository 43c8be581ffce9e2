//! The facts that healing goes by, and one call of a healing plugin.

mod annotation;
mod extra;
mod timers;

use celld_api::CelldFleet;
use celld_catalog::Policy;
use celld_sandbox::{
    Role,
    healing::{Cause, Claim, Decision, Input, Member, Pod, Rollout, TemplateChange, Unschedulable},
    text,
};
use jiff::Timestamp;

pub use self::{
    annotation::{HealingAnnotation, NewChange},
    timers::Timers,
};
use crate::{
    Options, PolicyError, PolicyResults, Snapshot,
    call::{call, fleet_json, refusal},
    facts::{Child, ClaimFacts, PodFacts},
    guard::{self, Risk},
};

/// The input of a healing plugin, less its settings and the fleet. The guard reads the same.
pub fn facts(snapshot: &Snapshot, results: &PolicyResults, workload: &Child, options: &Options) -> Input {
    let change = HealingAnnotation::of(workload).change.map(|change| TemplateChange {
        at: change.at.as_millisecond(),
        cause: if change.by_owner { Cause::Owner } else { Cause::Platform },
    });
    // Harm can show after every member has been Ready, and can come from an object other than the template.
    let unfinished_rollout = crate::rollout::unfinished_change_since(snapshot)
        .map(|at| TemplateChange { at: at.as_millisecond(), cause: Cause::Platform });
    let change = unfinished_rollout.or(change);
    Input {
        settings: String::new(),
        fleet: String::new(),
        now: snapshot.now.as_millisecond(),
        applied: workload.replicas().unsigned_abs(),
        members: members(snapshot, workload),
        rollout: Rollout {
            settled: workload.is_observed(),
            current_revision: workload.status.current_revision.clone(),
            update_revision: workload.status.update_revision.clone(),
            change,
        },
        replacement_delay_ms: options.replacement_delay.as_millis().try_into().unwrap_or(u64::MAX),
        extra: serde_json::json!(extra::extra(snapshot, results, workload)).to_string(),
    }
}

/// Why the operator may remove no member's Pod now.
pub fn risk(snapshot: &Snapshot) -> Option<Risk> {
    let workload = snapshot.workload()?;
    if !snapshot.has_lost_or_deleted_claim() {
        return None;
    }
    guard::at_risk(&snapshot.fleet, &members(snapshot, workload), workload.replicas().unsigned_abs())
}

/// Whether the replacement delay must start again after this pass. A member then gets the whole delay to recover once
/// the cause is gone. Claims that are `Lost` or being deleted have a countdown of their own, which goes on.
pub fn restarts_countdown(snapshot: &Snapshot, results: &PolicyResults, options: &Options) -> bool {
    let Some(workload) = snapshot.workload() else { return false };
    let down = snapshot.pods.iter().filter(|pod| !pod.ready).find_map(|pod| pod.ordinal(&snapshot.fleet, workload));
    let Some(ordinal) = down else { return false };
    !snapshot.has_lost_or_deleted_claim()
        && !guard::counts_down_time(
            &snapshot.fleet,
            &facts(snapshot, results, workload, options),
            ordinal.unsigned_abs(),
        )
}

pub fn ask(
    policy: &Policy,
    snapshot: &Snapshot,
    results: &PolicyResults,
    workload: &Child,
    options: &Options,
) -> Result<Decision, PolicyError> {
    let restarted_at = HealingAnnotation::of(workload).restarted_at.map(Timestamp::as_millisecond);
    call_healing(policy, &snapshot.fleet, facts(snapshot, results, workload, options), restarted_at)
}

/// Calls a healing plugin, and holds its verdict to the facts that it was given. `restarted_at` is when a well member
/// was last restarted. This blocks.
pub fn call_healing(
    policy: &Policy,
    fleet: &CelldFleet,
    facts: Input,
    restarted_at: Option<i64>,
) -> Result<Decision, PolicyError> {
    let input = Input { settings: policy.settings.clone(), fleet: fleet_json(fleet), ..facts };
    let decision = call(policy, &input)?;
    guard::check_reason_and_state(&decision.reason, None)
        .and_then(|()| guard::check_repair(fleet, &input, decision.verdict, restarted_at))
        .map_err(|violation| refusal(policy, Role::Healing, violation))?;
    Ok(Decision { message: text::clean(&decision.message, text::MESSAGE_BYTES), ..decision })
}

fn members(snapshot: &Snapshot, workload: &Child) -> Vec<Member> {
    let fleet = &snapshot.fleet;
    let applied = workload.replicas();
    let leaving =
        snapshot.pods.iter().filter_map(|pod| pod.ordinal(fleet, workload)).filter(|ordinal| *ordinal >= applied);
    let ordinals: std::collections::BTreeSet<_> = (0..applied.min(1000)).chain(leaving).collect();
    let member = |ordinal: i32| Member {
        ordinal: ordinal.unsigned_abs(),
        name: fleet.member_name(ordinal),
        pod: snapshot.member(ordinal).map(|member| pod(snapshot, member)),
        claim: snapshot.claim(ordinal).filter(|claim| snapshot.owns(claim)).map(claim),
    };
    ordinals.into_iter().map(member).collect()
}

fn pod(snapshot: &Snapshot, pod: &PodFacts) -> Pod {
    // A member that could not start has not tried its disk. Mending its image or Secret must not make it overdue.
    let unblocked_at =
        snapshot.unblocked_at.get(&pod.version.uid).copied().filter(|_| !pod.waits_on_image_or_configuration());
    let tried_since = pod.first_started_at().max(unblocked_at).filter(|_| !pod.ready);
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
