//! Whose change a new rendering is, and whether the fleet may take it now.

use celld_api::fleet::{RolloutRecord, RolloutState, RolloutStatus};

use super::{BlockedBy, RenderRevision, rollout_status};
use crate::{Snapshot, facts::Child};

/// Whether a fleet's objects may be brought to a rendering.
pub enum UpdateDecision {
    /// They may.
    Allow,
    /// They may once this is stored, so that a later operator knows that the slot is taken.
    ClaimSlot(Box<RolloutStatus>),
    /// The live objects count as desired.
    Wait,
}

/// Where a rendering comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangeSource {
    /// The fleet is new, has drifted, or was edited under the pipeline that it has.
    Fleet,
    /// A plugin, its settings or the operator.
    Platform,
    /// That, and an edit by the fleet's owner.
    Both,
}

pub fn change_source(snapshot: &Snapshot, revision: &RenderRevision) -> ChangeSource {
    let is_edit = |is_edited| if is_edited { ChangeSource::Both } else { ChangeSource::Platform };
    if snapshot.workload().is_none() {
        return ChangeSource::Fleet;
    }
    let Some(RolloutStatus { configuration, record, .. }) =
        rollout_status(snapshot).filter(|old| !old.record.spec.is_empty())
    else {
        // Another operator rendered these objects, or the status has been lost.
        let observed = snapshot.fleet.status.as_ref().map_or(0, |status| status.observed_generation);
        return is_edit(observed != 0 && Some(observed) != snapshot.fleet.metadata.generation);
    };
    let is_same_platform =
        configuration.as_ref() == Some(&snapshot.permit.configuration) && record.operator == revision.operator;
    if revision.objects == record.objects
        || revision.renderer == record.renderer
        || is_same_platform && record.pending.is_empty()
    {
        return ChangeSource::Fleet;
    }
    // An upgrade that adds a default changes the digest of every spec, and the generation of none.
    let is_spec_edited = revision.spec != record.spec && revision.generation != record.generation;
    // When both may have changed at once, only the spec counts: a release that relabels every fleet must not restart all.
    is_edit(record.edited || if is_same_platform { revision.objects != record.pending } else { is_spec_edited })
}

pub fn decide_update(snapshot: &Snapshot, revision: &RenderRevision) -> UpdateDecision {
    let (permit, source, old) = (&snapshot.permit, change_source(snapshot, revision), current(snapshot));
    let is_ready = snapshot.workload().is_some_and(Child::is_rolled_out);
    let is_revert = revision.renderer == old.record.previous;
    if source == ChangeSource::Fleet || old.state.halts() || old.state.holds_a_slot() && is_revert {
        UpdateDecision::Allow
    } else if matches!(permit.blocked_by, Some(BlockedBy::Halted(_))) {
        UpdateDecision::Wait
    } else if source == ChangeSource::Both
        || !is_ready && (is_revert || !old.record.proven && !old.state.holds_a_slot())
    {
        // A fleet that is unready under its pipeline may be waiting for just this correction.
        UpdateDecision::Allow
    } else if permit.has_slot && permit.blocked_by.is_none() && is_ready {
        let mut record = RolloutRecord { proven: false, changed: true, ..old.record };
        revision.write_to(&mut record);
        UpdateDecision::ClaimSlot(Box::new(RolloutStatus {
            state: RolloutState::Rolling,
            wave: permit.wave.clone(),
            since: Some(format!("{:.0}", snapshot.now)),
            configuration: Some(permit.configuration.clone()),
            record,
            ..Default::default()
        }))
    } else {
        UpdateDecision::Wait
    }
}

/// A fleet that has run under another operator has proven its objects, unless that left restarts to its launcher: such
/// a fleet may be stuck until it has the plain template.
pub fn current(snapshot: &Snapshot) -> RolloutStatus {
    rollout_status(snapshot).cloned().unwrap_or_else(|| {
        let proven = snapshot.fleet.status.as_ref().is_some_and(|status| status.applied_replicas > 0)
            && snapshot.workload().is_none_or(|workload| workload.spec.read()["updateStrategy"]["type"] != "OnDelete");
        RolloutStatus { record: RolloutRecord { proven, ..Default::default() }, ..Default::default() }
    })
}
