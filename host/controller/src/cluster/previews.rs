//! The requests that the plan of a preview asks for.

use std::{fmt::Debug, sync::Arc};

use celld_api::{
    CelldFleet, CelldPreview, CelldPreviewPolicy,
    fleet::Part,
    names::{ROUTER, SLEEPING},
    preview::PreviewStatus,
};
use celld_decide::preview::{Action, PreviewEvent, PreviewState, Refusal};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PostParams},
    core::{DeserializeGuard, NamespaceResourceScope},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Cluster, Error, in_time, objects, patch, post, writer::exactly};

/// The `reportingController` of Events about previews.
const CONTROLLER: &str = "celld.eric.dev/operator";
/// Three of the router's renewals.
const ROUTER_SILENCE: SignedDuration = SignedDuration::from_secs(30);

impl Cluster {
    /// Carries out an action, and notes the result in the scene. A failure that the plan can report is a result too.
    pub async fn serve(&self, action: Action, state: &mut PreviewState) -> Result<(), Error> {
        use Action::{CancelSeed, Create, CreateReservation, Delete, DeleteChild, DryRunCreate, SetTtl};
        let is_reported = matches!(
            action,
            CreateReservation(_) | DryRunCreate(_) | Create(_) | CancelSeed(..) | DeleteChild | Delete | SetTtl(_)
        );
        match in_time(self.dispatch_preview(action, state)).await {
            Err(error @ (Error::Api(_) | Error::Timeout)) if is_reported => {
                let refused = error.refusal().map(|(_, message)| message);
                state.refusal = Some(Refusal {
                    is_definite: refused.is_some(),
                    message: refused.unwrap_or_else(|| error.to_string()),
                });
                Ok(())
            }
            other => other,
        }
    }

    pub async fn write_preview_status(&self, state: &mut PreviewState, status: &PreviewStatus) -> Result<(), Error> {
        state.preview = self.replace_status(self.within(state), &*state.preview, status).await?;
        Ok(())
    }

    /// Reads a fleet as it is stored, which the caches may not show yet.
    pub async fn read_fleet(&self, namespace: &str, name: &str) -> Result<Option<Arc<CelldFleet>>, Error> {
        find(&Api::namespaced(self.client.clone(), namespace), name).await
    }

    async fn dispatch_preview(&self, action: Action, state: &mut PreviewState) -> Result<(), Error> {
        self.as_leader()?;
        let (preview, fleets) = (state.preview.clone(), self.within::<CelldFleet>(state));
        match action {
            Action::ReadLive => self.read_preview_state(state).await?,
            Action::CheckRouter => state.can_wake = Some(self.can_wake(state).await?),
            Action::SetFinalizers(names) => {
                let mut stored = self.patch_metadata(&*preview, json!({"finalizers": names})).await?;
                // When the patch ends the deletion, the reply may still show the old list.
                stored.metadata.finalizers = Some(names);
                state.preview = stored.into();
            }
            Action::Annotate(changes) => {
                let changes: Value = changes.into_iter().collect();
                state.preview = self.patch_metadata(&*preview, json!({"annotations": changes})).await?.into();
            }
            Action::SetTtl(seconds) => {
                let change = json!({"metadata": {"resourceVersion": preview.resource_version()}, "spec": {"ttlSeconds": seconds}});
                state.preview =
                    Arc::new(self.within(state).patch(preview.name(), &patch(), &Patch::Merge(change)).await?);
            }
            Action::CreateReservation(new) => {
                drop(state.reservations.insert(new.name_any(), self.reserve(&new).await?))
            }
            Action::CancelSeed(old, status) => {
                drop(state.reservations.insert(old.name_any(), self.cancel_seed(&old, &status).await?));
            }
            Action::DryRunCreate(child) => {
                state.passed_dry_run =
                    fleets.create(&PostParams { dry_run: true, ..post() }, &child).await.map(|_| true)?;
            }
            Action::Create(child) => {
                state.child = Some(fleets.create(&post(), &child).await?.into());
                tracing::info!("created the fleet {}", child.name());
            }
            Action::SetSleepAnnotation(since) => {
                let child = state.child.as_deref().ok_or(Error::Stale)?;
                state.child = Some(self.patch_metadata(child, json!({"annotations": {SLEEPING: since}})).await?.into());
            }
            Action::DeleteChild => {
                state.child = delete(&fleets, state.child.as_deref().ok_or(Error::Stale)?).await?;
                tracing::info!("deleted the fleet {}", preview.fleet_name());
            }
            Action::Delete => state.preview = delete(&self.within(state), &*preview).await?.ok_or(Error::Stale)?,
            Action::PublishEvent(PreviewEvent { name, event, action }) => {
                match self.create_event(name.clone(), preview.object_ref(&()), event, (CONTROLLER, action)).await {
                    // It has been recorded before, or never can be.
                    Err(error) if !matches!(error, Error::Stale) && error.refusal().is_none() => return Err(error),
                    _ => state.published_events.push(name),
                }
            }
        }
        Ok(())
    }

