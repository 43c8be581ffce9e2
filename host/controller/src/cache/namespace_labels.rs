//! Watches the labels of all namespaces, which bindings and waves can match.

use std::{sync::Arc, time::Duration};

use celld_catalog::config::{Labels, Namespaces};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, ResourceExt, api::ListParams, core::PartialObjectMeta};
use tokio::{sync::watch, time::timeout};

use super::store::{Change, Health, Store};

/// An object can be seen a moment before its new namespace is, because the two come from different watches.
const WATCH_DELAY: Duration = Duration::from_secs(3);

/// Keeps a snapshot of the labels of every namespace current.
pub struct NamespaceLabels {
    /// Each namespace has a group of its own, with the same name.
    store: Store<Labels>,
    snapshot: watch::Sender<Namespaces>,
}

impl NamespaceLabels {
    /// Starts the watch, and waits until its first list has succeeded or failed. `on_change` is called with the name of
    /// each namespace whose labels have changed.
    pub async fn start(client: Client, on_change: impl Fn(&str) + Send + Sync + 'static) -> Arc<Self> {
        let labels = Arc::new(Self { store: Store::default(), snapshot: watch::Sender::default() });
        let watched = labels.clone();
        tokio::spawn(async move {
            let api = Api::<PartialObjectMeta<Namespace>>::all(client);
            let trim =
                |namespace: PartialObjectMeta<Namespace>| Some((namespace.name_any(), namespace.labels().clone()));
            let notify = |change: Change<'_, Labels>| {
                if let Change::Item { group: name, .. } = change
                    && watched.update_snapshot(name)
                {
                    on_change(name);
                }
            };
            watched.store.watch(api, ListParams::default(), trim, notify).await;
        });
        labels.store.wait_for_first_response().await;
        labels
    }

    /// Returns the labels as they are now.
    pub fn snapshot(&self) -> Namespaces {
        self.snapshot.borrow().clone()
    }

    /// Returns the labels once they include this namespace, or after a short wait.
    pub async fn snapshot_with(&self, namespace: &str) -> Namespaces {
        if *self.store.health.borrow() == Health::Current {
            let mut snapshots = self.snapshot.subscribe();
            let _ = timeout(WATCH_DELAY, snapshots.wait_for(|all| all.labels(namespace).is_some())).await;
        }
        self.snapshot()
    }

    /// Copies one namespace from the store. Returns true if that changed the snapshot.
    fn update_snapshot(&self, name: &str) -> bool {
        let stored = self.store.get(name, name);
        self.snapshot.send_if_modified(|snapshot| {
            if snapshot.labels(name) == stored.as_deref() {
                return false;
            }
            match &stored {
                Some(labels) => snapshot.insert(name, Labels::clone(labels)),
                None => snapshot.remove(name),
            }
            true
        })
    }
}
