//! Whose change a new rendering is, and whether the fleet may take it now.

use celld_api::fleet::{RolloutRecord, RolloutState, RolloutStatus};

use super::{Closed, Stamp, standing};
use crate::{Snapshot, facts::Child};

/// Whether a fleet's objects may be brought to a rendering.
pub enum Admission {
    /// They may.
    Go,
    /// They may once this is stored, so that a later operator knows that the slot is taken.
    Claim(Box<RolloutStatus>),
    /// The live objects count as desired.
    Hold,
}

/// Where a rendering comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The fleet is new, has drifted, or was edited under the pipeline that it has.
    Fleet,
    /// A plugin, its settings or the operator.
    Platform,
    /// That, and an edit by the fleet's owner.
    Both,
}

pub fn cause(snapshot: &Snapshot, stamp: &Stamp) -> Cause {
    let is_edit = |is_edited| if is_edited { Cause::Both } else { Cause::Platform };
    if snapshot.workload().is_none() {
        return Cause::Fleet;
    }
    let Some(RolloutStatus { configuration, record, .. }) =
        standing(snapshot).filter(|old| !old.record.spec.is_empty())
    else {
        // Another operator rendered these objects, or the status has been lost.
        let observed = snapshot.fleet.status.as_ref().map_or(0, |status| status.observed_generation);
        return is_edit(observed != 0 && Some(observed) != snapshot.fleet.metadata.generation);
    };
    let is_same_platform =
        configuration.as_ref() == Some(&snapshot.turn.configuration) && record.operator == stamp.operator;
    if stamp.objects == record.objects
        || stamp.renderer == record.renderer
        || is_same_platform && record.pending.is_empty()
    {
        return Cause::Fleet;
    }
    // An upgrade that adds a default changes the digest of every spec, and the generation of none.
    let is_spec_edited = stamp.spec != record.spec && stamp.generation != record.generation;
    // When both may have changed at once, only the spec counts: a release that relabels every fleet must not restart all.
    is_edit(record.edited || if is_same_platform { stamp.objects != record.pending } else { is_spec_edited })
}

pub fn admit(snapshot: &Snapshot, stamp: &Stamp) -> Admission {
    let (turn, cause, old) = (&snapshot.turn, cause(snapshot, stamp), current(snapshot));
    let is_ready = snapshot.workload().is_some_and(Child::is_rolled_out);
    let is_way_back = stamp.renderer == old.record.previous;
    if cause == Cause::Fleet || old.state.halts() || old.state.holds_a_slot() && is_way_back {
        Admission::Go
    } else if matches!(turn.closed, Some(Closed::Halted(_))) {
        Admission::Hold
    } else if cause == Cause::Both || !is_ready && (is_way_back || !old.record.proven && !old.state.holds_a_slot()) {
        // A fleet that is unready under its pipeline may be waiting for just this correction.
        Admission::Go
    } else if turn.has_slot && turn.closed.is_none() && is_ready {
        let mut record = RolloutRecord { proven: false, changed: true, ..old.record };
        stamp.write_to(&mut record);
        Admission::Claim(Box::new(RolloutStatus {
            state: RolloutState::Rolling,
            wave: turn.wave.clone(),
            since: Some(format!("{:.0}", snapshot.now)),
            configuration: Some(turn.configuration.clone()),
            record,
            ..Default::default()
        }))
    } else {
        Admission::Hold
    }
}

/// A fleet that has run under another operator has proven its objects, unless that left restarts to its launcher: such
/// a fleet may be stuck until it has the plain template.
pub fn current(snapshot: &Snapshot) -> RolloutStatus {
    standing(snapshot).cloned().unwrap_or_else(|| {
        let proven = snapshot.fleet.status.as_ref().is_some_and(|status| status.applied_replicas > 0)
            && snapshot.workload().is_none_or(|workload| workload.spec.read()["updateStrategy"]["type"] != "OnDelete");
        RolloutStatus { record: RolloutRecord { proven, ..Default::default() }, ..Default::default() }
    })
}
