//! Finds who caused a new rendering: the fleet's owner, or the platform. Both the rollout and healing depend on the
//! answer.

use celld_api::fleet::RolloutStatus;
use celld_model::Observed;

use crate::revision::RenderRevision;

/// The cause of a new rendering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeSource {
    /// The fleet is new, has drifted, or was edited under the pipeline that it has.
    Fleet,
    /// A plugin, its settings or the operator changed.
    Platform,
    /// A plugin, its settings or the operator changed, and the fleet's owner also edited the fleet.
    Both,
}

/// Returns the cause of the difference between this rendering and the one that the fleet's status records.
pub fn change_source(observed: &Observed, revision: &RenderRevision) -> ChangeSource {
    let platform_change = |is_edited| if is_edited { ChangeSource::Both } else { ChangeSource::Platform };
    if observed.workload().is_none() {
        return ChangeSource::Fleet;
    }
    let Some(RolloutStatus { configuration, record, .. }) =
        observed.rollout_status().filter(|old| !old.record.spec.is_empty())
    else {
        // Another operator rendered these objects, or the status has been lost.
        let seen = observed.fleet.status.as_ref().map_or(0, |status| status.observed_generation);
        return platform_change(seen != 0 && Some(seen) != observed.fleet.metadata.generation);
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
    // When both may have changed at once, only the spec counts. A release that relabels every fleet must not restart
    // them all.
    let has_new_edit = if is_same_platform { revision.objects != record.pending } else { is_spec_edited };
    platform_change(record.edited || has_new_edit)
}
