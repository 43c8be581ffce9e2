//! The writes that plans ask for. Each is bound to the version that the plan saw.

use std::sync::Arc;

use celld_api::{
    CelldFleet, CelldStorageReservation,
    fleet::{Kind, Part},
    names::{ZONE_GATE, ZONE_LABEL},
};
use celld_decide::{
    Comparison, Fingerprint, Snapshot,
    facts::{Child, PodFacts, Version},
};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, Preconditions},
};
use serde_json::{Value, json};

use super::{Cluster, Error, objects, patch, post};

const POD: Kind = Kind { api_version: "v1", name: "Pod", plural: "pods" };

impl Cluster {
    pub(super) async fn set_finalizers(&self, snapshot: &mut Snapshot, finalizers: Vec<String>) -> Result<(), Error> {
        let fleet = &snapshot.fleet;
        let change =
            json!({"metadata": {"resourceVersion": fleet.metadata.resource_version, "finalizers": finalizers}});
        let mut stored =
            self.beside::<CelldFleet>(snapshot).patch(fleet.name(), &patch(), &Patch::Merge(change)).await?;
        // When the patch ends the fleet's deletion, the reply may still show the old list.
        stored.metadata.finalizers = Some(finalizers);
        stored.metadata.managed_fields = None;
        snapshot.fleet = Arc::new(stored);
        Ok(())
    }

    /// The create is the only arbiter between fleets that want one bucket.
    pub(super) async fn reserve(
        &self,
        snapshot: &mut Snapshot,
        reservation: &CelldStorageReservation,
    ) -> Result<(), Error> {
        let (api, name) = (Api::all(self.client.clone()), reservation.name_any());
        let stored = match api.create(&post(), reservation).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => api.get(&name).await?,
            created => created.inspect(|_| tracing::info!("reserved the bucket as {name}"))?,
        };
        snapshot.reservation = Some(Arc::new(stored));
        Ok(())
    }

    pub(super) async fn annotate(
        &self,
        snapshot: &mut Snapshot,
        changes: Vec<(&str, Option<String>)>,
    ) -> Result<(), Error> {
        let mut reservation = CelldStorageReservation::clone(snapshot.reservation.as_ref().ok_or(Error::Stale)?);
        for (key, value) in changes {
            match value {
                Some(value) => reservation.annotations_mut().insert(key.to_owned(), value),
                None => reservation.annotations_mut().remove(key),
            };
        }
        let stored = Api::all(self.client.clone()).replace(&reservation.name_any(), &post(), &reservation).await?;
        snapshot.reservation = Some(Arc::new(stored));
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
        tracing::info!(replicas = stored.spec["replicas"].as_i64(), "{verb} the {title}");
        snapshot.comparisons.extend(desired.map(|desired| (part, Comparison::written(desired, &stored))));
        snapshot.children.insert(part, Arc::new(stored));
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
        self.beside::<PersistentVolumeClaim>(snapshot).delete(&version.name, &order).await?;
        tracing::info!("deleted the claim {}", version.name);
        for claim in snapshot.claims.iter_mut().filter(|claim| claim.version == *version) {
            Arc::make_mut(claim).terminating = true;
        }
        Ok(())
    }

    pub(super) async fn release_gate(
        &self,
        snapshot: &mut Snapshot,
        version: &Version,
        zone: Option<String>,
    ) -> Result<(), Error> {
        self.edit_pod(snapshot, version, |pod| {
            let spec = &mut pod.data["spec"];
            if let Some(gates) = spec["schedulingGates"].as_array_mut() {
                gates.retain(|gate| gate["name"] != ZONE_GATE);
            }
            if let Some(zone) = &zone {
                spec["nodeSelector"][ZONE_LABEL] = Value::from(zone.as_str());
            }
        })
        .await?;
        tracing::info!(zone, "released the Pod {} to the scheduler", version.name);
        Ok(())
    }

    /// The Pod is read and written as plain JSON: the cache has only part of it, and a field that this program does
    /// not know must not be dropped.
    async fn edit_pod(
        &self,
        snapshot: &mut Snapshot,
        version: &Version,
        edit: impl FnOnce(&mut DynamicObject),
    ) -> Result<(), Error> {
        let api = self.untyped(snapshot, POD);
        let mut pod = api.get(&version.name).await?;
        if Version::from(&pod.metadata) != *version {
            return Err(Error::Stale);
        }
        edit(&mut pod);
        let stored = api.replace(&version.name, &post(), &pod).await?.try_parse::<Pod>().map_err(|_| Error::Stale)?;
        for pod in snapshot.pods.iter_mut().filter(|pod| pod.version == *version) {
            *pod = Arc::new(PodFacts::from(&stored));
        }
        Ok(())
    }
}

fn exactly(version: &Version) -> Preconditions {
    Preconditions { uid: Some(version.uid.clone()), resource_version: Some(version.resource_version.clone()) }
}
