//! Works out the `extra` of a healing plugin's input.

use celld_api::{
    fleet::{Layout, Part},
    healing::{Author, Extra},
};
use celld_model::{FleetState, HealingAnnotation, Observed, Target, facts::Child, placement_digest};
use jiff::Timestamp;

use super::{symptoms::member_extra, timers::observed_since};
use crate::{
    change_source::{ChangeSource, change_source},
    digests::is_spec_edited,
    results::PolicyResults,
};

pub fn extra(state: &FleetState, results: &PolicyResults, workload: &Child) -> Extra {
    let mut extra = Extra::default();
    extra.observed_since = observed_since(state).as_millisecond();
    extra.replace_without_evidence = results.replace_disks_without_evidence;
    extra.last_replacement_at = last_replacement(&state.observed).map(Timestamp::as_millisecond);
    extra.missing_prerequisite = missing_prerequisite(&state.observed);
    for ordinal in 0..workload.replicas() {
        let Some(pod) = state.observed.member(ordinal) else { continue };
        if !pod.ready {
            extra.members.insert(pod.version.name.clone(), member_extra(state, ordinal, pod));
        }
    }
    // Changes matter only to a member that is down, and an idle fleet should not pay for looking at them.
    if !extra.members.is_empty() {
        extra.pending_change = pending_change(state, results);
        let pending_keeps_placement = extra.pending_change.is_none()
            || results.comparison(state, Part::Workload).is_some_and(|comparison| !comparison.changes_placement);
        let written_keeps_placement = HealingAnnotation::of(workload)
            .change
            .is_none_or(|change| change.placement_before == Some(placement_digest(&workload.spec.read())));
        extra.changes_keep_placement = pending_keeps_placement && written_keeps_placement;
    }
    extra
}

/// Returns when a disk of the fleet was last replaced. The record is stored before the claim is deleted, so it counts
/// only if that claim is gone or being deleted.
fn last_replacement(observed: &Observed) -> Option<Timestamp> {
    let last = observed.disk_status()?.last_replacement.as_ref()?;
    if observed.claims.iter().any(|claim| claim.version.uid == last.claim_uid && !claim.terminating) {
        return None;
    }
    Some(last.time.timestamp())
}

fn missing_prerequisite(observed: &Observed) -> Option<String> {
    let spec = &observed.fleet.spec;
    if !observed.has_service_account {
        return Some(format!("the ServiceAccount {} does not exist", spec.service_account_name));
    }
    if observed.fleet.layout() != Layout::Persistent {
        return None;
    }
    let name = spec.storage.storage_class_name.as_deref().unwrap_or_default();
    match &observed.storage_class {
        None => Some(format!("the StorageClass {name} does not exist")),
        Some(class) if !class.unmet_needs().is_empty() => Some(format!("the StorageClass {name} cannot be used")),
        Some(_) => None,
    }
}

/// Returns the author of a change that the fleet's objects do not have yet, if there is such a change.
fn pending_change(state: &FleetState, results: &PolicyResults) -> Option<Author> {
    let record = state.observed.rollout_status().map(|status| &status.record);
    let Some(digests) = &results.digests else {
        // Nothing can be rendered now, so only the stored record can show a pending change.
        return match record {
            Some(record) if record.pending.is_empty() => {
                is_spec_edited(&state.observed.fleet, record).then_some(Author::Owner)
            }
            _ => Some(Author::Platform),
        };
    };
    let template_differs = state.scratch.refusals.contains_key(&Target::Part(Part::Workload))
        || results.comparison(state, Part::Workload).is_some_and(|comparison| comparison.changes_template);
    let is_new = record.is_none_or(|record| !digests.has_objects(&record.objects)) && !results.is_in_sync(state);
    if !template_differs && !is_new {
        return None;
    }
    Some(if change_source(&state.observed, digests) == ChangeSource::Fleet { Author::Owner } else { Author::Platform })
}
