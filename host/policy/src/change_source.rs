//! Finds who caused a new rendering: the fleet's owner, or the platform. Both the rollout and healing depend on the
//! answer.

use celld_api::fleet::RolloutStatus;
use celld_model::Observed;

use crate::digests::RenderDigests;

/// The cause of a new rendering. The platform is what the operator's administrator controls: the plugins, their
/// settings, the labels of namespaces, and the operator's version and flags.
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
pub fn change_source(observed: &Observed, digests: &RenderDigests) -> ChangeSource {
    let platform_change = |is_edited| if is_edited { ChangeSource::Both } else { ChangeSource::Platform };
    if observed.workload().is_none() {
        return ChangeSource::Fleet;
    }
    let Some(RolloutStatus { record, .. }) = observed.rollout_status().filter(|old| !old.record.spec.is_empty()) else {
        // Another operator rendered these objects, or the status has been lost.
        let seen = observed.fleet.status.as_ref().map_or(0, |status| status.observed_generation);
        return platform_change(seen != 0 && Some(seen) != observed.fleet.metadata.generation);
    };
    let is_same_platform = observed.last_configuration() == Some(&observed.permit.configuration)
        && record.operator == digests.operator
        && record.namespace_labels == digests.namespace_labels;
    if digests.has_objects(&record.objects)
        || digests.renderer == record.renderer
        || (is_same_platform && record.pending.is_empty())
    {
        return ChangeSource::Fleet;
    }
    // An upgrade that adds a default changes the digest of every spec, and the generation of none.
    let is_spec_edited = digests.spec != record.spec && digests.generation != record.generation;
    // If the platform is unchanged, any new difference in the objects comes from an edit. If the platform has changed
    // too, only a change of the spec counts as an edit. Otherwise a Helm release that upgrades the operator and
    // relabels every fleet would restart all fleets at once.
    let has_new_edit = if is_same_platform { digests.objects != record.pending } else { is_spec_edited };
    platform_change(record.edited || has_new_edit)
}
