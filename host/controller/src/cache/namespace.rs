//! Watches the objects of one namespace for as long as it has a fleet, or the objects of all namespaces at once.

use std::{collections::HashMap, sync::Arc};

use celld_api::{
    fleet::{Kind, Part},
    names::{FLEET_UID, REPLACEMENT_FLEET},
};
use celld_model::{
    Observed, Unavailable,
    facts::{Child, ClaimFacts, PodFacts, controller, fleet_uid},
};
use futures::future::join_all;
use k8s_openapi::api::{
    apps::v1::ReplicaSet,
    core::v1::{PersistentVolumeClaim, Pod, ServiceAccount},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DynamicObject, ListParams},
    core::NamespaceResourceScope,
};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::{
    optional_kinds::OptionalKinds,
    store::{Change, Health, Store},
};
use crate::{
    cluster::objects,
    triggers::{FleetKey, Triggers},
};

/// Caches the objects that belong to the fleets of one namespace, or of all. Dropping the cache stops its watches.
pub struct NamespaceCache {
    stores: Arc<Stores>,
    watches: JoinHandle<()>,
}

/// Each store groups its items by namespace and fleet UID. ServiceAccounts are grouped by namespace and name instead.
#[derive(Default)]
struct Stores {
    service_accounts: Store<()>,
    children: [Store<Child>; Kind::ALL.len()],
    optional: [Store<Child>; Kind::OPTIONAL.len()],
    pods: Store<PodFacts>,
    /// The Pods of each fleet that is being deleted, as they were when celld had just ended. A Pod disappears a moment
    /// later, so a reconcile alone would often miss how the Pod stopped.
    stopped_pods: Mutex<HashMap<String, Vec<Arc<PodFacts>>>>,
    /// The Pods that are marked for a disk replacement and have lost their fleet's label.
    disowned_pods: Store<PodFacts>,
    replica_sets: Store<(String, String)>,
    claims: Store<ClaimFacts>,
}

/// Which namespace to watch, and which workers to notify of changes.
pub struct Scope {
    pub client: Arc<Client>,
    /// `None` means all namespaces.
    pub namespace: Option<String>,
    pub triggers: Arc<Triggers<FleetKey>>,
    pub optional_kinds: OptionalKinds,
}

impl NamespaceCache {
    /// Starts the watches in a background task, and does not wait for their first lists.
    pub fn start(scope: Scope) -> Self {
        let stores = Arc::new(Stores::default());
        let watched = stores.clone();
        Self { stores, watches: tokio::spawn(async move { Box::pin(watched.watch(&scope)).await }) }
    }

    /// Adds the fleet's objects in this namespace to its observed state. Returns false until the first lists have
    /// arrived.
    pub fn fill(&self, observed: &mut Observed) -> bool {
        let Stores { service_accounts, children, optional, pods, stopped_pods, disowned_pods, replica_sets, claims } =
            &*self.stores;
        let healths =
            [&service_accounts.health, &pods.health, &disowned_pods.health, &replica_sets.health, &claims.health];
        let mut denied = None;
        for health in healths.into_iter().chain(children.iter().map(|store| &store.health)) {
            match &*health.borrow() {
                Health::Current => {}
                Health::Denied(message) => {
                    denied.get_or_insert_with(|| message.clone());
                }
                _ => return false,
            }
        }
        observed.denied = denied;
        if observed.denied.is_some() {
            return true;
        }
        let fleet = observed.fleet.clone();
        let fleet_group = group(fleet.namespace(), fleet.uid());
        let account = &fleet.spec.service_account_name;
        observed.has_service_account = service_accounts.get(&group(fleet.namespace(), account), account).is_some();
        for (kind, store) in Kind::ALL.iter().zip(children).chain(Kind::OPTIONAL.iter().zip(optional)) {
            let parts = || Part::ALL.into_iter().filter(|part| part.kind(&fleet) == *kind);
            match store.health.borrow().clone() {
                Health::Current => {
                    observed
                        .children
                        .extend(parts().filter_map(|part| Some((part, store.get(&fleet_group, &part.name(&fleet))?))));
                }
                Health::Listing if parts().any(|part| observed.may_use(part)) => return false,
                Health::Listing => {}
                Health::Absent => {
                    observed.unavailable.insert(*kind, Unavailable::Absent);
                }
                Health::Denied(message) | Health::Failing(message) => {
                    observed.unavailable.insert(*kind, Unavailable::Refused(message));
                }
            }
        }
        observed.pods = pods.select(&fleet_group, |_| true);
        observed.disowned_pods = disowned_pods.select(&fleet_group, |_| true);
        observed.replica_sets = replica_sets.select(&fleet_group, |_| true);
        observed.claims = claims.select(&fleet_group, |_| true);
        if fleet.metadata.deletion_timestamp.is_some() {
            observed.stopped_pods.clone_from(stopped_pods.lock().entry(fleet_group).or_default());
        }
        true
    }

