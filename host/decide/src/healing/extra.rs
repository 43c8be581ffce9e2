//! Works out the `extra` of a healing plugin's input.

use celld_api::{
    fleet::{Layout, Part},
    healing::{Author, Extra, MemberExtra},
};
use jiff::Timestamp;

use super::HealingAnnotation;
use crate::{
    PolicyResults, Snapshot, Target,
    compare::placement_digest,
    disks,
    facts::{Child, Exit, PodFacts},
    rollout::{self, ChangeSource},
};

pub fn extra(snapshot: &Snapshot, results: &PolicyResults, workload: &Child) -> Extra {
    let mut extra = Extra::default();
    extra.observed_since = snapshot.observed_since().as_millisecond();
    extra.replace_without_evidence = results.replace_disks_without_evidence;
    extra.last_replacement_at = last_replacement(snapshot).map(Timestamp::as_millisecond);
    extra.missing_prerequisite = missing_prerequisite(snapshot);
    for (ordinal, pod) in (0..workload.replicas()).filter_map(|ordinal| Some((ordinal, snapshot.member(ordinal)?))) {
        if !pod.ready {
            extra.members.insert(pod.version.name.clone(), member(snapshot, ordinal, pod));
        }
    }
    // Changes matter only to a member that is down, and an idle fleet should not pay for looking at them.
    if !extra.members.is_empty() {
        extra.pending_change = pending_change(snapshot, results);
        let pending_keeps_placement = extra.pending_change.is_none()
            || results.comparison(snapshot, Part::Workload).is_some_and(|comparison| !comparison.changes_placement);
        let written_keeps_placement = HealingAnnotation::of(workload)
            .change
            .is_none_or(|change| change.placement_before == Some(placement_digest(&workload.spec.read())));
        extra.changes_keep_placement = pending_keeps_placement && written_keeps_placement;
    }
    extra
}

pub fn member(snapshot: &Snapshot, ordinal: i32, pod: &PodFacts) -> MemberExtra {
    let mut extra = MemberExtra::default();
    let backs_off = pod.waiting.iter().any(|reason| reason == "CrashLoopBackOff");
    let celld_crashes = pod.celld_backs_off && pod.last_exit.as_ref().is_none_or(Exit::has_run);
    extra.crash_is_not_celld = backs_off && !celld_crashes;
    extra.out_of_memory = pod.last_exit.as_ref().is_some_and(Exit::is_out_of_memory);
    extra.never_ready = disks::ready_revision(snapshot, ordinal) != Some(&pod.revision);
    let read = snapshot.pod_events.as_ref().filter(|read| read.pod_uid == pod.version.uid && !pod.has_started());
    extra.volume_event = read.and_then(|read| read.volume_failure.clone());
    extra
}

/// The record is stored before the claim is deleted, so it counts only if that claim is gone or going.
fn last_replacement(snapshot: &Snapshot) -> Option<Timestamp> {
    let last = disks::stored(snapshot)?.last_replacement.as_ref()?;
    if snapshot.claims.iter().any(|claim| claim.version.uid == last.claim_uid && !claim.terminating) {
        return None;
    }
    // A time that cannot be read must not allow a replacement.
    Some(last.time.parse().unwrap_or(snapshot.now))
}

fn missing_prerequisite(snapshot: &Snapshot) -> Option<String> {
    let spec = &snapshot.fleet.spec;
    if !snapshot.has_service_account {
        return Some(format!("the ServiceAccount {} does not exist", spec.service_account_name));
    }
    if snapshot.fleet.layout() != Layout::Persistent {
        return None;
    }
    let name = spec.storage.storage_class_name.as_deref().unwrap_or_default();
    match &snapshot.storage_class {
        None => Some(format!("the StorageClass {name} does not exist")),
        Some(class) if !class.unmet_needs().is_empty() => Some(format!("the StorageClass {name} cannot be used")),
        Some(_) => None,
    }
}

/// Who made a change that the fleet's objects do not have yet.
fn pending_change(snapshot: &Snapshot, results: &PolicyResults) -> Option<Author> {
    let record = rollout::rollout_status(snapshot).map(|status| &status.record);
    let Some(revision) = &results.revision else {
        // Nothing can be rendered now, so the stored record is all that there is to go by.
        return match record {
            Some(record) if record.pending.is_empty() => {
                rollout::is_spec_edited(&snapshot.fleet, record).then_some(Author::Owner)
            }
            _ => Some(Author::Platform),
        };
    };
    let template_differs = snapshot.refusals.contains_key(&Target::Part(Part::Workload))
        || results.comparison(snapshot, Part::Workload).is_some_and(|comparison| comparison.changes_template);
    let is_new = record.is_none_or(|record| record.objects != revision.objects) && !results.is_in_sync(snapshot);
    if !template_differs && !is_new {
        return None;
    }
    Some(if rollout::change_source(snapshot, revision) == ChangeSource::Fleet {
        Author::Owner
    } else {
        Author::Platform
    })
}
