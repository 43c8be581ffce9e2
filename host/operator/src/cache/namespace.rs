//! The watches of one namespace, which run for as long as it has a fleet.

use std::sync::Arc;

use celld_api::{
    fleet::{Kind, Part},
    names::{FLEET_UID, REPLACEMENT_FLEET},
};
use celld_decide::{
    Snapshot,
    facts::{Child, ClaimFacts, PodFacts, controller, fleet_uid},
};
use k8s_openapi::api::{
    apps::v1::ReplicaSet,
    core::v1::{PersistentVolumeClaim, Pod, ServiceAccount},
};
use kube::{Api, Client, Resource, ResourceExt, api::DynamicObject};
use tokio::task::JoinHandle;

use super::table::{Change, Health, Table};
use crate::{bells::Bells, cluster::objects};

pub struct NamespaceCache {
    tables: Arc<Tables>,
    watches: JoinHandle<()>,
}

/// Grouped by the fleet's UID, except for the ServiceAccounts, each of which is its own group.
#[derive(Default)]
struct Tables {
    service_accounts: Table<()>,
    children: [Table<Child>; Kind::ALL.len()],
    pods: Table<PodFacts>,
    held_pods: Table<PodFacts>,
    replica_sets: Table<(String, String)>,
    claims: Table<ClaimFacts>,
}

impl NamespaceCache {
    pub fn start(client: Client, namespace: String, bells: Arc<Bells>) -> Self {
        let tables = Arc::new(Tables::default());
        let followed = tables.clone();
        Self {
            tables,
            watches: tokio::spawn(async move { Box::pin(followed.follow(&client, &namespace, &bells)).await }),
        }
    }

    /// Adds what the namespace holds for the snapshot's fleet. False while the first lists are still coming.
    pub fn fill(&self, snapshot: &mut Snapshot) -> bool {
        let Tables { service_accounts, children, pods, held_pods, replica_sets, claims } = &*self.tables;
        let healths = [&service_accounts.health, &pods.health, &held_pods.health, &replica_sets.health, &claims.health]
            .into_iter();
        let healths: Vec<_> =
            healths.chain(children.iter().map(|table| &table.health)).map(|health| health.borrow().clone()).collect();
        if healths.contains(&Health::Listing) {
            return false;
        }
        snapshot.denied =
            healths.into_iter().find_map(|health| if let Health::Denied(words) = health { Some(words) } else { None });
        if snapshot.denied.is_some() {
            return true;
        }
        let fleet = snapshot.fleet.clone();
        let account = &fleet.spec.service_account_name;
        snapshot.has_service_account = service_accounts.get(account, account).is_some();
        for (kind, table) in Kind::ALL.iter().zip(children) {
            for part in Part::ALL.into_iter().filter(|part| part.kind(&fleet) == *kind) {
                snapshot.children.extend(table.get(fleet.uid(), &part.name(&fleet)).map(|child| (part, child)));
            }
        }
        snapshot.pods = pods.select(fleet.uid(), |_| true);
        snapshot.disowned_pods = held_pods.select(fleet.uid(), |_| true);
        snapshot.replica_sets = replica_sets.select(fleet.uid(), |_| true);
        snapshot.claims = claims.select(fleet.uid(), |_| true);
        true
    }
}

impl Drop for NamespaceCache {
    fn drop(&mut self) {
        self.watches.abort();
    }
}

impl Tables {
    async fn follow(&self, client: &Client, namespace: &str, bells: &Bells) {
        fn ring_owner<'a, T>(bells: &'a Bells, namespace: &'a str) -> impl Fn(Change<'_, T>) + 'a {
            move |change| match change {
                Change::Row { group, .. } => bells.ring(group),
                Change::Health => bells.ring_where(|fleet| fleet.namespace == namespace),
            }
        }
        fn by_owner<K: Resource, T>(object: K, trim: impl FnOnce(K) -> T) -> Option<(String, T)> {
            Some((fleet_uid(object.meta())?.to_owned(), trim(object)))
        }

        let children = Kind::ALL.into_iter().zip(&self.children).map(|(kind, table)| {
            let trim = |object: DynamicObject| by_owner(object, objects::child);
            table.follow(objects::api(client, namespace, kind), Some(FLEET_UID), trim, ring_owner(bells, namespace))
        });
        let pods = self.pods.follow(
            Api::namespaced(client.clone(), namespace),
            Some(FLEET_UID),
            |pod: Pod| by_owner(pod, |pod| PodFacts::from(&pod)),
            ring_owner(bells, namespace),
        );
        let held_pods = self.held_pods.follow(
            Api::namespaced(client.clone(), namespace),
            Some(REPLACEMENT_FLEET),
            |pod: Pod| {
                let holder =
                    pod.labels().get(REPLACEMENT_FLEET).filter(|holder| fleet_uid(&pod.metadata) != Some(holder))?;
                Some((holder.clone(), PodFacts::from(&pod)))
            },
            ring_owner(bells, namespace),
        );
        let replica_sets = self.replica_sets.follow(
            Api::namespaced(client.clone(), namespace),
            Some(FLEET_UID),
            |set: ReplicaSet| Some((fleet_uid(&set.metadata)?.to_owned(), (set.uid()?, controller(&set.metadata)?.1))),
            ring_owner(bells, namespace),
        );
        let claims = self.claims.follow(
            Api::namespaced(client.clone(), namespace),
            Some(FLEET_UID),
            |claim: PersistentVolumeClaim| by_owner(claim, |claim| ClaimFacts::from(&claim)),
            ring_owner(bells, namespace),
        );
        let accounts = self.service_accounts.follow(
            Api::namespaced(client.clone(), namespace),
            None,
            |account: ServiceAccount| Some((account.name_any(), ())),
            |change| {
                let is_used = |name: &str| !matches!(change, Change::Row { group, .. } if group != name);
                bells.ring_where(|fleet| fleet.namespace == namespace && is_used(&fleet.service_account));
            },
        );
        tokio::join!(futures::future::join_all(children), pods, held_pods, replica_sets, claims, accounts);
    }
}
