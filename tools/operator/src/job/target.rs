//! Finds the fleet that a Job is for, and the objects that the Job copies its settings from.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use celld_api::{
    CelldFleet,
    fleet::{ConditionType, FleetReason, FleetStatus, Part},
};
use celld_controller::cluster::objects;
use celld_model::facts::fleet_uid;
use k8s_openapi::api::{core::v1::PodTemplateSpec, networking::v1::NetworkPolicySpec};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    client::{ClusterClient, FleetOrPreview},
    fleet::status::waiting_for,
};

/// A fleet that has just been applied gets its workload within this time.
const WORKLOAD_TIMEOUT: Duration = Duration::from_secs(30);

/// A fleet with the settings of its members, as its plugins have rendered them.
pub struct Target {
    pub fleet: CelldFleet,
    /// The name of the preview, if the fleet is a preview's.
    pub preview: Option<String>,
    pub template: PodTemplateSpec,
    pub network_policy: NetworkPolicySpec,
}

impl Target {
    /// Reads the fleet or the preview of this name. The operator creates a workload only on a bucket that is reserved for
    /// the fleet and has been seeded, so a Job that is made from the workload never writes to another fleet's data.
    pub fn read(cluster: &ClusterClient, namespace: Option<&str>, name: &str) -> Result<Self> {
        let deadline = Instant::now() + WORKLOAD_TIMEOUT;
        loop {
            let named = cluster.fleet_or_preview(namespace, name)?;
            let is_late = Instant::now() >= deadline;
            match named.fleet() {
                Ok(fleet) => {
                    if let Some(target) = Self::of(cluster, fleet)? {
                        return Ok(target);
                    }
                    if is_late || fleet.status.as_ref().and_then(FleetStatus::lasting_blocker).is_some() {
                        bail!(
                            "the fleet {} has no workload to take the settings from: {}",
                            fleet.name(),
                            waiting_for(fleet).join(". ")
                        );
                    }
                }
                Err(error) if is_late || !is_starting(&named) => return Err(error),
                Err(_) => {}
            }
            thread::sleep(Duration::from_millis(500));
        }
    }

    fn of(cluster: &ClusterClient, fleet: &CelldFleet) -> Result<Option<Self>> {
        ensure!(fleet.metadata.deletion_timestamp.is_none(), "the fleet {} is being deleted", fleet.name());
        let blocked = fleet.status.as_ref().and_then(|status| status.condition(ConditionType::Blocked));
        if let Some(conflict) = blocked.filter(|blocked| blocked.has_reason(FleetReason::StorageScopeConflict)) {
            bail!("the fleet {} does not hold its storage: {}", fleet.name(), conflict.message);
        }
        let template = read_field(cluster, fleet, Part::Workload, "/spec/template")?;
        let network_policy = read_field(cluster, fleet, Part::NetworkPolicy, "/spec")?;
        let (Some(template), Some(network_policy)) = (template, network_policy) else { return Ok(None) };
        let preview = fleet.preview().map(|(name, _)| name.to_owned());
        Ok(Some(Self { fleet: fleet.clone(), preview, template, network_policy }))
    }
}

/// Returns true if this is a preview that may be about to get its fleet.
fn is_starting(named: &FleetOrPreview) -> bool {
    let phase = named.preview().and_then(|preview| preview.status.as_ref()?.phase);
    matches!(phase, None | Some(celld_api::preview::PreviewPhase::Pending))
}

/// Reads a field of one of the fleet's objects. Returns `None` if the object is missing or is not the fleet's.
fn read_field<T: DeserializeOwned>(
    cluster: &ClusterClient,
    fleet: &CelldFleet,
    part: Part,
    pointer: &str,
) -> Result<Option<T>> {
    let api = objects::api(&cluster.client, Some(fleet.namespace()), part.kind(fleet));
    let cannot_read = || format!("cannot read the {}", part.title(fleet));
    let object = cluster.request(api.get_opt(&part.name(fleet))).with_context(cannot_read)?;
    let Some(object) = object.filter(|object| fleet_uid(&object.metadata) == Some(fleet.uid())) else {
        return Ok(None);
    };
    T::deserialize(object.data.pointer(pointer).unwrap_or(&Value::Null)).map(Some).with_context(cannot_read)
}
