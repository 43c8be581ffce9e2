//! Simulates an API server that accepts every action and makes no change of its own.

use std::sync::Arc;

use celld_api::{CelldFleet, CelldStorageReservation};
use celld_model::{
    Action, DryRun, FleetState, Observed, Response,
    facts::{ClaimFacts, PodFacts, Version},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// Returns the response to an action without making any request. A read finds what is already known.
pub fn simulated_response(state: &FleetState, action: &Action) -> Response {
    let observed = &state.observed;
    match action {
        Action::ReadLive { .. }
        | Action::DryRunCreate(..)
        | Action::ReportKeptObjects(_)
        | Action::LabelPod(_)
        | Action::Delete(..)
        | Action::DeleteClaim(_) => Response::Done,
        Action::ReadNamespace => Response::NamespaceTerminating(false),
        Action::ReadBucketUsers => Response::BucketUsers(Vec::new()),
        Action::ReadPodEvents { .. } => {
            Response::VolumeFailure(state.memory.pod_events.as_ref().and_then(|events| events.volume_failure.clone()))
        }
        Action::ReadWarning(_) => {
            Response::Warning(state.memory.warning.as_ref().and_then(|read| read.message.clone()))
        }
        Action::ExpandClaim { claim, size_gib } => {
            let Some(stored) = observed.claims.iter().find(|stored| stored.version == *claim) else {
                return Response::Failed;
            };
            let mut stored = ClaimFacts::clone(stored);
            stored.size.requested = Some(i128::from(*size_gib) << 30);
            Response::Claim(Box::new(stored))
        }
        Action::SaveStatus(status) => edit_fleet(observed, |fleet| fleet.status = Some(*status.clone())),
        Action::TakeSlot(rollout) => {
            edit_fleet(observed, |fleet| fleet.status.get_or_insert_default().rollout = Some(*rollout.clone()))
        }
        Action::SetFinalizers(names) => edit_fleet(observed, |fleet| fleet.metadata.finalizers = Some(names.clone())),
        Action::AnnotateFleet(key, value) => {
            edit_fleet(observed, |fleet| annotate(&mut fleet.metadata, key, value.as_ref()))
        }
        Action::PutReservation(new) => {
            let mut stored = new.clone();
            // A seeded fleet names its reservation by UID, so the reservation needs one.
            stored.metadata.uid = Some("simulated".to_owned());
            stored.metadata.resource_version = Some("simulated".to_owned());
            Response::Reservation(stored.into())
        }
        Action::CancelSeed(status) => {
            edit_reservation(observed, |reservation| reservation.status = Some(*status.clone()))
        }
        Action::AnnotateReservation(changes) | Action::SaveCapacityHistory(changes) => {
            edit_reservation(observed, |reservation| {
                for (key, value) in changes {
                    annotate(&mut reservation.metadata, key, value.as_ref());
                }
            })
        }
        Action::Create { object, .. } | Action::Update { object, .. } | Action::CreateMinimalPolicy(object) => {
            Response::Child(object.clone())
        }
        Action::DryRunUpdate { object, .. } => {
            Response::DryRun(Box::new(DryRun { updated: *object.clone(), unchanged: None }))
        }
        Action::Scale { workload, .. }
        | Action::AnnotateWorkload { workload, .. }
        | Action::SetStrategy { workload, .. } => Response::Child(workload.clone()),
        Action::DeletePod { pod, force: false } | Action::DeleteOutdatedPod(pod) => {
            edit_pod(observed, pod, |pod| pod.deletion_due = Some(observed.now))
        }
        Action::DeletePod { pod, force: true } => edit_pod(observed, pod, |pod| pod.force_deleted = true),
        Action::BeginReplacement { pod, replacement_marker, .. }
        | Action::CommitReplacement { pod, replacement_marker } => {
            edit_pod(observed, pod, |pod| pod.replacement_marker = Some(replacement_marker.clone()))
        }
        Action::RemoveReplacementMarker(pod) => edit_pod(observed, pod, |pod| pod.replacement_marker = None),
        Action::RemoveSchedulingGate { pod, .. } => edit_pod(observed, pod, |pod| pod.gated = false),
        Action::WithMessages { action, .. } => simulated_response(state, action),
    }
}

fn edit_fleet(observed: &Observed, edit: impl FnOnce(&mut CelldFleet)) -> Response {
    let mut fleet = observed.fleet.clone();
    edit(Arc::make_mut(&mut fleet));
    Response::Fleet(fleet)
}

fn edit_reservation(observed: &Observed, edit: impl FnOnce(&mut CelldStorageReservation)) -> Response {
    let Some(mut reservation) = observed.reservation.clone() else { return Response::Failed };
    edit(Arc::make_mut(&mut reservation));
    Response::Reservation(reservation)
}

fn edit_pod(observed: &Observed, version: &Version, edit: impl FnOnce(&mut PodFacts)) -> Response {
    let mut pods = observed.pods.iter().chain(&observed.disowned_pods);
    let Some(pod) = pods.find(|pod| pod.version.uid == version.uid) else { return Response::Failed };
    let mut pod = PodFacts::clone(pod);
    edit(&mut pod);
    Response::Pod(Box::new(pod))
}

fn annotate(metadata: &mut ObjectMeta, key: &str, value: Option<&String>) {
    let annotations = metadata.annotations.get_or_insert_default();
    match value {
        Some(value) => annotations.insert(key.to_owned(), value.clone()),
        None => annotations.remove(key),
    };
}
