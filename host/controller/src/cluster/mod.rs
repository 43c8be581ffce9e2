//! The one way to the API server, for everything but watches.

pub mod objects;

mod dry_run;
mod explanations;
mod lease;
mod pods;
mod previews;
mod reader;
mod reporter;
mod saved;
mod writer;

use std::time::Duration;

use celld_api::fleet::{Kind, Part};
use celld_decide::{Action, Snapshot, Target};
use kube::{
    Api, Client, Resource,
    api::{DynamicObject, PatchParams, PostParams},
    core::NamespaceResourceScope,
};

pub use self::dry_run::{Takeover, dry_run};
use self::lease::Leadership;

const MANAGER: &str = "celld-operator";
/// An admission webhook may take 30 seconds.
const TIMEOUT: Duration = Duration::from_secs(45);

pub struct Cluster {
    client: Client,
    pub leadership: Leadership,
}

/// Why a pass ended early. It is started again.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("something changed during the pass")]
    Stale,
    #[error("a request to the API server failed: {0}")]
    Api(Box<kube::Error>),
    #[error("the API server did not answer within {TIMEOUT:?}")]
    Timeout,
    #[error("this process does not hold the Lease")]
    NotLeader,
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if matches!(status.code, 404 | 409) => Self::Stale,
            _ => Self::Api(error.into()),
        }
    }
}

impl Error {
    /// The API server's words, if it refused for a reason that asking again will not change.
    fn refusal(&self) -> Option<(u16, String)> {
        let Self::Api(error) = self else { return None };
        let kube::Error::Api(status) = &**error else { return None };
        matches!(status.code, 400 | 403 | 413 | 422).then(|| (status.code, status.message.clone()))
    }
}

impl Cluster {
    pub fn new(client: Client, namespace: &str) -> Self {
        let leadership = Leadership::new(client.clone(), namespace);
        Self { client, leadership }
    }

    /// Called right before each write.
    fn as_leader(&self) -> Result<(), Error> {
        if self.leadership.leads() { Ok(()) } else { Err(Error::NotLeader) }
    }

    /// Carries out an action, and notes the result in the snapshot. A refusal is a result too.
    pub async fn perform(&self, action: Action, snapshot: &mut Snapshot) -> Result<(), Error> {
        let (target, is_read) = (action.target(), matches!(action, Action::ReadLive { .. }));
        let (action, event, repair) = match action {
            Action::WithEvent { action, event, repair } => (*action, event, repair),
            action => (action, None, None),
        };
        let Err(error) = in_time(self.dispatch(action, snapshot)).await else {
            snapshot.repaired = repair.or(snapshot.repaired.take());
            if let Some(event) = event {
                self.record(snapshot, event).await;
            }
            return Ok(());
        };
        match (error.refusal(), target) {
            (Some((_, message)), Some(target)) => drop(snapshot.refusals.insert(target, message)),
            // An ingress controller's webhook that is down must not keep the fleet's status from being written.
            (None, Some(Target::Part(part)))
                if part.is_routing() && matches!(error, Error::Api(_) | Error::Timeout) =>
            {
                snapshot.refusals.insert(Target::Part(part), error.to_string());
            }
            (Some((403, message)), None) if is_read && snapshot.denied.is_none() => snapshot.denied = Some(message),
            _ => return Err(error),
        }
        Ok(())
    }

    async fn dispatch(&self, action: Action, snapshot: &mut Snapshot) -> Result<(), Error> {
        self.as_leader()?;
        match action {
            Action::ReadLive { claims_below } => self.read_live(snapshot, claims_below).await,
            Action::ReadNamespace => self.read_namespace(snapshot).await,
            Action::ReadBucketUsers => self.read_bucket_users(snapshot).await,
            Action::ReadPodEvents { pod_uid, volume } => self.read_pod_events(snapshot, pod_uid, &volume).await,
            Action::DryRunCreate(part, object) => self.try_create(snapshot, part, *object).await,
            Action::SaveStatus(status) => self.save_status(snapshot, &status).await,
            Action::ReportKeptObjects(event) => self.announce_remains(snapshot, event).await,
            Action::CreateMinimalPolicy(policy) => self.put(snapshot, Part::NetworkPolicy, *policy, None).await,
            Action::SetStrategy { workload, desired } => self.set_strategy(snapshot, *workload, desired).await,
            Action::DeleteOutdatedPod(pod) => self.delete_pod(snapshot, &pod, false).await,
            Action::DryRunUpdate { part, object, desired } => self.compare(snapshot, part, *object, desired).await,
            Action::SetFinalizers(finalizers) => self.set_finalizers(snapshot, finalizers).await,
            Action::AnnotateFleet(key, value) => self.mark(snapshot, key, value).await,
            Action::CreateReservation(new) => {
                self.reserve(&new).await.map(|stored| snapshot.reservation = Some(stored))
            }
            Action::CancelSeed(status) => {
                let stored = snapshot.reservation.as_deref().ok_or(Error::Stale)?;
                self.cancel_seed(stored, &status).await.map(|stored| snapshot.reservation = Some(stored))
            }
            Action::AnnotateReservation(annotations) | Action::SaveCapacityHistory(annotations) => {
                self.annotate(snapshot, annotations).await
            }
            Action::Create { part, object, desired } | Action::Update { part, object, desired } => {
                self.put(snapshot, part, *object, Some(desired)).await
            }
            Action::Scale { workload, desired } | Action::AnnotateWorkload { workload, desired } => {
                self.put(snapshot, Part::Workload, *workload, desired).await
            }
            Action::ClaimSlot(status) => self.claim_slot(snapshot, *status).await,
            Action::Delete(part, version) => self.delete(snapshot, part, &version).await,
            Action::DeleteClaim(version) => self.delete_claim(snapshot, &version).await,
            Action::RemoveSchedulingGate { pod, zone } => self.release_gate(snapshot, &pod, zone).await,
            Action::DeletePod { pod, force } => self.delete_pod(snapshot, &pod, force).await,
            Action::BeginReplacement { pod, replacement_marker, message } => {
                self.begin_replacement(snapshot, &pod, &replacement_marker, message).await
            }
            Action::CommitReplacement { pod, replacement_marker } => {
                self.commit(snapshot, &pod, &replacement_marker).await
            }
            Action::RemoveReplacementMarker(pod) => self.release(snapshot, &pod).await,
            Action::WithEvent { action, .. } => Box::pin(self.dispatch(*action, snapshot)).await,
        }
    }

    fn namespaced_api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(
        &self,
        snapshot: &Snapshot,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), snapshot.fleet.namespace())
    }

    fn untyped(&self, snapshot: &Snapshot, kind: Kind) -> Api<DynamicObject> {
        objects::api(&self.client, Some(snapshot.fleet.namespace()), kind)
    }
}

async fn in_time<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(TIMEOUT, Box::pin(request)).await.unwrap_or(Err(Error::Timeout))
}

pub fn post() -> PostParams {
    PostParams { field_manager: Some(MANAGER.to_owned()), dry_run: false }
}

fn patch() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() }
}
