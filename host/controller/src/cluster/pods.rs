//! Writes to members' Pods. Each write succeeds only if the Pod is still the version that the planner saw.

use celld_api::{
    CelldFleet,
    fleet::Kind,
    names::{ZONE_GATE, ZONE_LABEL},
};
use celld_model::{
    Response,
    facts::{PodFacts, ReplacementMarker, Version},
};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, DynamicObject};

use super::{
    client::Cluster,
    error::Error,
    params::{post, preconditions_for},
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

    pub(super) async fn remove_scheduling_gate(
        &self,
        fleet: &CelldFleet,
        pod: &Version,
        zone: Option<&str>,
    ) -> Result<Response, Error> {
        let edit = |pod: &mut DynamicObject| {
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
