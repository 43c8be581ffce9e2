//! Writes statuses and Events.

use std::{fmt::Debug, sync::Arc};

use celld_api::fleet::{FleetStatus, RolloutStatus};
use celld_events::{Event, Reporter};
use celld_model::{FleetState, Observed, Target};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Api, Resource, ResourceExt, api::Patch};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    client::Cluster,
    error::{Error, in_time},
    params::{MANAGER, patch, post},
};

impl Cluster {
    pub async fn write_status(&self, state: &mut FleetState, status: &FleetStatus) -> Result<(), Error> {
        state.observed.fleet = self.replace_status(self.namespaced_api(state), &*state.observed.fleet, status).await?;
        Ok(())
    }

    /// Replaces the whole status, unless the object has changed.
    pub async fn replace_status<K>(&self, api: Api<K>, object: &K, status: &impl Serialize) -> Result<Arc<K>, Error>
    where
        K: Resource + Clone + DeserializeOwned + Debug,
    {
        self.as_leader()?;
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.meta().resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let change = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        let mut stored = in_time(async { Ok(api.patch_status(&object.name_any(), &patch(), &change).await?) }).await?;
        stored.meta_mut().managed_fields = None;
        Ok(Arc::new(stored))
    }

    pub(super) async fn claim_slot(&self, state: &mut FleetState, rollout: RolloutStatus) -> Result<(), Error> {
        let status = FleetStatus { rollout: Some(rollout), ..state.observed.fleet.status.clone().unwrap_or_default() };
        self.write_status(state, &status).await?;
        if state.observed.fleet.status.as_ref().is_some_and(|stored| stored.rollout == status.rollout) {
            self.record(
                &state.observed,
                Event::normal("RolloutStarted", "The fleet's turn has come to take a change of policy"),
            )
            .await;
        } else {
            state
                .scratch
                .refusals
                .insert(Target::Slot, "the CRD has no status.rollout; apply the CRDs in crds/".to_owned());
        }
        Ok(())
    }

    pub(super) async fn save_status(&self, state: &mut FleetState, status: &FleetStatus) -> Result<(), Error> {
        self.write_status(state, status).await?;
        if state.observed.fleet.status.as_ref() != Some(status) {
            let message = "the CRD lacks a field of the status; apply the CRDs in crds/";
            state.scratch.refusals.insert(Target::Status, message.to_owned());
        }
        Ok(())
    }

    /// No status outlasts the fleet, so this Event is tried again if it fails. A refusal does not hold the deletion up.
    pub(super) async fn announce_remains(&self, state: &mut FleetState, event: Event) -> Result<(), Error> {
        let subject = state.observed.fleet.object_ref(&());
        match self.create_event(event_name(&subject), subject, event, (MANAGER, "Delete")).await {
            Err(error) if error.refusal().is_none() => return Err(error),
            _ => state.scratch.has_reported_kept_objects = true,
        }
        Ok(())
    }

    pub async fn record(&self, observed: &Observed, event: Event) {
        self.record_about(observed.fleet.object_ref(&()), event).await;
    }

    /// An Event that cannot be written is only logged: it repeats what a status or a metric says.
    pub async fn record_about(&self, subject: ObjectReference, event: Event) {
        if let Err(error) = self.create_event(event_name(&subject), subject, event, (MANAGER, "Reconcile")).await {
            tracing::debug!("the Event was not recorded: {error}");
        }
    }

    pub async fn create_event(
        &self,
        name: String,
        subject: ObjectReference,
        event: Event,
        (controller, action): (&str, &str),
    ) -> Result<(), Error> {
        let Event { is_warning, reason, note } = &event;
        if *is_warning {
            tracing::warn!(reason, "{note}");
        } else {
            tracing::info!(reason, "{note}");
        }
        self.as_leader()?;
        let api = Api::namespaced(self.client.clone(), subject.namespace.as_deref().unwrap_or_default());
        let pod = std::env::var("HOSTNAME").ok();
        let event =
            event.manifest(name, subject, Timestamp::now(), Reporter { controller, instance: pod.as_deref(), action });
        in_time(async { Ok(api.create(&post(), &event).await.map(drop)?) }).await
    }
}

fn event_name(subject: &ObjectReference) -> String {
    format!("{}.{:x}", subject.name.as_deref().unwrap_or_default(), Timestamp::now().as_nanosecond())
}