    async fn read_preview_state(&self, state: &mut PreviewState) -> Result<(), Error> {
        let (previews, fleets) = (self.within::<CelldPreview>(state), self.within(state));
        let preview = find(&previews, state.preview.name()).await?.filter(|stored| stored.uid() == state.preview.uid());
        (state.preview, state.now) = (preview.ok_or(Error::Stale)?, Timestamp::now());
        state.child = find(&fleets, &state.preview.fleet_name()).await?;
        state.related.parent = find(&fleets, &state.preview.spec.fleet_ref.name).await?;
        state.related.policy = find(&self.within::<CelldPreviewPolicy>(state), CelldPreviewPolicy::NAME).await?;
        if state.needs_quota_count() {
            let listed = self.within::<DeserializeGuard<CelldPreview>>(state).list(&ListParams::default()).await?;
            state.related.previews = listed.into_iter().filter_map(|stored| stored.0.ok().map(Arc::new)).collect();
        }
        if let Some(source) = state.source_ref().cloned() {
            state.source = self.read_fleet(&source.namespace, &source.name).await?;
        }
        state.reservations.clear();
        for name in state.reservation_names() {
            let stored = find(&Api::all(self.client.clone()), &name).await?;
            state.reservations.extend(stored.map(|stored| (name, stored)));
        }
        if let Some(bucket) = state.unreserved_bucket() {
            let fleets = self.fleets_of_bucket(bucket).await?;
            state.note_bucket_users(fleets);
        }
        state.is_live = true;
        Ok(())
    }

    async fn can_wake(&self, state: &PreviewState) -> Result<bool, Error> {
        let child = state.child.as_deref().ok_or(Error::Stale)?;
        let lease = match find(&self.within::<Lease>(state), ROUTER).await {
            Err(error) if error.refusal().is_some() => None,
            other => other?,
        };
        let renewed = lease.and_then(|lease| Some(lease.spec.as_ref()?.renew_time.as_ref()?.0));
        let route = [Part::Ingress, Part::HttpRoute].into_iter().find(|part| part.is_wanted(child, false));
        let Some(route) = route.filter(|_| renewed.is_some_and(|at| state.now.duration_since(at) < ROUTER_SILENCE))
        else {
            return Ok(false);
        };
        let live =
            objects::api(&self.client, Some(child.namespace()), route.kind(child)).get_opt(&route.name(child)).await?;
        Ok(live.is_some_and(|live| celld_decide::leads_to_router(&objects::child(live))))
    }

    fn within<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, state: &PreviewState) -> Api<K> {
        Api::namespaced(self.client.clone(), state.preview.namespace())
    }
}

/// Unlike `get_opt`, it also gives none for a kind that the cluster lacks.
async fn find<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    name: &str,
) -> Result<Option<Arc<K>>, Error> {
    match api.get(name).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        stored => {
            let mut stored = stored?;
            stored.meta_mut().managed_fields = None;
            Ok(Some(Arc::new(stored)))
        }
    }
}

/// Gives the object if a finalizer keeps it.
pub(super) async fn delete<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    object: &K,
) -> Result<Option<Arc<K>>, Error> {
    let order = DeleteParams::background().preconditions(exactly(&object.meta().into()));
    let reply = api.delete(&object.name_any(), &order).await?;
    Ok(reply.left().filter(|stored| stored.meta().deletion_timestamp.is_some()).map(Arc::new))
}
