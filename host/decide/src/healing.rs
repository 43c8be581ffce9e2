//! The facts that healing goes by, and one call of a healing plugin.

use celld_api::{CelldFleet, names::HEALING};
use celld_catalog::Policy;
use celld_sandbox::{
    Role,
    healing::{Cause, Claim, Decision, Input, Member, Pod, Rollout, TemplateChange, Unschedulable},
    text,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Options, PolicyError, Snapshot,
    call::{call, fleet_json, refusal},
    facts::{Child, ClaimFacts, PodFacts},
    guard,
};

/// The value of the StatefulSet's annotation `celld.eric.dev/healing`. It is written together with the template
/// that it describes, so no crash can part them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Journal {
    /// A digest of the plugins, settings and flags that rendered the template.
    pub renderer: String,
    /// The latest change to the template, until every member has been Ready on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// When a well member was last restarted on a plugin's word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarted_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    at: Timestamp,
    by_owner: bool,
}

impl Journal {
    pub fn of(workload: &Child) -> Self {
        let text = workload.metadata.annotations.as_ref().and_then(|annotations| annotations.get(HEALING));
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// For a new StatefulSet. One that returns to existing disks may bring a template that no member has run.
    pub fn fresh(renderer: &str, now: Timestamp, has_disks: bool) -> Self {
        Self {
            renderer: renderer.to_owned(),
            change: has_disks.then_some(Change { at: now, by_owner: false }),
            restarted_at: None,
        }
    }

    /// A change is the owner's only if nothing else can have caused it, nor an earlier one that is unfinished.
    /// `is_proven` says that every member has been Ready under this renderer.
    pub fn changed(self, renderer: &str, is_proven: bool, now: Timestamp) -> Self {
        let by_owner = (is_proven || self.renderer == renderer) && self.change.is_none_or(|earlier| earlier.by_owner);
        Self { renderer: renderer.to_owned(), change: Some(Change { at: now, by_owner }), ..self }
    }

    pub fn write_to(&self, workload: &mut Child) {
        workload
            .metadata
            .annotations
            .get_or_insert_default()
            .insert(HEALING.to_owned(), serde_json::json!(self).to_string());
    }
}

/// The input of a healing plugin, less its settings and the fleet. The guard reads the same.
pub fn facts(snapshot: &Snapshot, workload: &Child, options: &Options) -> Input {
    let (fleet, applied) = (&snapshot.fleet, workload.replicas());
    let leaving =
        snapshot.pods.iter().filter_map(|pod| pod.ordinal(fleet, workload)).filter(|ordinal| *ordinal >= applied);
    let ordinals: std::collections::BTreeSet<_> = (0..applied.min(1000)).chain(leaving).collect();
    let member = |ordinal: i32| Member {
        ordinal: ordinal.unsigned_abs(),
        name: fleet.member_name(ordinal),
        pod: snapshot.member(ordinal).map(|member| pod(snapshot, member)),
        claim: snapshot.claim(ordinal).filter(|claim| snapshot.owns(claim)).map(claim),
    };
    let change = Journal::of(workload).change.map(|change| TemplateChange {
        at: change.at.as_millisecond(),
        cause: if change.by_owner { Cause::Owner } else { Cause::Platform },
    });
    // Harm can show after every member has been Ready, and can come from an object other than the template.
    let on_trial = crate::rollout::on_trial_since(snapshot)
        .map(|at| TemplateChange { at: at.as_millisecond(), cause: Cause::Platform });
    let change = on_trial.or(change);
    Input {
        settings: String::new(),
        fleet: String::new(),
        now: snapshot.now.as_millisecond(),
        applied: applied.unsigned_abs(),
        members: ordinals.into_iter().map(member).collect(),
        rollout: Rollout {
            settled: workload.is_observed(),
            current_revision: workload.status.current_revision.clone(),
            update_revision: workload.status.update_revision.clone(),
            change,
        },
        replacement_delay_ms: options.replacement_delay.as_millis().try_into().unwrap_or(u64::MAX),
        extra: "{}".to_owned(),
    }
}

pub fn ask(policy: &Policy, snapshot: &Snapshot, workload: &Child, options: &Options) -> Result<Decision, PolicyError> {
    let restarted_at = Journal::of(workload).restarted_at.map(Timestamp::as_millisecond);
    judge(policy, &snapshot.fleet, facts(snapshot, workload, options), restarted_at)
}

/// Calls a healing plugin, and holds its verdict to the facts that it was given. `restarted_at` is when a well member
/// was last restarted. This blocks.
pub fn judge(
    policy: &Policy,
    fleet: &CelldFleet,
    facts: Input,
    restarted_at: Option<i64>,
) -> Result<Decision, PolicyError> {
    let input = Input { settings: policy.settings.clone(), fleet: fleet_json(fleet), ..facts };
    let decision = call(policy, &input)?;
    guard::check_words(&decision.reason, None)
        .and_then(|()| guard::check_repair(fleet, &input, decision.verdict, restarted_at))
        .map_err(|violation| refusal(policy, Role::Healing, violation))?;
    Ok(Decision { message: text::clean(&decision.message, text::MESSAGE_BYTES), ..decision })
}

fn pod(snapshot: &Snapshot, pod: &PodFacts) -> Pod {
    // A member that could not start has not tried its disk. Mending its image or Secret must not make it overdue.
    let unblocked_at =
        snapshot.unblocked_at.get(&pod.version.uid).copied().filter(|_| !pod.waits_on_image_or_configuration());
    let tried_since = pod.first_started_at().max(unblocked_at).filter(|_| !pod.ready);
    Pod {
        uid: pod.version.uid.clone(),
        created_at: pod.created_at.as_millisecond(),
        deletion_due: pod.deletion_due.map(Timestamp::as_millisecond),
        force_deleted: pod.force_deleted,
        finalizers: pod.finalizers.clone(),
        node: pod.node.clone(),
        ready: pod.ready,
        ready_changed_at: tried_since.unwrap_or_default().max(pod.ready_changed_at).as_millisecond(),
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
