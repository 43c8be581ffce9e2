//! Makes the requests to the API server that the plan of a preview asks for.

use std::{fmt::Debug, sync::Arc};

use celld_api::{
    CelldFleet, CelldPreview, CelldPreviewPolicy,
    fleet::Part,
    names::{ROUTER, SLEEPING},
    preview::PreviewStatus,
};
use celld_controller::cluster::{Cluster, Error, delete, objects, patch, post, with_timeout};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, Patch, PostParams},
    core::{DeserializeGuard, NamespaceResourceScope},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::plan::{Action, PreviewEvent, PreviewState, Refusal, manifest};

/// Events about previews have this `reportingController`.
const CONTROLLER: &str = "celld.eric.dev/operator";
/// The router counts as down if it has not renewed its Lease for this long, which is three renewal periods.
const ROUTER_LEASE_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);

/// Carries out an action, and records the result in the state. A failure that the plan can report is recorded too, and
/// is not returned as an error.
pub async fn perform(cluster: &Cluster, action: Action, state: &mut PreviewState) -> Result<(), Error> {
    use Action::{CancelSeed, Create, Delete, DeleteChild, DryRunCreate, PutReservation, SetTtl};
    let is_reported = matches!(
        action,
        PutReservation(_) | DryRunCreate(_) | Create(_) | CancelSeed(..) | DeleteChild | Delete | SetTtl(_)
    );
    match with_timeout(dispatch(cluster, action, state)).await {
        Err(error @ (Error::Api(_) | Error::Timeout)) if is_reported => {
            let refused = error.refusal().map(|(_, message)| message);
            state.refusal =
                Some(Refusal { is_definite: refused.is_some(), message: refused.unwrap_or_else(|| error.to_string()) });
            Ok(())
        }
        other => other,
    }
}

pub async fn write_preview_status(
    cluster: &Cluster,
    state: &mut PreviewState,
    status: &PreviewStatus,
) -> Result<(), Error> {
    state.preview = cluster.replace_status(namespaced_api(cluster, state), &*state.preview, status).await?;
    Ok(())
}

/// Reads a fleet as it is stored, which the caches may not show yet.
pub async fn read_fleet(cluster: &Cluster, namespace: &str, name: &str) -> Result<Option<Arc<CelldFleet>>, Error> {
    get_if_exists(&Api::namespaced(cluster.client.clone(), namespace), name).await
}

async fn dispatch(cluster: &Cluster, action: Action, state: &mut PreviewState) -> Result<(), Error> {
    cluster.ensure_leader()?;
    let preview = state.preview.clone();
    let fleets = namespaced_api::<CelldFleet>(cluster, state);
    match action {
        Action::ReadLive => read_preview_state(cluster, state).await?,
        Action::CheckRouter => state.can_wake = Some(can_wake(cluster, state).await?),
        Action::SetFinalizers(names) => state.preview = cluster.set_finalizers(&*preview, &names).await?,
        Action::Annotate(changes) => {
            let changes: Value = changes.into_iter().collect();
            state.preview = cluster.patch_metadata(&*preview, json!({"annotations": changes})).await?;
        }
        Action::SetTtl(seconds) => {
            let change =
                json!({"metadata": {"resourceVersion": preview.resource_version()}, "spec": {"ttlSeconds": seconds}});
            state.preview =
                Arc::new(namespaced_api(cluster, state).patch(preview.name(), &patch(), &Patch::Merge(change)).await?);
        }
        Action::PutReservation(new) => state.note_reservation(cluster.put_reservation(&new).await?),
        Action::CancelSeed(old, status) => {
            state.reservations.insert(old.name_any(), cluster.cancel_seed(&old, &status).await?);
        }
        Action::DryRunCreate(child) => {
            create_fleet(cluster, &child, &PostParams { dry_run: true, ..post() }).await?;
            state.passed_dry_run = true;
        }
        Action::Create(child) => {
            state.child = Some(create_fleet(cluster, &child, &post()).await?.into());
            tracing::info!("created the fleet {}", child.name());
        }
        Action::UpdateChildNetwork(child) => {
            let updated = manifest(&child);
            let set = |path: &str| json!({"op": "add", "path": path, "value": updated.pointer(path)});
            let change = json!([
                set("/metadata/resourceVersion"),
                set("/metadata/annotations"),
                set("/spec/routing"),
                {"op": "add", "path": "/spec/egress", "value": child.spec.egress},
            ]);
            let change = Patch::<()>::Json(serde_json::from_value(change).map_err(kube::Error::SerdeError)?);
            state.child = Some(fleets.patch(child.name(), &patch(), &change).await?.into());
            tracing::info!("gave the fleet {} the pool's routing and egress", child.name());
        }
        Action::LabelChild(labels) => {
            let child = state.child.as_deref().ok_or(Error::Stale)?;
            state.child = Some(cluster.patch_metadata(child, json!({"labels": labels})).await?);
        }
        Action::SetSleepAnnotation(since) => {
            let child = state.child.as_deref().ok_or(Error::Stale)?;
            state.child = Some(cluster.patch_metadata(child, json!({"annotations": {SLEEPING: since}})).await?);
        }
        Action::DeleteChild => {
            state.child = delete(&fleets, state.child.as_deref().ok_or(Error::Stale)?).await?;
            tracing::info!("deleted the fleet {}", preview.fleet_name());
        }
        Action::Delete => {
            state.preview = delete(&namespaced_api(cluster, state), &*preview).await?.ok_or(Error::Stale)?;
        }
        Action::PublishEvent(PreviewEvent { name, event, action }) => {
            match cluster.create_event(name.clone(), preview.object_ref(&()), event, CONTROLLER, action).await {
                // The Event is published now, was published before, or never can be.
                Err(error) if !matches!(error, Error::Stale) && error.refusal().is_none() => return Err(error),
                _ => state.published_events.push(name),
            }
        }
    }
    Ok(())
}

