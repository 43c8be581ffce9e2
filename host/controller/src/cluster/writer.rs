//! Sends the writes that plans ask for. Each write succeeds only if the object is still the version that the planner
//! saw.

use std::{fmt::Debug, sync::Arc};

use celld_api::{CelldFleet, CelldStorageReservation, fleet::Part, reservation::ReservationStatus};
use celld_model::{
    Response,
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
    params::{patch, post, preconditions_for},
};

impl Cluster {
    /// Replaces the finalizers of an object.
    pub async fn set_finalizers<K>(&self, object: &K, finalizers: &[String]) -> Result<Arc<K>, Error>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let mut stored = self.patch_metadata(object, json!({"finalizers": finalizers})).await?;
        // When the patch ends the object's deletion, the response may still show the old list.
        Arc::make_mut(&mut stored).meta_mut().finalizers = Some(finalizers.to_vec());
        Ok(stored)
    }

    /// Merges `metadata` into the metadata of an object, unless the object has changed.
    pub async fn patch_metadata<K>(&self, object: &K, mut metadata: Value) -> Result<Arc<K>, Error>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        metadata["resourceVersion"] = json!(object.meta().resource_version);
        let api = Api::<K>::namespaced(self.client.clone(), &object.namespace().unwrap_or_default());
        let mut stored = api.patch(&object.name_any(), &patch(), &Patch::Merge(json!({"metadata": metadata}))).await?;
        stored.meta_mut().managed_fields = None;
        Ok(Arc::new(stored))
    }

    /// Replaces a reservation that has a resourceVersion, and creates one that has none. This request alone decides between
    /// fleets that want the same bucket. A fleet that loses sees the winner's write through the watch.
    pub async fn put_reservation(&self, new: &CelldStorageReservation) -> Result<Arc<CelldStorageReservation>, Error> {
        let api = Api::all(self.client.clone());
        let (verb, stored) = match new.metadata.resource_version {
            Some(_) => ("updated", api.replace(&new.name_any(), &post(), new).await?),
            None => ("created", api.create(&post(), new).await?),
        };
        tracing::info!(bucket = new.spec.bucket, "{verb} the reservation {}", new.name_any());
        Ok(Arc::new(stored))
    }

    /// Writes the status that cancels a reservation's seed, unless the reservation has changed.
    pub async fn cancel_seed(
        &self,
        stored: &CelldStorageReservation,
        status: &ReservationStatus,
    ) -> Result<Arc<CelldStorageReservation>, Error> {
        let stored = self.replace_status(Api::all(self.client.clone()), stored, status).await?;
        tracing::info!("canceled the seed of {}", stored.name_any());
        Ok(stored)
    }

    pub(super) async fn annotate_reservation(
        &self,
        reservation: &CelldStorageReservation,
        changes: &[(&str, Option<String>)],
    ) -> Result<Response, Error> {
        let mut reservation = reservation.clone();
        for (key, value) in changes {
            match value {
                Some(value) => reservation.annotations_mut().insert((*key).to_owned(), value.clone()),
                None => reservation.annotations_mut().remove(*key),
            };
        }
        let stored = Api::all(self.client.clone()).replace(&reservation.name_any(), &post(), &reservation).await?;
        Ok(Response::Reservation(Arc::new(stored)))
    }

    /// Updates an object that has a resourceVersion, and creates one that has none.
    pub(super) async fn put(&self, fleet: &CelldFleet, part: Part, object: &Child) -> Result<Response, Error> {
        let kind = part.kind(fleet);
        let api = self.untyped_api(fleet, kind);
        let manifest = objects::manifest(kind, object.clone());
        let (verb, stored) = match manifest.metadata.resource_version {
            Some(_) => ("updated", api.replace(&manifest.name_any(), &post(), &manifest).await?),
            None => ("created", api.create(&post(), &manifest).await?),
        };
        let stored = objects::child(stored);
        tracing::info!(replicas = stored.spec.replicas(), "{verb} the {}", part.title(fleet));
        Ok(Response::Child(Box::new(stored)))
    }

    pub(super) async fn set_strategy(&self, fleet: &CelldFleet, workload: &Child) -> Result<Response, Error> {
        let response = self.put(fleet, Part::Workload, workload).await?;
        if let Response::Child(stored) = &response
            && !stored.has_same_template(workload)
        {
            tracing::warn!(
                "admission changed the Pod template in a write of updateStrategy. If it does so on every write, the \
                operator cannot keep a rolling restart to one member at a time; exempt this StatefulSet from that policy"
            );
        }
        Ok(response)
    }

    /// Deletes one of a fleet's objects. The response has the object if a finalizer keeps it. A workload stays until
    /// its Pods are gone.
    pub(super) async fn delete(&self, fleet: &CelldFleet, part: Part, version: &Version) -> Result<Response, Error> {
        let params = if part == Part::Workload { DeleteParams::foreground() } else { DeleteParams::background() };
        let reply = self
            .untyped_api(fleet, part.kind(fleet))
            .delete(&version.name, &params.preconditions(preconditions_for(version)))
            .await?;
        tracing::info!("deleted the {}", part.title(fleet));
        Ok(match reply.left().map(objects::child) {
            Some(remaining) if remaining.is_terminating() => Response::Child(Box::new(remaining)),
            _ => Response::Done,
        })
    }

    pub(super) async fn expand_claim(
        &self,
        fleet: &CelldFleet,
        claim: &Version,
        size_gib: i32,
    ) -> Result<Response, Error> {
        let change = Patch::Merge(json!({
            "metadata": {"uid": claim.uid, "resourceVersion": claim.resource_version},
            "spec": {"resources": {"requests": {"storage": format!("{size_gib}Gi")}}},
        }));
        let stored = self.namespaced_api::<PersistentVolumeClaim>(fleet).patch(&claim.name, &patch(), &change).await?;
        tracing::info!(size_gib, "expanded the claim {}", claim.name);
        Ok(Response::Claim(Box::new((&stored).into())))
    }

    pub(super) async fn delete_claim(&self, fleet: &CelldFleet, claim: &Version) -> Result<Response, Error> {
        let params = DeleteParams::default().preconditions(preconditions_for(claim));
        self.namespaced_api::<PersistentVolumeClaim>(fleet).delete(&claim.name, &params).await?;
        tracing::info!("deleted the claim {}", claim.name);
        Ok(Response::Done)
    }
}
