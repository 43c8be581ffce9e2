//! The writes that plans ask for. Each is bound to the version that the plan saw.

use std::{fmt::Debug, sync::Arc};

use celld_api::{CelldStorageReservation, fleet::Part, names::CAPACITY_STATE, reservation::ReservationStatus};
use celld_model::{
    Comparison, Fingerprint, FleetState, Observed,
    facts::{Child, Version},
};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch},
    core::NamespaceResourceScope,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    client::Cluster,
    error::Error,
    objects,
    params::{exactly, patch, post},
};

impl Cluster {
    pub(super) async fn set_finalizers(&self, observed: &mut Observed, finalizers: Vec<String>) -> Result<(), Error> {
        let mut stored = self.patch_metadata(&*observed.fleet, json!({"finalizers": finalizers})).await?;
        // When the patch ends the fleet's deletion, the reply may still show the old list.
        stored.metadata.finalizers = Some(finalizers);
        observed.fleet = Arc::new(stored);
        Ok(())
    }

    pub(super) async fn mark(&self, observed: &mut Observed, key: &str, value: Option<String>) -> Result<(), Error> {
        observed.fleet = Arc::new(self.patch_metadata(&*observed.fleet, json!({"annotations": {key: value}})).await?);
        Ok(())
    }

    /// Merges `metadata` into that of an object, unless the object has changed.
    pub async fn patch_metadata<K>(&self, object: &K, mut metadata: Value) -> Result<K, Error>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        metadata["resourceVersion"] = json!(object.meta().resource_version);
        let api = Api::<K>::namespaced(self.client.clone(), &object.namespace().unwrap_or_default());
        let mut stored = api.patch(&object.name_any(), &patch(), &Patch::Merge(json!({"metadata": metadata}))).await?;
        stored.meta_mut().managed_fields = None;
        Ok(stored)
    }

    /// The create is the only arbiter between fleets that want one bucket. The loser learns of the winner by the watch.
    pub async fn reserve(&self, new: &CelldStorageReservation) -> Result<Arc<CelldStorageReservation>, Error> {
        let stored = Api::all(self.client.clone()).create(&post(), new).await?;
        tracing::info!("reserved the bucket as {}", new.name_any());
        Ok(Arc::new(stored))
    }

    pub async fn cancel_seed(
        &self,
        stored: &CelldStorageReservation,
        status: &ReservationStatus,
    ) -> Result<Arc<CelldStorageReservation>, Error> {
        let stored = self.replace_status(Api::all(self.client.clone()), stored, status).await?;
        tracing::info!("canceled the seed of {}", stored.name_any());
        Ok(stored)
    }

    pub(super) async fn annotate(
        &self,
        state: &mut FleetState,
        changes: Vec<(&str, Option<String>)>,
    ) -> Result<(), Error> {
        let mut reservation = CelldStorageReservation::clone(state.observed.reservation.as_ref().ok_or(Error::Stale)?);
        let saves_state = changes.iter().any(|(key, _)| *key == CAPACITY_STATE);
        for (key, value) in changes {
            match value {
                Some(value) => reservation.annotations_mut().insert(key.to_owned(), value),
                None => reservation.annotations_mut().remove(key),
            };
        }
        let stored = Api::all(self.client.clone()).replace(&reservation.name_any(), &post(), &reservation).await?;
        state.observed.reservation = Some(Arc::new(stored));
        if saves_state {
            state.memory.capacity.saved(state.observed.now);
        }
        Ok(())
    }

    /// Updates an object that has a version, and creates one that has none.
    pub(super) async fn put(
        &self,
        state: &mut FleetState,
        part: Part,
        object: Child,
        desired: Option<Fingerprint>,
    ) -> Result<(), Error> {
        let (kind, title) = (part.kind(&state.observed.fleet), part.title(&state.observed.fleet));
        let (api, manifest) = (self.untyped(&state.observed, kind), objects::manifest(kind, object));
        let (verb, stored) = match manifest.metadata.resource_version {
            Some(_) => ("updated", api.replace(&manifest.name_any(), &post(), &manifest).await?),
            None => ("created", api.create(&post(), &manifest).await?),
        };
        let stored = objects::child(stored);
        tracing::info!(replicas = stored.spec.replicas(), "{verb} the {title}");
        state.memory.comparisons.extend(desired.map(|desired| (part, Comparison::written(desired, &stored))));
        state.observed.children.insert(part, Arc::new(stored));
        Ok(())
    }

    pub(super) async fn set_strategy(
        &self,
        state: &mut FleetState,
        workload: Child,
        desired: Option<Fingerprint>,
    ) -> Result<(), Error> {
        let sent = workload.spec.read();
        self.put(state, Part::Workload, workload, desired).await?;
        let stored = state.observed.children.get(&Part::Workload).map(|stored| stored.spec.read()).unwrap_or_default();
        if stored["template"] == sent["template"] {
            state.memory.template_changes_by_admission = 0;
        } else {
            state.memory.template_changes_by_admission += 1;
            tracing::warn!(
                "admission changed the Pod template in a write of updateStrategy. If it does so on every write, the \
                operator cannot keep a roll to one member at a time; exempt this StatefulSet from that policy"
            );
        }
        Ok(())
    }

    pub(super) async fn delete(&self, observed: &mut Observed, part: Part, version: &Version) -> Result<(), Error> {
        let order = if part == Part::Workload { DeleteParams::foreground() } else { DeleteParams::background() };
        let api = self.untyped(observed, part.kind(&observed.fleet));
        let reply = api.delete(&version.name, &order.preconditions(exactly(version))).await?;
        tracing::info!("deleted the {}", part.title(&observed.fleet));
        match reply.left().map(objects::child).filter(Child::is_terminating) {
            Some(lingering) => observed.children.insert(part, Arc::new(lingering)),
            None => observed.children.remove(&part),
        };
        Ok(())
    }

    pub(super) async fn delete_claim(&self, state: &mut FleetState, version: &Version) -> Result<(), Error> {
        let order = DeleteParams::default().preconditions(exactly(version));
        self.namespaced_api::<PersistentVolumeClaim>(state).delete(&version.name, &order).await?;
        tracing::info!("deleted the claim {}", version.name);
        for claim in state.observed.claims.iter_mut().filter(|claim| claim.version == *version) {
            Arc::make_mut(claim).terminating = true;
        }
        Ok(())
    }
}
