//! Who caused a new rendering: the fleet's owner, or the platform. Both the rollout and healing depend on the answer.

use celld_api::fleet::RolloutStatus;
use celld_model::Observed;

use crate::revision::RenderRevision;

/// Where a rendering comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeSource {
    /// The fleet is new, has drifted, or was edited under the pipeline that it has.
    Fleet,
    /// A plugin, its settings or the operator.
    Platform,
    /// That, and an edit by the fleet's owner.
    Both,
}

pub fn change_source(observed: &Observed, revision: &RenderRevision) -> ChangeSource {
    let is_edit = |is_edited| if is_edited { ChangeSource::Both } else { ChangeSource::Platform };
    if observed.workload().is_none() {
        return ChangeSource::Fleet;
    }
    let Some(RolloutStatus { configuration, record, .. }) =
        observed.rollout_status().filter(|old| !old.record.spec.is_empty())
    else {
        // Another operator rendered these objects, or the status has been lost.
        let seen = observed.fleet.status.as_ref().map_or(0, |status| status.observed_generation);
        return is_edit(seen != 0 && Some(seen) != observed.fleet.metadata.generation);
    };
    let is_same_platform =
        configuration.as_ref() == Some(&observed.permit.configuration) && record.operator == revision.operator;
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
