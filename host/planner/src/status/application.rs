//! Reports whether the members agree on the application. No decision reads the result.

use std::collections::BTreeMap;

use celld_api::fleet::{
    ApplicationNode, ApplicationNodeReason, ApplicationReason, ApplicationStatus, ApplicationVersion, ConditionStatus,
    ConditionType, FleetStatus, VersionCount,
};
use celld_model::{
    FleetState, Observed,
    samples::{Deployment, MAX_MEMBERS, MemberSample, NextSampling, Samples, StateError},
};
use celld_policy::PolicyResults;
use jiff::{SignedDuration, Timestamp};

const POLL: SignedDuration = SignedDuration::from_secs(15);
/// The next poll comes this soon if the members have changed since the last one.
const POLL_AFTER_CHANGE: SignedDuration = SignedDuration::from_secs(2);
/// An unchanged result is written this often, to show that the members are still being polled.
const REFRESH: SignedDuration = SignedDuration::from_mins(5);
const MAX_AGE: SignedDuration = SignedDuration::from_secs(90);

/// `status.application`, with the status and the reason of the `ApplicationConverged` condition.
pub struct Application {
    pub block: ApplicationStatus,
    pub converged: ConditionStatus,
    pub reason: ApplicationReason,
}

/// Returns the state of the application, or `None` if there is nothing newer than what the status has.
pub fn assess(
    state: &FleetState,
    results: &PolicyResults,
    status: &FleetStatus,
    old: &FleetStatus,
) -> Option<Application> {
    let unknown = |reason, expected_nodes| {
        let block = ApplicationStatus { observed_at: state.observed.now.into(), expected_nodes, ..Default::default() };
        Application { block, converged: ConditionStatus::Unknown, reason }
    };
    let now = state.observed.now;
    let expected = expected_nodes(status);
    if state.observed.denied.is_some() {
        return None;
    }
    let mut application = match unknown_reason(&state.observed, results) {
        Some(reason @ ApplicationReason::MembershipUnavailable) => unknown(reason, expected),
        Some(reason) => unknown(reason, 0),
        None => {
            let unreported =
                state.memory.samples.as_ref().filter(|new| Some(new.at) != state.memory.reported_samples_at)?;
            let is_stale = now > unreported.at + MAX_AGE || now < unreported.at;
            summarize(&state.observed, unreported, is_stale, expected)
        }
    };
    // A result that is the same as before is written again only once it is old.
    if let Some(old) = &old.application
        && is_recent_and_same(old, &application.block, now)
    {
        application.block.observed_at = old.observed_at;
    }
    Some(application)
}

/// Returns when to sample the members next, and whether to read their load too.
pub fn next_sampling(state: &FleetState, results: &PolicyResults) -> Option<NextSampling> {
    let poll = match &state.memory.samples {
        _ if unknown_reason(&state.observed, results).is_some() => None,
        None => Some(state.observed.now),
        Some(last) if last.is_current(&state.observed) => Some(last.at + POLL),
        Some(last) => Some(last.at + POLL_AFTER_CHANGE),
    };
    let is_deleted = state.observed.fleet.metadata.deletion_timestamp.is_some();
    let load = if is_deleted { None } else { state.memory.capacity.due };
    // One request reads both the application and the load, so a poll that is due just before a load sample waits for
    // it.
    match load.filter(|load| poll.is_none_or(|poll| *load <= poll + POLL_AFTER_CHANGE)) {
        Some(at) => Some(NextSampling { at, with_load: true }),
        None => poll.map(|at| NextSampling { at, with_load: false }),
    }
}

/// Returns when to sample next, if the stored status already says what these samples show and is not due to be renewed.
/// A reconcile would then do nothing. `observed` is what the last reconcile left, and no watch has shown a change since.
pub fn next_sampling_if_unchanged(observed: &Observed, samples: &Samples) -> Option<NextSampling> {
    let status = observed.fleet.status.as_ref()?;
    let new = summarize(observed, samples, false, expected_nodes(status));
    let is_unchanged = is_recent_and_same(status.application.as_ref()?, &new.block, samples.at)
        && status.condition(ConditionType::ApplicationConverged)?.has_reason(new.reason)
        && samples.is_current(observed);
    (is_unchanged && !samples.has_load).then_some(NextSampling { at: samples.at + POLL, with_load: false })
}

fn expected_nodes(status: &FleetStatus) -> i32 {
    status.applied_replicas.max(status.desired_replicas)
}

fn is_recent_and_same(old: &ApplicationStatus, new: &ApplicationStatus, now: Timestamp) -> bool {
    (now - REFRESH..=now).contains(&old.observed_at.timestamp())
        && *old == (ApplicationStatus { observed_at: old.observed_at, ..new.clone() })
}

fn unknown_reason(observed: &Observed, results: &PolicyResults) -> Option<ApplicationReason> {
    if !results.validation_errors.is_empty() {
        Some(ApplicationReason::InvalidConfiguration)
    } else if observed.fleet.metadata.deletion_timestamp.is_some() {
        Some(ApplicationReason::FleetDeleting)
    } else if observed.workload().is_none() {
        Some(ApplicationReason::WorkloadUnavailable)
    } else if observed.pods.len() > MAX_MEMBERS || !observed.pods.iter().all(|pod| observed.controls(pod)) {
        Some(ApplicationReason::MembershipUnavailable)
    } else {
        None
    }
}

fn summarize(observed: &Observed, samples: &Samples, is_stale: bool, expected_nodes: i32) -> Application {
    let (nodes, deployments): (Vec<_>, Vec<_>) = samples.members.iter().map(|member| node(member, is_stale)).unzip();
    let deployments: Vec<_> = deployments.into_iter().flatten().collect();
    let mut versions = BTreeMap::new();
    for deployment in &deployments {
        *versions.entry((&deployment.version, &deployment.prefix)).or_insert(0) += 1;
    }
    let pods = i32::try_from(nodes.len()).unwrap_or(i32::MAX);
    let observed_nodes = i32::try_from(deployments.len()).unwrap_or(i32::MAX);
    let sum =
        |count: fn(&&Deployment) -> u64| deployments.iter().map(count).sum::<u64>().try_into().unwrap_or(i64::MAX);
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
    let (converged, reason) = match &block.versions[..] {
        _ if !samples.is_current(observed) => (ConditionStatus::Unknown, ApplicationReason::MembershipChanged),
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
    Application { block, converged, reason }
}

/// Returns a member's entry in the status, and its deployment if the member counts as observed.
fn node(member: &MemberSample, is_stale: bool) -> (ApplicationNode, Option<&Deployment>) {
    let answer = member.state.as_ref().and_then(|state| state.deployment.as_ref());
    let deployment = if member.pod.ready { answer.ok() } else { None };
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
    (node, if is_stale { None } else { deployment })
}
