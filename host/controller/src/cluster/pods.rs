//! Writes to members' Pods. Except for the name label, each write succeeds only if the Pod is still the version that the
//! planner saw.

use celld_api::{
    CelldFleet,
    fleet::Kind,
    names::{FLEET_NAME, ZONE_GATE, ZONE_LABEL},
};
use celld_model::{
    Response,
    facts::{PodFacts, ReplacementMarker, Version},
};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{DeleteParams, DynamicObject, Patch},
};
use serde_json::json;

use super::{
    client::Cluster,
    error::Error,
    params::{patch, post, preconditions_for},
};

const POD: Kind = Kind { api_version: "v1", name: "Pod", plural: "pods" };

impl Cluster {
    pub(super) async fn delete_pod(&self, fleet: &CelldFleet, pod: &Version, force: bool) -> Result<Response, Error> {
        let params = DeleteParams { grace_period_seconds: force.then_some(0), ..Default::default() };
        self.namespaced_api::<Pod>(fleet).delete(&pod.name, &params.preconditions(preconditions_for(pod))).await?;
        tracing::info!(force, "deleted the Pod {}", pod.name);
        Ok(Response::Done)
    }

    pub(super) async fn set_replacement_marker(
        &self,
        fleet: &CelldFleet,
        pod: &Version,
        marker: &ReplacementMarker,
    ) -> Result<Response, Error> {
        self.edit_pod(fleet, pod, |pod| ReplacementMarker::write(Some(marker), &mut pod.metadata)).await
    }

    pub(super) async fn remove_replacement_marker(&self, fleet: &CelldFleet, pod: &Version) -> Result<Response, Error> {
        let response = self.edit_pod(fleet, pod, |pod| ReplacementMarker::write(None, &mut pod.metadata)).await?;
        tracing::info!("took the replacement marker off the Pod {}", pod.name);
        Ok(response)
    }

    /// Adds the label with the fleet's name. A new Pod changes many times in its first seconds, so only its UID must match.
    pub(super) async fn label_pod(&self, fleet: &CelldFleet, pod: &Version) -> Result<Response, Error> {
        let change = json!({"metadata": {"uid": pod.uid, "labels": {FLEET_NAME: fleet.name()}}});
        match self.namespaced_api::<Pod>(fleet).patch(&pod.name, &patch(), &Patch::Merge(change)).await {
            Ok(stored) => Ok(Response::Pod(Box::new(PodFacts::from(&stored)))),
            // The Pod has gone, or another Pod has its name.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(Response::Done),
            Err(error) => {
                tracing::warn!("cannot label the Pod {}: {}", pod.name, celld_text::with_root_cause(&error));
                Err(error.into())
            }
        }
    }

    pub(super) async fn remove_scheduling_gate(
        &self,
        fleet: &CelldFleet,
        pod: &Version,
        zone: Option<&str>,
    ) -> Result<Response, Error> {
        let edit = |pod: &mut DynamicObject| {
            // This saves the separate write of the label.
            pod.labels_mut().insert(FLEET_NAME.to_owned(), fleet.name().to_owned());
            let spec = &mut pod.data["spec"];
            if let Some(gates) = spec["schedulingGates"].as_array_mut() {
                gates.retain(|gate| gate["name"] != ZONE_GATE);
            }
            if let Some(zone) = zone {
                spec["nodeSelector"][ZONE_LABEL] = zone.into();
            }
        };
        let response = self.edit_pod(fleet, pod, edit).await?;
        tracing::info!(zone, "released the Pod {} to the scheduler", pod.name);
        Ok(response)
    }

    /// The Pod is read and written as plain JSON. The cache has only part of it, and a field that this program does not
    /// know must not be dropped.
    async fn edit_pod(
        &self,
        fleet: &CelldFleet,
        version: &Version,
        edit: impl FnOnce(&mut DynamicObject),
    ) -> Result<Response, Error> {
        let api = self.untyped_api(fleet, POD);
        let mut pod = api.get(&version.name).await?;
        self.ensure_leader()?;
        if Version::from(&pod.metadata) != *version {
            return Err(Error::Stale);
        }
        edit(&mut pod);
        let stored = api.replace(&version.name, &post(), &pod).await?.try_parse::<Pod>().map_err(|_| Error::Stale)?;
        Ok(Response::Pod(Box::new(PodFacts::from(&stored))))
    }
}
