//! A storage driver: makes a volume in the zone that the scheduler chose, expands it on request, and deletes released ones unless they
//! are to be retained.

use anyhow::{Context, Result};
use celld_api::Quantity;
use k8s_openapi::api::{
    core::v1::{PersistentVolume, PersistentVolumeClaim},
    storage::v1::StorageClass,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams},
    runtime::reflector::{ObjectRef, Store},
};
use serde_json::json;

use super::{Key, Nodes, zone_of};

pub const PROVISIONER: &str = "disks.csi.celld.test";

/// Returns the name of the PersistentVolume that is made for the claim with this UID.
pub fn volume_of(claim_uid: &str) -> String {
    format!("pvc-{claim_uid}")
}

pub struct Volumes {
    pub client: Client,
    pub nodes: Nodes,
    pub claims: Store<PersistentVolumeClaim>,
    pub disks: Store<PersistentVolume>,
}

impl Volumes {
    /// Creates and deletes the volumes that are due. Whatever fails is tried again on the next tick.
    pub async fn tick(&self) {
        for claim in self.claims.state() {
            let _ = self.provision(&claim).await;
            let _ = self.expand(&claim).await;
        }
        for disk in self.disks.state() {
            let is_released = disk.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Released");
            let policy = disk.spec.as_ref().and_then(|spec| spec.persistent_volume_reclaim_policy.as_deref());
            if is_released && policy == Some("Delete") && disk.metadata.deletion_timestamp.is_none() {
                self.nodes.0.lock().storage.deleted_disks.insert(disk.name_any());
                let _ = self.api().delete(&disk.name_any(), &DeleteParams::default()).await;
            }
        }
        let claims = std::mem::take(&mut self.nodes.0.lock().disks_to_destroy);
        for claim in claims {
            if self.destroy(&claim).await.is_err() {
                self.nodes.0.lock().disks_to_destroy.push(claim);
            }
        }
    }

    async fn provision(&self, claim: &PersistentVolumeClaim) -> Result<()> {
        let name = volume_of(&claim.uid().unwrap_or_default());
        let spec = claim.spec.as_ref().context("no spec")?;
        let annotation = |key: &str| claim.annotations().get(&format!("volume.kubernetes.io/{key}"));
        let is_wanted =
            spec.volume_name.is_none() && annotation("storage-provisioner").is_some_and(|name| name == PROVISIONER);
        let Some(node) = annotation("selected-node") else { return Ok(()) };
        if !is_wanted || self.disks.get(&ObjectRef::new(&name)).is_some() {
            return Ok(());
        }
        let class = spec.storage_class_name.as_ref().context("no class")?;
        let class = Api::<StorageClass>::all(self.client.clone()).get(class).await?;
        let zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone_of(node)]});
        let disk = json!({
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER}},
            "spec": {
                "accessModes": spec.access_modes,
                "capacity": spec.resources.as_ref().map(|resources| &resources.requests),
                "storageClassName": spec.storage_class_name,
                "claimRef": claim.object_ref(&()),
                "persistentVolumeReclaimPolicy": class.reclaim_policy,
                "csi": {"driver": PROVISIONER, "volumeHandle": name},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
            },
        });
        self.api().create(&PostParams::default(), &serde_json::from_value(disk)?).await?;
        Ok(())
    }

    async fn expand(&self, claim: &PersistentVolumeClaim) -> Option<()> {
        let spec = claim.spec.as_ref()?;
        let requests = spec.resources.as_ref()?.requests.as_ref()?;
        let capacity = claim.status.as_ref()?.capacity.as_ref()?;
        if capacity.get("storage")?.0.parse::<Quantity>().ok()? >= requests.get("storage")?.0.parse().ok()? {
            return None;
        }
        let params = PatchParams::default();
        let volume_change = Patch::Merge(json!({"spec": {"capacity": requests}}));
        self.api().patch(spec.volume_name.as_ref()?, &params, &volume_change).await.ok()?;
        let claims = Api::<PersistentVolumeClaim>::namespaced(self.client.clone(), &claim.namespace()?);
        let claim_change = Patch::Merge(json!({"status": {"capacity": requests}}));
        claims.patch_status(&claim.name_any(), &params, &claim_change).await.ok().map(drop)
    }

    async fn destroy(&self, (namespace, claim): &Key) -> Result<()> {
        let claim = self.claims.get(&ObjectRef::new(claim).within(namespace)).context("no claim")?;
        let name = claim.spec.as_ref().and_then(|spec| spec.volume_name.as_ref()).context("no volume")?;
        self.nodes.0.lock().storage.deleted_disks.insert(name.clone());
        self.api().delete(name, &DeleteParams::default()).await?;
        self.api()
            .patch(name, &PatchParams::default(), &Patch::Merge(json!({"metadata": {"finalizers": null}})))
            .await?;
        Ok(())
    }

    fn api(&self) -> Api<PersistentVolume> {
        Api::all(self.client.clone())
    }
}
