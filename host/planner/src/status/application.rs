//! Whether the members agree on the application. This is only reported; no decision reads it.

use std::collections::BTreeMap;

use celld_api::fleet::{
    ApplicationNode, ApplicationNodeReason, ApplicationReason, ApplicationStatus, ApplicationVersion, ConditionStatus,
    FleetStatus, VersionCount,
};
use celld_model::{
    FleetState, Observed,
    samples::{Deployment, MAX_MEMBERS, MemberSample, NextSampling, Samples, StateError},
};
use celld_policy::PolicyResults;
use jiff::SignedDuration;

const POLL: SignedDuration = SignedDuration::from_secs(15);
/// The wait after a poll when the members have changed since.
const REPOLL: SignedDuration = SignedDuration::from_secs(2);
/// An answer that changes nothing is written this often, to show that it is still being asked for.
const REFRESH: SignedDuration = SignedDuration::from_mins(5);
const MAX_AGE: SignedDuration = SignedDuration::from_secs(90);

/// The status block, with the condition that goes with it.
pub struct Application {
    pub block: ApplicationStatus,
    pub holds: ConditionStatus,
    pub reason: ApplicationReason,
}

/// None while there is nothing newer than what the status has.
pub fn assess(
    state: &FleetState,
    results: &PolicyResults,
    status: &FleetStatus,
    old: &FleetStatus,
) -> Option<Application> {
    let unknown = |reason, expected_nodes| {
        let block = ApplicationStatus { observed_at: state.observed.now.into(), expected_nodes, ..Default::default() };
        Application { block, holds: ConditionStatus::Unknown, reason }
    };
    let expected = status.applied_replicas.max(status.desired_replicas);
    let mut application = match unknown_reason(&state.observed, results) {
        _ if state.observed.denied.is_some() => return None,
        Some(reason @ ApplicationReason::MembershipUnavailable) => unknown(reason, expected),
        Some(reason) => unknown(reason, 0),
        None => summarize(
            state,
            state.memory.samples.as_ref().filter(|new| Some(new.at) != state.memory.reported)?,
            expected,
        ),
    };
    // A result that is the same as before is written again only once it is old.
    let now = state.observed.now;
    if let Some(old) = &old.application
        && (now - REFRESH..=now).contains(&old.observed_at.timestamp())
        && *old == (ApplicationStatus { observed_at: old.observed_at, ..application.block.clone() })
    {
        application.block.observed_at = old.observed_at;
    }
    Some(application)
}

pub fn due(state: &FleetState, results: &PolicyResults) -> Option<NextSampling> {
    let last = state.memory.samples.as_ref();
    let poll =
        last.map_or(state.observed.now, |last| last.at + if last.is_current(&state.observed) { POLL } else { REPOLL });
    let poll = unknown_reason(&state.observed, results).is_none().then_some(poll);
    let load = state.memory.capacity.due.filter(|_| state.observed.fleet.metadata.deletion_timestamp.is_none());
    // One read serves both, so a poll that is due just before load is waits for it.
    match load.filter(|load| poll.is_none_or(|poll| *load <= poll + REPOLL)) {
        Some(at) => Some(NextSampling { at, with_load: true }),
        None => poll.map(|at| NextSampling { at, with_load: false }),
    }
}

fn unknown_reason(observed: &Observed, results: &PolicyResults) -> Option<ApplicationReason> {
    [
        (ApplicationReason::InvalidConfiguration, !results.validation_errors.is_empty()),
        (ApplicationReason::FleetDeleting, observed.fleet.metadata.deletion_timestamp.is_some()),
        (ApplicationReason::WorkloadUnavailable, observed.workload().is_none()),
        (
            ApplicationReason::MembershipUnavailable,
            observed.pods.len() > MAX_MEMBERS || !observed.pods.iter().all(|pod| observed.controls(pod)),
        ),
    ]
    .into_iter()
    .find_map(|(reason, applies)| applies.then_some(reason))
}

fn summarize(state: &FleetState, samples: &Samples, expected_nodes: i32) -> Application {
    let is_stale = state.observed.now > samples.at + MAX_AGE || state.observed.now < samples.at;
    let (nodes, observed): (Vec<_>, Vec<_>) = samples.members.iter().map(|member| node(member, is_stale)).unzip();
    let observed: Vec<_> = observed.into_iter().flatten().collect();
    let mut versions = BTreeMap::new();
    for deployment in &observed {
        *versions.entry((&deployment.version, &deployment.prefix)).or_insert(0) += 1;
    }
    let [pods, observed_nodes] = [nodes.len(), observed.len()].map(|count| i32::try_from(count).unwrap_or(i32::MAX));
    let sum = |count: fn(&&Deployment) -> u64| observed.iter().map(count).sum::<u64>().try_into().unwrap_or(i64::MAX);
    let mut block = ApplicationStatus {
        observed_at: samples.at.into(),
        expected_nodes,
        observed_nodes,
        unavailable_nodes: pods.max(expected_nodes) - observed_nodes,
        pending_cells: sum(|deployment| deployment.pending_cells),
        swapping_cells: sum(|deployment| deployment.swapping_cells),
        observed_version: None,
        versions: versions
            .into_iter()
            .map(|((version, prefix), nodes)| VersionCount { version: version.clone(), prefix: prefix.clone(), nodes })
            .collect(),
        nodes,
    };
    let (holds, reason) = match &block.versions[..] {
        _ if !samples.is_current(&state.observed) => (ConditionStatus::Unknown, ApplicationReason::MembershipChanged),
        _ if pods == 0 || pods != expected_nodes || block.unavailable_nodes > 0 => {
            (ConditionStatus::Unknown, ApplicationReason::IncompleteCoverage)
        }
        [VersionCount { version, prefix, .. }] => {
            block.observed_version = Some(ApplicationVersion { version: version.clone(), prefix: prefix.clone() });
            let is_settled = block.pending_cells == 0 && block.swapping_cells == 0;
            (is_settled.into(), if is_settled { ApplicationReason::Converged } else { ApplicationReason::Converging })
        }
        _ => (ConditionStatus::False, ApplicationReason::MixedVersions),
    };
    Application { block, holds, reason }
}

/// A member's entry, and its application if it counts as observed.
fn node(member: &MemberSample, is_stale: bool) -> (ApplicationNode, Option<&Deployment>) {
    let answer = member.state.as_ref().and_then(|state| state.deployment.as_ref());
    let deployment = answer.ok().filter(|_| member.pod.ready);
    let reason = match deployment {
        None if member.pod.ready && answer == Err(&StateError::Unsupported) => ApplicationNodeReason::Unsupported,
        None => ApplicationNodeReason::Unavailable,
        Some(_) if is_stale => ApplicationNodeReason::StaleOrIncomplete,
        Some(deployment) if deployment.pending_cells + deployment.swapping_cells > 0 => {
            ApplicationNodeReason::CellsTransitioning
        }
        Some(_) => ApplicationNodeReason::Converged,
    };
    let node = ApplicationNode {
        name: member.pod.version.name.clone(),
        uid: member.pod.version.uid.clone(),
        reason: reason.to_string(),
        version: deployment.map(|deployment| deployment.version.clone()),
        runtime_generation: deployment.and_then(|deployment| deployment.runtime_generation.clone()),
    };
    (node, deployment.filter(|_| !is_stale))
}
