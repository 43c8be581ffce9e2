//! Finds why one member is down, as far as its Pod and its Events show.

use celld_api::healing::MemberExtra;
use celld_model::{
    FleetState,
    facts::{Exit, PodFacts},
};

pub fn member_extra(state: &FleetState, ordinal: i32, pod: &PodFacts) -> MemberExtra {
    let mut extra = MemberExtra::default();
    let backs_off = pod.waiting.iter().any(|reason| reason == "CrashLoopBackOff");
    let celld_crashes = pod.celld_backs_off && pod.last_exit.as_ref().is_none_or(Exit::has_run);
    extra.crash_is_not_celld = backs_off && !celld_crashes;
    extra.out_of_memory = pod.last_exit.as_ref().is_some_and(Exit::is_out_of_memory);
    extra.never_ready = state.observed.ready_revision(ordinal) != Some(&pod.revision);
    let read = state.memory.pod_events.as_ref().filter(|read| read.pod_uid == pod.version.uid && !pod.has_started());
    extra.volume_event = read.and_then(|read| read.volume_failure.clone());
    extra
}
