//! The writes that plans ask for. Each is bound to the version that the plan saw.

use std::{fmt::Debug, sync::Arc};

use celld_api::{CelldStorageReservation, fleet::Part, names::CAPACITY_STATE, reservation::ReservationStatus};
use celld_decide::{
    Comparison, Fingerprint, Snapshot,
    facts::{Child, Version},
};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch, Preconditions},
    core::NamespaceResourceScope,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Cluster, Error, objects, patch, post};

impl Cluster {
    pub(super) async fn set_finalizers(&self, snapshot: &mut Snapshot, finalizers: Vec<String>) -> Result<(), Error> {
        let mut stored = self.patch_metadata(&*snapshot.fleet, json!({"finalizers": finalizers})).await?;
        // When the patch ends the fleet's deletion, the reply may still show the old list.
        stored.metadata.finalizers = Some(finalizers);
        snapshot.fleet = Arc::new(stored);
        Ok(())
    }

    pub(super) async fn mark(&self, snapshot: &mut Snapshot, key: &str, value: Option<String>) -> Result<(), Error> {
        snapshot.fleet = Arc::new(self.patch_metadata(&*snapshot.fleet, json!({"annotations": {key: value}})).await?);
        Ok(())
    }

    /// Merges `metadata` into that of an object, unless the object has changed.
    pub(super) async fn patch_metadata<K>(&self, object: &K, mut metadata: Value) -> Result<K, Error>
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
    pub(super) async fn reserve(&self, new: &CelldStorageReservation) -> Result<Arc<CelldStorageReservation>, Error> {
        let stored = Api::all(self.client.clone()).create(&post(), new).await?;
        tracing::info!("reserved the bucket as {}", new.name_any());
        Ok(Arc::new(stored))
    }

    pub(super) async fn cancel_seed(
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
        snapshot: &mut Snapshot,
        changes: Vec<(&str, Option<String>)>,
    ) -> Result<(), Error> {
        let mut reservation = CelldStorageReservation::clone(snapshot.reservation.as_ref().ok_or(Error::Stale)?);
        let saves_state = changes.iter().any(|(key, _)| *key == CAPACITY_STATE);
        for (key, value) in changes {
            match value {
                Some(value) => reservation.annotations_mut().insert(key.to_owned(), value),
                None => reservation.annotations_mut().remove(key),
            };
        }
        let stored = Api::all(self.client.clone()).replace(&reservation.name_any(), &post(), &reservation).await?;
        snapshot.reservation = Some(Arc::new(stored));
        if saves_state {
            snapshot.capacity.saved(snapshot.now);
        }
        Ok(())
    }

    /// Updates an object that has a version, and creates one that has none.
    pub(super) async fn put(
        &self,
        snapshot: &mut Snapshot,
        part: Part,
        object: Child,
        desired: Option<Fingerprint>,
    ) -> Result<(), Error> {
        let (kind, title) = (part.kind(&snapshot.fleet), part.title(&snapshot.fleet));
        let (api, manifest) = (self.untyped(snapshot, kind), objects::manifest(kind, object));
        let (verb, stored) = match manifest.metadata.resource_version {
            Some(_) => ("updated", api.replace(&manifest.name_any(), &post(), &manifest).await?),
            None => ("created", api.create(&post(), &manifest).await?),
        };
        let stored = objects::child(stored);
        tracing::info!(replicas = stored.spec.replicas(), "{verb} the {title}");
        snapshot.comparisons.extend(desired.map(|desired| (part, Comparison::written(desired, &stored))));
        snapshot.children.insert(part, Arc::new(stored));
        Ok(())
    }

    pub(super) async fn set_strategy(
        &self,
        snapshot: &mut Snapshot,
        workload: Child,
        desired: Option<Fingerprint>,
    ) -> Result<(), Error> {
        let sent = workload.spec.read();
        self.put(snapshot, Part::Workload, workload, desired).await?;
        let stored = snapshot.children.get(&Part::Workload).map(|stored| stored.spec.read()).unwrap_or_default();
        if stored["template"] == sent["template"] {
            snapshot.template_changes_by_admission = 0;
        } else {
            snapshot.template_changes_by_admission += 1;
            tracing::warn!(
                "admission changed the Pod template in a write of updateStrategy. If it does so on every write, the \
                operator cannot keep a roll to one member at a time; exempt this StatefulSet from that policy"
            );
        }
        Ok(())
    }

    pub(super) async fn delete(&self, snapshot: &mut Snapshot, part: Part, version: &Version) -> Result<(), Error> {
        let order = if part == Part::Workload { DeleteParams::foreground() } else { DeleteParams::background() };
        let api = self.untyped(snapshot, part.kind(&snapshot.fleet));
        let reply = api.delete(&version.name, &order.preconditions(exactly(version))).await?;
        tracing::info!("deleted the {}", part.title(&snapshot.fleet));
        match reply.left().map(objects::child).filter(Child::is_terminating) {
            Some(lingering) => snapshot.children.insert(part, Arc::new(lingering)),
            None => snapshot.children.remove(&part),
        };
        Ok(())
    }

    pub(super) async fn delete_claim(&self, snapshot: &mut Snapshot, version: &Version) -> Result<(), Error> {
        let order = DeleteParams::default().preconditions(exactly(version));
        self.namespaced_api::<PersistentVolumeClaim>(snapshot).delete(&version.name, &order).await?;
        tracing::info!("deleted the claim {}", version.name);
        for claim in snapshot.claims.iter_mut().filter(|claim| claim.version == *version) {
            Arc::make_mut(claim).terminating = true;
        }
        Ok(())
    }
}

pub(super) fn exactly(version: &Version) -> Preconditions {
    Preconditions { uid: Some(version.uid.clone()), resource_version: Some(version.resource_version.clone()) }
}
