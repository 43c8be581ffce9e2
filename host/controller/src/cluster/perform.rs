//! Carries out the actions of a fleet's plan.

use celld_api::fleet::Part;
use celld_model::{Action, FleetState, Target};

use super::{
    client::Cluster,
    error::{Error, in_time},
};

impl Cluster {
    /// Carries out an action, and notes the result in the snapshot. A refusal is a result too.
    pub async fn perform(&self, action: Action, state: &mut FleetState) -> Result<(), Error> {
        let (target, is_read) = (action.target(), matches!(action, Action::ReadLive { .. }));
        let (action, event, repair) = match action {
            Action::WithEvent { action, event, repair } => (*action, event, repair),
            action => (action, None, None),
        };
        let Err(error) = in_time(self.dispatch(action, state)).await else {
            state.scratch.repaired = repair.or(state.scratch.repaired.take());
            if let Some(event) = event {
                self.record(&state.observed, event).await;
            }
            return Ok(());
        };
        match (error.refusal(), target) {
            (Some((_, message)), Some(target)) => drop(state.scratch.refusals.insert(target, message)),
            // An ingress controller's webhook that is down must not keep the fleet's status from being written.
            (None, Some(Target::Part(part)))
                if part.is_routing() && matches!(error, Error::Api(_) | Error::Timeout) =>
            {
                state.scratch.refusals.insert(Target::Part(part), error.to_string());
            }
            (Some((403, message)), None) if is_read && state.observed.denied.is_none() => {
                state.observed.denied = Some(message)
            }
            _ => return Err(error),
        }
        Ok(())
    }

    async fn dispatch(&self, action: Action, state: &mut FleetState) -> Result<(), Error> {
        self.as_leader()?;
        match action {
            Action::ReadLive { claims_below } => self.read_live(state, claims_below).await,
            Action::ReadNamespace => self.read_namespace(&mut state.observed).await,
            Action::ReadBucketUsers => self.read_bucket_users(&mut state.observed).await,
            Action::ReadPodEvents { pod_uid, volume } => self.read_pod_events(state, pod_uid, &volume).await,
            Action::DryRunCreate(part, object) => self.try_create(state, part, *object).await,
            Action::SaveStatus(status) => self.save_status(state, &status).await,
            Action::ReportKeptObjects(event) => self.announce_remains(state, event).await,
            Action::CreateMinimalPolicy(policy) => self.put(state, Part::NetworkPolicy, *policy, None).await,
            Action::SetStrategy { workload, desired } => self.set_strategy(state, *workload, desired).await,
            Action::DeleteOutdatedPod(pod) => self.delete_pod(state, &pod, false).await,
            Action::DryRunUpdate { part, object, desired } => self.compare(state, part, *object, desired).await,
            Action::SetFinalizers(finalizers) => self.set_finalizers(&mut state.observed, finalizers).await,
            Action::AnnotateFleet(key, value) => self.mark(&mut state.observed, key, value).await,
            Action::CreateReservation(new) => {
                self.reserve(&new).await.map(|stored| state.observed.reservation = Some(stored))
            }
            Action::CancelSeed(status) => {
                let stored = state.observed.reservation.as_deref().ok_or(Error::Stale)?;
                self.cancel_seed(stored, &status).await.map(|stored| state.observed.reservation = Some(stored))
            }
            Action::AnnotateReservation(annotations) | Action::SaveCapacityHistory(annotations) => {
                self.annotate(state, annotations).await
            }
            Action::Create { part, object, desired } | Action::Update { part, object, desired } => {
                self.put(state, part, *object, Some(desired)).await
            }
            Action::Scale { workload, desired } | Action::AnnotateWorkload { workload, desired } => {
                self.put(state, Part::Workload, *workload, desired).await
            }
            Action::ClaimSlot(status) => self.claim_slot(state, *status).await,
            Action::Delete(part, version) => self.delete(&mut state.observed, part, &version).await,
            Action::DeleteClaim(version) => self.delete_claim(state, &version).await,
            Action::RemoveSchedulingGate { pod, zone } => self.release_gate(&mut state.observed, &pod, zone).await,
            Action::DeletePod { pod, force } => self.delete_pod(state, &pod, force).await,
            Action::BeginReplacement { pod, replacement_marker, message } => {
                self.begin_replacement(state, &pod, &replacement_marker, message).await
            }
            Action::CommitReplacement { pod, replacement_marker } => {
                self.commit(state, &pod, &replacement_marker).await
            }
            Action::RemoveReplacementMarker(pod) => self.release(state, &pod).await,
            Action::WithEvent { action, .. } => Box::pin(self.dispatch(*action, state)).await,
        }
    }
}
