//! Writes a fleet's status and Events.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{FleetStatus, RolloutStatus},
};
use celld_decide::{Event, Snapshot, Subject};
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1 as events},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{Api, Resource, api::Patch};
use serde_json::json;

use super::{Cluster, Error, MANAGER, in_time, patch, post};

impl Cluster {
    /// Replaces the whole status, unless the fleet has changed since the snapshot.
    pub async fn write_status(&self, snapshot: &mut Snapshot, status: &FleetStatus) -> Result<(), Error> {
        self.as_leader()?;
        let (fleet, api) = (&snapshot.fleet, self.beside::<CelldFleet>(snapshot));
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": fleet.metadata.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let change = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        let mut stored = in_time(async { Ok(api.patch_status(fleet.name(), &patch(), &change).await?) }).await?;
        stored.metadata.managed_fields = None;
        snapshot.fleet = Arc::new(stored);
        Ok(())
    }

    pub(super) async fn claim_slot(&self, snapshot: &mut Snapshot, rollout: RolloutStatus) -> Result<(), Error> {
        let status = FleetStatus { rollout: Some(rollout), ..snapshot.fleet.status.clone().unwrap_or_default() };
        self.write_status(snapshot, &status).await?;
        if snapshot.fleet.status.as_ref().is_some_and(|stored| stored.rollout == status.rollout) {
            self.record(
                snapshot,
                Event::normal("RolloutStarted", "The fleet's turn has come to take a change of policy"),
            )
            .await;
        } else {
            snapshot
                .refusals
                .insert(Subject::Slot, "the CRD has no status.rollout; apply the CRDs in crds/".to_owned());
        }
        Ok(())
    }

    pub async fn record(&self, snapshot: &Snapshot, event: Event) {
        self.record_about(snapshot.fleet.object_ref(&()), event).await;
    }

    /// An Event that cannot be written is only logged: it repeats what a status or a metric says.
    pub async fn record_about(&self, subject: ObjectReference, event: Event) {
        let Event { is_warning, reason, note } = event;
        if is_warning {
            tracing::warn!(reason, "{note}");
        } else {
            tracing::info!(reason, "{note}");
        }
        let api = Api::namespaced(self.client.clone(), subject.namespace.as_deref().unwrap_or_default());
        let now = Timestamp::now();
        let event = events::Event {
            metadata: ObjectMeta {
                name: Some(format!("{}.{:x}", subject.name.as_deref().unwrap_or_default(), now.as_nanosecond())),
                ..Default::default()
            },
            event_time: Some(MicroTime(now)),
            regarding: Some(subject),
            reporting_controller: Some(MANAGER.to_owned()),
            reporting_instance: Some(std::env::var("HOSTNAME").unwrap_or_else(|_| MANAGER.to_owned())),
            action: Some("Reconcile".to_owned()),
            type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(reason),
            note: Some(note),
            ..Default::default()
        };
        if let Err(error) = in_time(async {
            self.as_leader()?;
            Ok(api.create(&post(), &event).await?)
        })
        .await
        {
            tracing::debug!("the Event was not recorded: {error}");
        }
    }
}
