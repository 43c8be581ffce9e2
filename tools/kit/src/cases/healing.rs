//! Runs a healing case. Every member has been healthy for a day, unless the case says otherwise.

use std::time::Duration;

use celld_api::{
    fleet::Layout,
    healing::{Author, Extra},
};
use celld_catalog::{Policy, config::Span};
use celld_model::{Options, PolicyError};
use celld_policy::record::Recorder;
use celld_sandbox::healing::{
    Cause, Claim, ClaimPhase, Decision, Input, Member, Pod, Rollout, TemplateChange, Unschedulable, Verdict,
};
use jiff::Timestamp;

use serde_json::{Value, json};

use super::{
    file::Case,
    inputs::{ChangeCause, Disk, HealingMember},
};

const DAY: Span = Span(Duration::from_hours(24));
const REVISION: &str = "current";

/// Returns the time that is `span` before `now`, in Unix milliseconds.
pub fn before(now: Timestamp, span: Span) -> i64 {
    now.as_millisecond().saturating_sub(span.0.as_millis().try_into().unwrap_or(i64::MAX))
}

pub fn run(case: &Case, policy: &Policy) -> Result<Value, PolicyError> {
    let members: Vec<_> =
        (0..).zip(&case.healing_members).map(|(ordinal, member)| member.facts(case, ordinal)).collect();
    let change = case.spec.rollout.map(|cause| TemplateChange {
        at: before(case.now, DAY),
        cause: match cause {
            ChangeCause::Owner => Cause::Owner,
            ChangeCause::Platform => Cause::Platform,
        },
    });
    let current_revision = if change.is_some() { "earlier" } else { REVISION }.to_owned();
    let extra = json!(extra(case, &members)).to_string();
    let facts = Input {
        settings: String::new(),
        fleet: String::new(),
        now: case.now.as_millisecond(),
        applied: members.len().try_into().unwrap_or(u32::MAX),
        members,
        rollout: Rollout { settled: true, current_revision, update_revision: REVISION.to_owned(), change },
        replacement_delay_ms: Options::default().replacement_delay.as_secs() * 1000,
        extra,
    };
    celld_policy::healing::call_healing(policy, &case.fleet, facts, None, &mut Recorder::disabled())
        .map(|decision| describe(&decision))
}

fn extra(case: &Case, members: &[Member]) -> Extra {
    let spec = &case.spec;
    let mut extra = Extra::default();
    extra.observed_since = spec.observed_for.map_or(0, |span| before(case.now, span));
    extra.replace_without_evidence = spec.replace_disks_without_evidence;
    extra.pending_change = spec.pending_change.map(|cause| match cause {
        ChangeCause::Owner => Author::Owner,
        ChangeCause::Platform => Author::Platform,
    });
    extra.changes_keep_placement = spec.changes_keep_placement;
    extra.last_replacement_at = spec.last_replacement.map(|span| before(case.now, span));
    extra.missing_prerequisite.clone_from(&spec.missing_prerequisite);
    for (spec, member) in case.healing_members.iter().zip(members).filter(|(spec, _)| spec.is_down()) {
        let facts = extra.members.entry(member.name.clone()).or_default();
        facts.never_ready = spec.disk == Disk::New;
        facts.out_of_memory = spec.out_of_memory;
        facts.volume_event.clone_from(&spec.volume_event);
    }
    extra
}

/// Returns a healing decision in the form that a case's `expect` is compared with.
pub fn describe(decision: &Decision) -> Value {
    let (verdict, member, until) = match decision.verdict {
        Verdict::Nothing => ("nothing", None, None),
        Verdict::WaitUntil(time) => ("waitUntil", None, Timestamp::from_millisecond(time).ok()),
        Verdict::ForceDelete(ordinal) => ("forceDelete", Some(ordinal), None),
        Verdict::Restart(ordinal) => ("restart", Some(ordinal), None),
        Verdict::ReplaceDisk(ordinal) => ("replaceDisk", Some(ordinal), None),
    };
    json!({"verdict": verdict, "member": member, "until": until, "reason": decision.reason, "message": decision.message})
}

impl HealingMember {
    fn is_down(&self) -> bool {
        self.down_for.is_some() || self.waiting().is_some() || self.unschedulable.is_some()
    }

    /// Returns the container's waiting reason. If the case has none, `outOfMemory` and `volumeEvent` each imply the
    /// reason that Kubernetes would report.
    fn waiting(&self) -> Option<String> {
        match &self.waiting {
            None if self.out_of_memory => Some("CrashLoopBackOff".to_owned()),
            None if self.volume_event.is_some() => Some("ContainerCreating".to_owned()),
            reason => reason.clone(),
        }
    }

    fn facts(&self, case: &Case, ordinal: u32) -> Member {
        let ago = |span| before(case.now, span);
        let is_down = self.is_down();
        let changed_at = match self.down_for.or(self.ready_for) {
            Some(span) => ago(span),
            None if is_down => case.now.as_millisecond(),
            None => ago(DAY),
        };
        let created_at = changed_at.min(ago(DAY));
        let pod = Pod {
            uid: format!("pod-{ordinal}"),
            created_at,
            deletion_due: self.terminating_for.map(ago),
            force_deleted: false,
            finalizers: Vec::new(),
            node: self.unschedulable.is_none().then(|| format!("node-{ordinal}")),
            ready: !is_down,
            ready_changed_at: changed_at,
            unschedulable: self.unschedulable.clone().map(|message| Unschedulable { since: changed_at, message }),
            waiting: self.waiting().into_iter().collect(),
            revision: if self.abandoned_revision { "abandoned" } else { REVISION }.to_owned(),
        };
        let claim = Claim {
            uid: format!("claim-{ordinal}"),
            created_at: if self.disk == Disk::New { created_at } else { created_at - 3_600_000 },
            phase: match self.disk {
                Disk::Pending => ClaimPhase::Pending,
                Disk::Lost => ClaimPhase::Lost,
                Disk::Bound | Disk::New | Disk::Terminating => ClaimPhase::Bound,
            },
            terminating: self.disk == Disk::Terminating,
        };
        Member {
            ordinal,
            name: case.fleet.member_name(ordinal.cast_signed()),
            pod: (!self.missing).then_some(pod),
            claim: (case.fleet.layout() == Layout::Persistent).then_some(claim),
        }
    }
}