    /// Drops what was kept for a fleet that is gone.
    pub fn forget(&self, namespace: &str, uid: &str) {
        self.stores.stopped_pods.lock().remove(&group(namespace, uid));
    }
}

impl Drop for NamespaceCache {
    fn drop(&mut self) {
        self.watches.abort();
    }
}

/// Builds a group name. The name includes the namespace, because a fleet's label means nothing in other namespaces.
fn group(namespace: &str, key: &str) -> String {
    format!("{namespace}/{key}")
}

fn by_owner<K: Resource, T>(object: K, trim: impl FnOnce(K) -> Option<T>) -> Option<(String, T)> {
    Some((group(&object.namespace()?, fleet_uid(object.meta())?), trim(object)?))
}

impl Scope {
    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        let client = Client::clone(&self.client);
        match &self.namespace {
            Some(name) => Api::namespaced(client, name),
            None => Api::all(client),
        }
    }

    fn notify_owner<T>(&self, change: &Change<'_, T>) {
        match change {
            Change::Item { group, .. } => self.triggers.notify(group.split_once('/').unwrap_or_default().1),
            Change::Health => {
                self.triggers.notify_where(|fleet| self.namespace.as_ref().is_none_or(|name| *name == fleet.namespace));
            }
        }
    }

    /// Watches a kind for as long as it is installed.
    async fn watch_children(&self, kind: Kind, store: &Store<Child>) {
        let trim = |object: DynamicObject| by_owner(object, |object| Some(objects::child(object)));
        let notify = |change: Change<'_, Child>| self.notify_owner(&change);
        loop {
            let watch = async {
                self.optional_kinds.until(kind, true).await;
                let api = objects::api(&self.client, self.namespace.as_deref(), kind);
                store.watch(api, ListParams::default().labels(FLEET_UID), trim, notify).await;
            };
            tokio::select! {
                () = watch => {}
                () = self.optional_kinds.until(kind, false) => {
                    store.clear(&notify);
                }
            }
            self.optional_kinds.until(kind, true).await;
        }
    }
}

impl Stores {
    fn record_stopped_pod(&self, change: &Change<'_, PodFacts>) {
        if let Change::Item { group, item: pod } = change
            && pod.is_terminating()
            && pod.celld_has_ended
            && let Some(stopped) = self.stopped_pods.lock().get_mut(*group)
            && stopped.iter().all(|other| other.version.uid != pod.version.uid)
        {
            // The latest Pod of a name comes first.
            stopped.insert(0, Arc::new((*pod).clone()));
        }
    }

    async fn watch(&self, scope: &Scope) {
        let labelled = |key| ListParams::default().labels(key);
        let children = Kind::ALL.into_iter().zip(&self.children).chain(Kind::OPTIONAL.into_iter().zip(&self.optional));
        let children = join_all(children.map(|(kind, store)| scope.watch_children(kind, store)));
        let pods = self.pods.watch(
            scope.api(),
            labelled(FLEET_UID),
            |pod: Pod| by_owner(pod, |pod| Some(PodFacts::from(&pod))),
            |change| {
                self.record_stopped_pod(&change);
                scope.notify_owner(&change);
            },
        );
        let disowned_pods = self.disowned_pods.watch(
            scope.api(),
            labelled(REPLACEMENT_FLEET),
            |pod: Pod| {
                let holder =
                    pod.labels().get(REPLACEMENT_FLEET).filter(|holder| fleet_uid(&pod.metadata) != Some(holder))?;
                Some((group(&pod.namespace()?, holder), PodFacts::from(&pod)))
            },
            |change| scope.notify_owner(&change),
        );
        let replica_sets = self.replica_sets.watch(
            scope.api(),
            labelled(FLEET_UID),
            |set: ReplicaSet| by_owner(set, |set| Some((set.uid()?, controller(&set.metadata)?.1))),
            |change| scope.notify_owner(&change),
        );
        let claims = self.claims.watch(
            scope.api(),
            labelled(FLEET_UID),
            |claim: PersistentVolumeClaim| by_owner(claim, |claim| Some(ClaimFacts::from(&claim))),
            |change| scope.notify_owner(&change),
        );
        let accounts = self.service_accounts.watch(
            scope.api(),
            ListParams::default(),
            |account: ServiceAccount| Some((group(&account.namespace()?, &account.name_any()), ())),
            |change| match change {
                // A fleet can change its ServiceAccount, so every fleet of the namespace is notified.
                Change::Item { group, .. } => scope.triggers.notify_where(|fleet| {
                    group.split_once('/').is_some_and(|(namespace, _)| namespace == fleet.namespace)
                }),
                Change::Health => scope.notify_owner(&change),
            },
        );
        tokio::join!(children, pods, disowned_pods, replica_sets, claims, accounts);
    }
}
