//! Applies the response to an action to the state. The operator, the dry run of a takeover and the tests share this
//! code.

use std::sync::Arc;

use celld_api::{fleet::Part, names::CAPACITY_STATE};
use celld_compat::leftovers;
use celld_model::{
    Action, Comparison, FleetState, Observed, PodEvents, Replacement, Response, WarningRead,
    facts::{Child, PodFacts},
};

use crate::reservation::{self, sharing};

/// The result of [`apply`], which tells the caller whether the action had its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    /// The API server carried the action out.
    Done,
    /// The API server refused the action, or did not confirm it.
    NotDone,
}

/// Records in the state what the API server answered to an action, so that the planner continues from there.
pub fn apply(state: &mut FleetState, action: &Action, response: Response) -> Applied {
    let request = action.without_messages();
    if matches!(request, Action::ReadPodEvents { .. }) {
        // An earlier read must not count as evidence if this one has failed.
        state.memory.pod_events = None;
    }
    let refusal = match response {
        Response::Failed => return Applied::NotDone,
        Response::Refused(message) => Some(message),
        response => {
            store_response(state, request, response);
            dropped_status_message(&state.observed, request)
        }
    };
    if let Some(message) = refusal {
        match request.target() {
            Some(target) => {
                state.scratch.refusals.insert(target, message);
            }
            // Several actions have no target, but of those only a live read is answered with a refusal. The refusal
            // means that the operator may not read the namespace.
            None => state.observed.denied = Some(message),
        }
        return Applied::NotDone;
    }
    record_effects(state, request);
    if let Action::WithMessages { repair: Some(message), .. } = action {
        state.scratch.repaired = Some(message.clone());
    }
    Applied::Done
}

/// Replaces the observed objects with the ones that the API server returned.
fn store_response(state: &mut FleetState, action: &Action, response: Response) {
    let observed = &mut state.observed;
    match response {
        // `apply` has already handled `Refused` and `Failed`. They are listed only to make the match exhaustive.
        Response::Done | Response::Refused(_) | Response::Failed => {
            if let Action::Delete(part, _) = action {
                observed.children.remove(part);
            }
        }
        Response::Fleet(mut fleet) => {
            // The caches have removed a stale status, and a write of the metadata returns it again.
            if leftovers::has_stale_status(&fleet) {
                leftovers::forget_stale_status(Arc::make_mut(&mut fleet));
            }
            observed.fleet = fleet;
        }
        Response::Reservation(stored) => {
            if !stored.spec.is_placeholder() && stored.metadata.name == Some(reservation::name_for(&observed.fleet)) {
                observed.reservation = Some(stored.clone());
            }
            sharing::remember(&mut observed.bucket_reservations, stored);
        }
        Response::Child(child) => store_child(state, action, *child),
        Response::DryRun(dry_run) => {
            if let Action::DryRunUpdate { part, object, desired } = action
                && let Some(live) = observed.children.get(part)
            {
                state.memory.comparisons.insert(*part, Comparison::from_dry_run(*desired, live, object, &dry_run));
            }
        }
        Response::Pod(stored) => store_pod(state, action, *stored),
        Response::Live(live) => {
            observed.children = live.children;
            observed.pods = live.pods;
            observed.claims = live.claims;
            if let Some(reservations) = live.reservations {
                observed.reservation = reservations.own;
                observed.pool_reservation = reservations.pool;
            }
        }
        Response::NamespaceTerminating(is_terminating) => observed.namespace_terminating = Some(is_terminating),
        Response::BucketUsers(fleets) => observed.bucket_users = Some(fleets),
        Response::Warning(message) => {
            if let Action::ReadWarning(uid) = action {
                state.memory.warning = Some(WarningRead { uid: uid.clone(), read_at: observed.monotonic, message });
            }
        }
        Response::Claim(stored) => {
            if let Some(claim) = observed.claims.iter_mut().find(|claim| claim.version.uid == stored.version.uid) {
                *claim = stored.into();
            }
        }
        Response::VolumeFailure(volume_failure) => {
            if let Action::ReadPodEvents { pod_uid, .. } = action {
                state.memory.pod_events =
                    Some(PodEvents { pod_uid: pod_uid.clone(), read_at: observed.monotonic, volume_failure });
            }
        }
    }
}