async fn create_fleet(cluster: &Cluster, fleet: &CelldFleet, params: &PostParams) -> kube::Result<CelldFleet> {
    let requests = kube::core::Request::new(CelldFleet::url_path(&(), Some(fleet.namespace())));
    let request = requests.create(params, manifest(fleet).to_string().into_bytes());
    cluster.client.request(request.map_err(kube::Error::BuildRequest)?).await
}

async fn read_preview_state(cluster: &Cluster, state: &mut PreviewState) -> Result<(), Error> {
    let previews = namespaced_api::<CelldPreview>(cluster, state);
    let fleets = namespaced_api::<CelldFleet>(cluster, state);
    let preview =
        get_if_exists(&previews, state.preview.name()).await?.filter(|stored| stored.uid() == state.preview.uid());
    state.preview = preview.ok_or(Error::Stale)?;
    state.now = Timestamp::now();
    let cached_bucket = unreserved_bucket(state);
    state.child = get_if_exists(&fleets, &state.preview.fleet_name()).await?;
    state.related.parent = get_if_exists(&fleets, &state.preview.spec.fleet_ref.name).await?;
    state.related.policy =
        get_if_exists(&namespaced_api::<CelldPreviewPolicy>(cluster, state), CelldPreviewPolicy::NAME).await?;
    if state.needs_quota_count() {
        state.related.previews = list_readable(&namespaced_api(cluster, state)).await?;
        state.related.fleets = list_readable(&namespaced_api(cluster, state)).await?;
    }
    if let Some(source) = state.source_ref().cloned() {
        state.source = read_fleet(cluster, &source.namespace, &source.name).await?;
    }
    state.reservations.clear();
    for name in state.reservation_names() {
        let stored = get_if_exists(&Api::all(cluster.client.clone()), &name).await?;
        state.reservations.extend(stored.map(|stored| (name, stored)));
    }
    if let Some(bucket) = unreserved_bucket(state) {
        // The bucket's other reservations come from the caches, and are read only for a pool that the caches show as
        // unreserved. If the caches disagree with this read, they are out of date.
        if cached_bucket.as_ref() != Some(&bucket) {
            return Err(Error::Stale);
        }
        let fleets = cluster.fleets_of_bucket(&bucket).await?;
        state.note_bucket_users(fleets);
    }
    state.is_live = true;
    Ok(())
}

/// Returns the pool's bucket, if the pool has no reservation.
fn unreserved_bucket(state: &PreviewState) -> Option<String> {
    let store = state.pool_store()?;
    state.pool_reservation().is_none().then(|| store.bucket.to_owned())
}

/// Returns true if the router is running, and the child's route leads to it.
async fn can_wake(cluster: &Cluster, state: &PreviewState) -> Result<bool, Error> {
    let child = state.child.as_deref().ok_or(Error::Stale)?;
    let lease = match get_if_exists(&namespaced_api::<Lease>(cluster, state), ROUTER).await {
        Err(error) if error.refusal().is_some() => None,
        other => other?,
    };
    let renewed = lease.and_then(|lease| Some(lease.spec.as_ref()?.renew_time.as_ref()?.0));
    let route = [Part::Ingress, Part::HttpRoute].into_iter().find(|part| part.is_wanted(child, false));
    let Some(route) = route else { return Ok(false) };
    let is_router_running = renewed.is_some_and(|at| state.now.duration_since(at) < ROUTER_LEASE_TIMEOUT);
    if !is_router_running {
        return Ok(false);
    }
    let live =
        objects::api(&cluster.client, Some(child.namespace()), route.kind(child)).get_opt(&route.name(child)).await?;
    Ok(live.is_some_and(|live| celld_planner::leads_to_router(&objects::child(live))))
}

fn namespaced_api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(
    cluster: &Cluster,
    state: &PreviewState,
) -> Api<K> {
    Api::namespaced(cluster.client.clone(), state.preview.namespace())
}

/// Lists the objects that fit their CRD.
async fn list_readable<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<DeserializeGuard<K>>,
) -> Result<Vec<Arc<K>>, Error> {
    let listed = api.list(&ListParams::default()).await?;
    Ok(listed.into_iter().filter_map(|stored| stored.0.ok().map(Arc::new)).collect())
}

/// Reads one object. Unlike `get_opt`, this also returns `None` for a kind that the cluster lacks.
async fn get_if_exists<K: Resource + Clone + DeserializeOwned + Debug>(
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
