//! Applies an action to the state without an API server.

use std::sync::Arc;

use celld_api::fleet::Part;
use celld_model::{Action, Comparison, FleetState, PodEvents, facts::PodFacts};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// Takes a write as done. A repair is taken as the pass's one, and not followed to its end.
pub fn apply_locally(state: &mut FleetState, action: Action) {
    let annotate = |metadata: &mut ObjectMeta, key: &str, value: Option<String>| {
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.remove(key);
        annotations.extend(value.map(|value| (key.to_owned(), value)));
    };
    match action {
        Action::ReadLive { claims_below } => state.scratch.live = Some(claims_below),
        Action::ReadNamespace => state.observed.namespace_terminating = Some(false),
        Action::ReadBucketUsers => state.observed.bucket_users = Some(Vec::new()),
        Action::ReadPodEvents { pod_uid, .. } => {
            let volume_failure = state.memory.pod_events.take().and_then(|earlier| earlier.volume_failure);
            state.memory.pod_events = Some(PodEvents { pod_uid, read_at: state.observed.monotonic, volume_failure });
        }
        Action::DryRunCreate(part, _) => drop(state.scratch.accepted.insert(part)),
        Action::SaveStatus(status) => Arc::make_mut(&mut state.observed.fleet).status = Some(*status),
        Action::ReportKeptObjects(_) => state.scratch.has_reported_kept_objects = true,
        Action::CreateMinimalPolicy(policy) => {
            drop(state.observed.children.insert(Part::NetworkPolicy, Arc::new(*policy)))
        }
        Action::SetFinalizers(names) => Arc::make_mut(&mut state.observed.fleet).metadata.finalizers = Some(names),
        Action::AnnotateFleet(key, value) => {
            annotate(&mut Arc::make_mut(&mut state.observed.fleet).metadata, key, value)
        }
        Action::CreateReservation(mut new) => {
            new.metadata.uid = Some("assumed".to_owned());
            state.observed.reservation = Some(Arc::new(*new));
        }
        Action::CancelSeed(status) => {
            state.observed.reservation.iter_mut().for_each(|it| Arc::make_mut(it).status = Some(*status.clone()));
        }
        Action::AnnotateReservation(changes) | Action::SaveCapacityHistory(changes) => {
            for (key, value) in changes {
                state
                    .observed
                    .reservation
                    .iter_mut()
                    .for_each(|it| annotate(&mut Arc::make_mut(it).metadata, key, value.clone()));
            }
        }
        Action::ClaimSlot(status) => {
            Arc::make_mut(&mut state.observed.fleet).status.get_or_insert_default().rollout = Some(*status);
        }
        Action::Create { part, object, desired }
        | Action::Update { part, object, desired }
        | Action::DryRunUpdate { part, object, desired } => {
            state.memory.comparisons.insert(part, Comparison::written(desired, &object));
            state.observed.children.insert(part, Arc::new(*object));
        }
        Action::Scale { workload, desired }
        | Action::AnnotateWorkload { workload, desired }
        | Action::SetStrategy { workload, desired } => {
            state
                .memory
                .comparisons
                .extend(desired.map(|desired| (Part::Workload, Comparison::written(desired, &workload))));
            state.observed.children.insert(Part::Workload, Arc::new(*workload));
        }
        Action::Delete(part, _) => drop(state.observed.children.remove(&part)),
        Action::DeleteClaim(claim) => state.observed.claims.retain(|other| other.version != claim),
        Action::RemoveSchedulingGate { pod, .. } => edit_pod(state, &pod.uid, |pod| pod.gated = false),
        Action::RemoveReplacementMarker(pod) => edit_pod(state, &pod.uid, |pod| pod.replacement_marker = None),
        Action::DeletePod { pod, .. }
        | Action::DeleteOutdatedPod(pod)
        | Action::BeginReplacement { pod, .. }
        | Action::CommitReplacement { pod, .. } => {
            state.scratch.repaired = Some(format!("Repairing member {}", pod.name));
        }
        Action::WithEvent { action, repair, .. } => {
            apply_locally(state, *action);
            state.scratch.repaired = repair.or(state.scratch.repaired.take());
        }
    }
}

fn edit_pod(state: &mut FleetState, uid: &str, edit: impl Fn(&mut PodFacts)) {
    let pods = state.observed.pods.iter_mut().chain(&mut state.observed.disowned_pods);
    pods.filter(|pod| pod.version.uid == uid).for_each(|pod| edit(Arc::make_mut(pod)));
}
