//! Reports to the cluster: a Lease shows that the router runs, and Events show what went wrong.

use std::{collections::HashSet, time::Duration};

use celld_api::names::ROUTER;
use celld_events::{Event, Reporter};
use jiff::Timestamp;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::ObjectReference, events::v1 as events};
use kube::{
    Api, Client,
    api::{Patch, PatchParams, PostParams},
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::timeout;

const CONTROLLER: &str = "celld.eric.dev/router";
const RENEWAL: Duration = Duration::from_secs(10);

pub struct Reports {
    leases: Api<Lease>,
    events: Api<events::Event>,
    /// The current minute, and the names of the Events that have been sent in that minute.
    sent: Mutex<(i64, HashSet<String>)>,
}

impl Reports {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self {
            leases: Api::namespaced(client.clone(), namespace),
            events: Api::namespaced(client, namespace),
            sent: Mutex::default(),
        }
    }

    /// Every replica renews the one Lease. While it is stale, the operator lets no preview fall asleep.
    pub async fn keep_lease(&self) {
        loop {
            // Applying also creates the Lease. The chart has one, but Argo CD leaves out every Lease.
            let lease = Patch::Apply(json!({
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": ROUTER},
                "spec": {"renewTime": format!("{:.6}", Timestamp::now())},
            }));
            let params = PatchParams::apply(ROUTER).force();
            if let Ok(Err(error)) = timeout(RENEWAL, self.leases.patch(ROUTER, &params, &lease)).await {
                tracing::warn!(
                    "no preview falls asleep, because the Lease {ROUTER} cannot be renewed: {}",
                    celld_text::with_root_cause(&error)
                );
            }
            tokio::time::sleep(RENEWAL).await;
        }
    }

    /// Publishes at most one Event for each object, action and minute. The minute is in the Event's name, so replicas
    /// share that limit.
    pub fn publish_event(&self, subject: ObjectReference, event: Event, action: &str) {
        let now = Timestamp::now();
        let minute = now.as_second() / 60;
        let name = format!("{}.{}.{minute:x}", subject.uid.as_deref().unwrap_or_default(), action.to_ascii_lowercase());
        let mut sent = self.sent.lock();
        if sent.0 != minute {
            *sent = (minute, HashSet::new());
        }
        if !sent.1.insert(name.clone()) {
            return;
        }
        tracing::warn!(reason = event.reason, "{}", event.note);
        let api = self.events.clone();
        let pod = std::env::var("HOSTNAME").ok();
        let event =
            event.manifest(name, subject, now, Reporter { controller: CONTROLLER, instance: pod.as_deref(), action });
        tokio::spawn(async move { timeout(RENEWAL, api.create(&PostParams::default(), &event)).await.map(drop) });
    }
}
