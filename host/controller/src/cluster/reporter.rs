//! Writes statuses and Events.

use std::{fmt::Debug, sync::Arc};

use celld_api::{CelldFleet, fleet::FleetStatus};
use celld_events::{Event, Reporter};
use celld_model::Response;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Api, Resource, ResourceExt, api::Patch};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    client::Cluster,
    error::{Error, with_timeout},
    params::{MANAGER, patch, post},
};

impl Cluster {
    /// Replaces a fleet's whole status, and returns the fleet as it is then stored.
    pub async fn write_status(&self, fleet: &CelldFleet, status: &FleetStatus) -> Result<Arc<CelldFleet>, Error> {
        self.replace_status(self.namespaced_api(fleet), fleet, status).await
    }

    /// Replaces the whole status, unless the object has changed.
    pub async fn replace_status<K>(&self, api: Api<K>, object: &K, status: &impl Serialize) -> Result<Arc<K>, Error>
    where
        K: Resource + Clone + DeserializeOwned + Debug,
    {
        self.ensure_leader()?;
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.meta().resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let change = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        let mut stored =
            with_timeout(async { Ok(api.patch_status(&object.name_any(), &patch(), &change).await?) }).await?;
        stored.meta_mut().managed_fields = None;
        Ok(Arc::new(stored))
    }

    /// Publishes the Event about the objects that a deletion keeps. The fleet's status disappears with the fleet, so a
    /// failure is returned and retried. A refusal does not block the deletion.
    pub(super) async fn report_kept_objects(&self, fleet: &CelldFleet, event: Event) -> Result<Response, Error> {
        let subject = fleet.object_ref(&());
        match self.create_event(event_name(&subject), subject, event, MANAGER, "Delete").await {
            Err(error) if error.refusal().is_none() => Err(error),
            _ => Ok(Response::Done),
        }
    }

    /// Publishes an Event. A failure is only logged, because the Event repeats what a status or a metric says.
    pub async fn publish_event(&self, subject: ObjectReference, event: Event) {
        if let Err(error) = self.create_event(event_name(&subject), subject, event, MANAGER, "Reconcile").await {
            tracing::debug!("the Event was not recorded: {error}");
        }
    }

    /// Logs an Event, and creates it under `name`. `controller` and `action` become its `reportingController` and
    /// `action`.
    pub async fn create_event(
        &self,
        name: String,
        subject: ObjectReference,
        event: Event,
        controller: &str,
        action: &str,
    ) -> Result<(), Error> {
        let Event { is_warning, reason, note } = &event;
        if *is_warning {
            tracing::warn!(reason, "{note}");
        } else {
            tracing::info!(reason, "{note}");
        }
        self.ensure_leader()?;
        let api = Api::namespaced(self.client.clone(), subject.namespace.as_deref().unwrap_or_default());
        let pod = std::env::var("HOSTNAME").ok();
        let event =
            event.manifest(name, subject, Timestamp::now(), Reporter { controller, instance: pod.as_deref(), action });
        with_timeout(async { Ok(api.create(&post(), &event).await.map(drop)?) }).await
    }
}

fn event_name(subject: &ObjectReference) -> String {
    format!("{}.{:x}", subject.name.as_deref().unwrap_or_default(), Timestamp::now().as_nanosecond())
}