fn store_child(state: &mut FleetState, action: &Action, stored: Child) {
    let memory = &mut state.memory;
    let (part, desired) = match action {
        Action::Create { part, desired, .. } | Action::Update { part, desired, .. } => (*part, Some(*desired)),
        Action::Scale { desired, .. } | Action::AnnotateWorkload { desired, .. } => (Part::Workload, *desired),
        Action::SetStrategy { workload, desired } => {
            if stored.has_same_template(workload) {
                memory.template_changes_by_admission = 0;
            } else {
                memory.template_changes_by_admission += 1;
            }
            (Part::Workload, *desired)
        }
        Action::CreateMinimalPolicy(_) => (Part::NetworkPolicy, None),
        // A finalizer keeps the deleted object for now.
        Action::Delete(part, _) => (*part, None),
        _ => return,
    };
    if let Some(desired) = desired {
        memory.comparisons.insert(part, Comparison::written(desired, &stored));
    }
    state.observed.children.insert(part, Arc::new(stored));
}

fn store_pod(state: &mut FleetState, action: &Action, mut stored: PodFacts) {
    match action {
        Action::BeginReplacement { message, .. } => {
            state.memory.replacement =
                Some(Replacement { pod: stored.version.clone(), is_pod_deleted: false, message: message.clone() });
        }
        // When the update ends the Pod's deletion, the response may still show the marker.
        Action::RemoveReplacementMarker(_) => stored.replacement_marker = None,
        _ => {}
    }
    let stored = Arc::new(stored);
    let observed = &mut state.observed;
    for pod in observed.pods.iter_mut().chain(&mut observed.disowned_pods) {
        if pod.version.uid == stored.version.uid {
            *pod = stored.clone();
        }
    }
}

/// Returns a refusal message if the stored status differs from the one that was written. An outdated CRD drops the
/// fields that it does not know, and the API server reports no error.
fn dropped_status_message(observed: &Observed, action: &Action) -> Option<String> {
    match action {
        Action::SaveStatus(status) if observed.fleet.status.as_ref() != Some(status) => {
            Some("the CRD lacks a field of the status; apply the CRDs in crds/".to_owned())
        }
        Action::TakeSlot(rollout) if observed.rollout_status() != Some(rollout) => {
            Some("the CRD has no status.rollout; apply the CRDs in crds/".to_owned())
        }
        _ => None,
    }
}

/// Records the effects of a successful action that the returned objects do not show.
fn record_effects(state: &mut FleetState, action: &Action) {
    let FleetState { observed, memory, scratch } = state;
    match action {
        Action::ReadLive { claims_below } => scratch.live_read_claims_below = Some(*claims_below),
        Action::DryRunCreate(part, _) => {
            scratch.accepted.insert(*part);
        }
        Action::LabelPod(labelled) => {
            // The Pod may have gone meanwhile, and must not be tried again.
            for pod in observed.pods.iter_mut().filter(|pod| pod.version.uid == labelled.uid) {
                Arc::make_mut(pod).lacks_name_label = false;
            }
        }
        Action::TakeSlot(_) => observed.unstored_configuration = None,
        Action::ReportKeptObjects(_) => scratch.has_reported_kept_objects = true,
        Action::SaveCapacityHistory(changes) if changes.iter().any(|(key, _)| *key == CAPACITY_STATE) => {
            memory.capacity.saved(observed.now);
        }
        Action::DeletePod { pod, .. } | Action::DeleteOutdatedPod(pod) => {
            if let Some(replacement) = memory.replacement.as_mut().filter(|replacement| replacement.pod == *pod) {
                replacement.is_pod_deleted = true;
            }
            // Whatever follows a delete is decided on a new live read.
            scratch.live_read_claims_below = None;
        }
        Action::CommitReplacement { .. } => scratch.live_read_claims_below = None,
        Action::RemoveReplacementMarker(pod) => {
            memory.replacement = None;
            scratch.repaired.get_or_insert_with(|| format!("Released member {} from a disk replacement", pod.name));
        }
        Action::DeleteClaim(deleted) => {
            for claim in observed.claims.iter_mut().filter(|claim| claim.version == *deleted) {
                Arc::make_mut(claim).terminating = true;
            }
        }
        _ => {}
    }
}
