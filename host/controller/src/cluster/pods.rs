//! The writes to members' Pods. Each is bound to the version that the plan saw.

use std::sync::Arc;

use celld_api::{
    fleet::Kind,
    names::{ZONE_GATE, ZONE_LABEL},
};
use celld_model::{
    FleetState, Observed, Replacement,
    facts::{PodFacts, ReplacementMarker, Version},
};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, DynamicObject};
use serde_json::Value;

use super::{
    client::Cluster,
    error::Error,
    params::{exactly, post},
};

const POD: Kind = Kind { api_version: "v1", name: "Pod", plural: "pods" };

impl Cluster {
    pub(super) async fn delete_pod(&self, state: &mut FleetState, version: &Version, force: bool) -> Result<(), Error> {
        let order = DeleteParams { grace_period_seconds: force.then_some(0), ..Default::default() };
        self.namespaced_api::<Pod>(state).delete(&version.name, &order.preconditions(exactly(version))).await?;
        tracing::info!(force, "deleted the Pod {}", version.name);
        if let Some(replacement) = state.memory.replacement.as_mut().filter(|replacement| replacement.pod == *version) {
            replacement.is_deleted = true;
        }
        // Whatever follows a delete is judged on a new read.
        state.scratch.live = None;
        Ok(())
    }

    pub(super) async fn begin_replacement(
        &self,
        state: &mut FleetState,
        version: &Version,
        replacement_marker: &ReplacementMarker,
        message: String,
    ) -> Result<(), Error> {
        let pod = self
            .edit_pod(&mut state.observed, version, |pod| {
                ReplacementMarker::write(Some(replacement_marker), &mut pod.metadata)
            })
            .await?;
        state.memory.replacement = Some(Replacement { pod, is_deleted: false, message });
        Ok(())
    }

    pub(super) async fn commit(
        &self,
        state: &mut FleetState,
        version: &Version,
        replacement_marker: &ReplacementMarker,
    ) -> Result<(), Error> {
        self.edit_pod(&mut state.observed, version, |pod| {
            ReplacementMarker::write(Some(replacement_marker), &mut pod.metadata)
        })
        .await?;
        state.scratch.live = None;
        Ok(())
    }

    pub(super) async fn release(&self, state: &mut FleetState, version: &Version) -> Result<(), Error> {
        let stored = self
            .edit_pod(&mut state.observed, version, |pod| ReplacementMarker::write(None, &mut pod.metadata))
            .await?;
        tracing::info!("took the replacement hold off the Pod {}", version.name);
        // When the update ends the Pod's deletion, the reply may still show the hold.
        for pod in
            state.observed.pods.iter_mut().chain(&mut state.observed.disowned_pods).filter(|pod| pod.version == stored)
        {
            Arc::make_mut(pod).replacement_marker = None;
        }
        state.memory.replacement = None;
        state
            .scratch
            .repaired
            .get_or_insert_with(|| format!("Released member {} from a disk replacement", version.name));
        Ok(())
    }

    pub(super) async fn release_gate(
        &self,
        observed: &mut Observed,
        version: &Version,
        zone: Option<String>,
    ) -> Result<(), Error> {
        self.edit_pod(observed, version, |pod| {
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
        observed: &mut Observed,
        version: &Version,
        edit: impl FnOnce(&mut DynamicObject),
    ) -> Result<Version, Error> {
        let api = self.untyped(observed, POD);
        let mut pod = api.get(&version.name).await?;
        self.as_leader()?;
        if Version::from(&pod.metadata) != *version {
            return Err(Error::Stale);
        }
        edit(&mut pod);
        let stored = api.replace(&version.name, &post(), &pod).await?.try_parse::<Pod>().map_err(|_| Error::Stale)?;
        let stored = Arc::new(PodFacts::from(&stored));
        for pod in observed.pods.iter_mut().chain(&mut observed.disowned_pods).filter(|pod| pod.version == *version) {
            *pod = stored.clone();
        }
        Ok(stored.version.clone())
    }
}
