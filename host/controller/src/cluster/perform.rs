//! Turns each action of a fleet's plan into its request.

use celld_api::fleet::{FleetStatus, Part};
use celld_model::{Action, Observed, Response, Target, facts};
use serde_json::json;

use super::{
    client::Cluster,
    error::{Error, with_timeout},
};

impl Cluster {
    /// Carries out an action. A refusal that the plan can report is a response, and any other failure is an error.
    pub async fn perform(&self, action: &Action, observed: &Observed) -> Result<Response, Error> {
        let error = match with_timeout(self.send(action.without_messages(), observed)).await {
            Ok(response) => return Ok(response),
            Err(error) => error,
        };
        let is_live_read = matches!(action, Action::ReadLive { .. });
        match (error.refusal(), action.target()) {
            (Some((_, message)), Some(_)) => Ok(Response::Refused(message)),
            (Some((403, message)), None) if is_live_read && observed.denied.is_none() => Ok(Response::Refused(message)),
            // An ingress controller's webhook that is down must not keep the fleet's status from being written.
            (None, Some(Target::Part(part)))
                if part.is_routing() && matches!(error, Error::Api(_) | Error::Timeout) =>
            {
                Ok(Response::Refused(error.to_string()))
            }
            // The operator can do without the Pod's label and the Warning, so a failure must not end the reconcile.
            (None, Some(Target::PodLabel | Target::Warning)) if matches!(error, Error::Api(_) | Error::Timeout) => {
                Ok(Response::Refused(error.to_string()))
            }
            _ => Err(error),
        }
    }

    async fn send(&self, action: &Action, observed: &Observed) -> Result<Response, Error> {
        self.ensure_leader()?;
        let fleet = &*observed.fleet;
        let reservation = || observed.reservation.as_deref().ok_or(Error::Stale);
        match action {
            Action::ReadLive { claims_below } => self.read_live(observed, *claims_below).await,
            Action::ReadNamespace => self.read_namespace(fleet).await,
            Action::ReadBucketUsers => self.read_bucket_users(fleet).await,
            Action::ReadPodEvents { pod_uid, volume } => {
                Ok(Response::VolumeFailure(facts::volume_failure(&self.read_events(fleet, pod_uid).await?, volume)))
            }
            Action::ReadWarning(uid) => {
                Ok(Response::Warning(facts::latest_warning(&self.read_events(fleet, uid).await?)))
            }
            Action::DryRunCreate(part, object) => self.dry_run_create(fleet, *part, object).await,
            Action::DryRunUpdate { part, object, .. } => self.dry_run_update(observed, *part, object).await,

            Action::SetFinalizers(finalizers) => self.set_finalizers(fleet, finalizers).await.map(Response::Fleet),
            Action::AnnotateFleet(key, value) => {
                self.patch_metadata(fleet, json!({"annotations": {*key: value}})).await.map(Response::Fleet)
            }
            Action::SaveStatus(status) => self.write_status(fleet, status).await.map(Response::Fleet),
            Action::TakeSlot(rollout) => {
                let status =
                    FleetStatus { rollout: Some(*rollout.clone()), ..fleet.status.clone().unwrap_or_default() };
                self.write_status(fleet, &status).await.map(Response::Fleet)
            }
            Action::ReportKeptObjects(event) => self.report_kept_objects(fleet, event.clone()).await,

            Action::PutReservation(new) => self.put_reservation(new).await.map(Response::Reservation),
            Action::CancelSeed(status) => self.cancel_seed(reservation()?, status).await.map(Response::Reservation),
            Action::AnnotateReservation(changes) | Action::SaveCapacityHistory(changes) => {
                self.annotate_reservation(reservation()?, changes).await
            }

            Action::Create { part, object, .. } | Action::Update { part, object, .. } => {
                self.put(fleet, *part, object).await
            }
            Action::CreateMinimalPolicy(policy) => self.put(fleet, Part::NetworkPolicy, policy).await,
            Action::Scale { workload, .. } | Action::AnnotateWorkload { workload, .. } => {
                self.put(fleet, Part::Workload, workload).await
            }
            Action::SetStrategy { workload, .. } => self.set_strategy(fleet, workload).await,
            Action::Delete(part, version) => self.delete(fleet, *part, version).await,
            Action::DeleteClaim(claim) => self.delete_claim(fleet, claim).await,
            Action::ExpandClaim { claim, size_gib } => self.expand_claim(fleet, claim, *size_gib).await,

            Action::DeletePod { pod, force } => self.delete_pod(fleet, pod, *force).await,
            Action::DeleteOutdatedPod(pod) => self.delete_pod(fleet, pod, false).await,
            Action::BeginReplacement { pod, replacement_marker, .. }
            | Action::CommitReplacement { pod, replacement_marker } => {
                self.set_replacement_marker(fleet, pod, replacement_marker).await
            }
            Action::RemoveReplacementMarker(pod) => self.remove_replacement_marker(fleet, pod).await,
            Action::LabelPod(pod) => self.label_pod(fleet, pod).await,
            Action::RemoveSchedulingGate { pod, zone } => {
                self.remove_scheduling_gate(fleet, pod, zone.as_deref()).await
            }
            Action::WithMessages { action, .. } => Box::pin(self.send(action, observed)).await,
        }
    }
}
