//! What the watches have seen, and snapshots made from it.

mod extensions;
mod namespace;
mod previews;
mod table;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
};

use celld_api::{CelldFleet, CelldStorageReservation, names::ORPHAN_FINALIZER};
use celld_decide::{Snapshot, facts::StorageClassFacts, is_related, reservation};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::{Api, Client, Resource, ResourceExt, core::DeserializeGuard, runtime::watcher::Config};
use parking_lot::Mutex;

use self::{extensions::Extensions, namespace::Scope, table::Change};
pub use self::{
    namespace::NamespaceCache,
    previews::Previews,
    table::{Table, WATCH_SECONDS},
};
use crate::{Share, bells::Bells};

/// The group of the tables that need none.
const ALL: &str = "";

pub struct Caches {
    pub share: Share,
    client: Client,
    bells: Arc<Bells>,
    /// Grouped by namespace.
    fleets: Table<CelldFleet>,
    /// The UIDs of the fleets that were seen in an orphaning delete. The garbage collector soon removes the sign of it.
    orphaning: Mutex<HashSet<String>>,
    reservations: Arc<Table<CelldStorageReservation>>,
    pub previews: Arc<Previews>,
    /// Each class is its own group.
    classes: Arc<Table<StorageClassFacts>>,
    extensions: Extensions,
    /// Whether one watch of each kind serves all namespaces.
    is_cluster_wide: bool,
    namespaces: Mutex<HashMap<String, Weak<NamespaceCache>>>,
}

impl Caches {
    /// Starts the cluster-wide watches that fleets depend on, and waits for their first lists.
    pub async fn start(client: Client, bells: &Arc<Bells>, is_cluster_wide: bool, share: Share) -> Self {
        let caches = Self {
            client: client.clone(),
            bells: bells.clone(),
            fleets: Table::default(),
            orphaning: Mutex::default(),
            reservations: Arc::default(),
            previews: Arc::new(Previews::new(share.clone())),
            share,
            classes: Arc::default(),
            extensions: Extensions::start(&client),
            is_cluster_wide,
            namespaces: Mutex::default(),
        };
        let (reservations, classes, bells) = (caches.reservations.clone(), caches.classes.clone(), bells.clone());
        let previews = caches.previews.clone();
        tokio::spawn(async move {
            let reservations = reservations.follow(
                Api::all(client.clone()),
                Config::default(),
                |stored| Some((ALL.to_owned(), decoded(stored)?)),
                |change: Change<'_, CelldStorageReservation>| {
                    if let Change::Row { row, .. } = change {
                        let spec = &row.spec;
                        bells.ring_where(|fleet| {
                            fleet.bucket == spec.bucket && (spec.prefix.is_none() || fleet.prefix == spec.prefix)
                        });
                        previews
                            .bells
                            .ring_where(|preview| spec.prefix.as_ref().is_none_or(|prefix| *prefix == preview.child));
                    }
                },
            );
            let classes = classes.follow(
                Api::all(client.clone()),
                Config::default(),
                |class: StorageClass| Some((class.name_any(), StorageClassFacts::from(&class))),
                |change| {
                    if let Change::Row { group, .. } = change {
                        bells.ring_where(|fleet| fleet.storage_class.as_deref() == Some(group));
                    }
                },
            );
            tokio::join!(reservations, classes, previews.follow_policies(client));
        });
        tokio::join!(caches.reservations.listed(), caches.classes.listed());
        caches
    }

    /// Watches the fleets for good, and tells of each version that comes or goes.
    pub async fn follow_fleets(&self, client: Client, on_change: impl Fn(&CelldFleet)) {
        let notify = |change: Change<'_, CelldFleet>| {
            if let Change::Row { row, .. } = change {
                self.note_orphaning(row);
                on_change(row);
                self.previews.bells.ring_where(|preview| preview.names(row.namespace(), row.name()));
                self.bells
                    .ring_where(|other| other.namespace == row.namespace() && is_related(&other.name, row.name()));
            }
        };
        Box::pin(self.fleets.follow(Api::all(client), Config::default(), by_namespace(&self.share), notify)).await;
    }

    fn note_orphaning(&self, fleet: &CelldFleet) {
        let is_gone = self.fleet(fleet.namespace(), fleet.name()).is_none_or(|stored| stored.uid() != fleet.uid());
        let has_finalizer = fleet.finalizers().iter().any(|name| name == ORPHAN_FINALIZER);
        if is_gone {
            self.orphaning.lock().remove(fleet.uid());
        } else if has_finalizer && fleet.metadata.deletion_timestamp.is_some() {
            self.orphaning.lock().insert(fleet.uid().to_owned());
        }
    }

    pub fn fleet(&self, namespace: &str, name: &str) -> Option<Arc<CelldFleet>> {
        self.fleets.get(namespace, name)
    }

    pub fn all_fleets(&self) -> Vec<Arc<CelldFleet>> {
        self.fleets.all()
    }

    pub fn bearing_on(&self, fleet: &CelldFleet) -> Vec<Arc<CelldFleet>> {
        celld_decide::bearing_on(fleet, self.fleets.all()).collect()
    }

    /// Waits for the first list of fleets.
    pub async fn have_fleets(&self) {
        self.fleets.listed().await;
    }

    /// The watches of a namespace, which stop when the last holder lets go.
    pub fn namespace(&self, name: &str) -> Arc<NamespaceCache> {
        let (mut namespaces, namespace) = (self.namespaces.lock(), Some(name).filter(|_| !self.is_cluster_wide));
        let name = namespace.unwrap_or(ALL);
        if let Some(cache) = namespaces.get(name).and_then(Weak::upgrade) {
            return cache;
        }
        let cache = Arc::new(NamespaceCache::start(Scope {
            client: self.client.clone(),
            namespace: namespace.map(str::to_owned),
            bells: self.bells.clone(),
            extensions: self.extensions.clone(),
        }));
        namespaces.retain(|_, cache| cache.strong_count() > 0);
        namespaces.insert(name.to_owned(), Arc::downgrade(&cache));
        cache
    }

    /// Adds what the cluster-wide caches hold for the snapshot's fleet.
    pub fn fill(&self, snapshot: &mut Snapshot) {
        let fleet = snapshot.fleet.clone();
        let storage = &fleet.spec.storage;
        snapshot.related = self.fleets.select(fleet.namespace(), |name| is_related(name, fleet.name()));
        snapshot.storage_class = storage.storage_class_name.as_ref().and_then(|name| self.classes.get(name, name));
        snapshot.reservation = self.reservations.get(ALL, &reservation::name_for(&fleet));
        snapshot.was_deleted_as_orphan = self.orphaning.lock().contains(fleet.uid());
        // The cache can show that there is no rival, which saves a list. It lacks the fleets of other installs, but
        // only a pool gives out prefixes.
        if snapshot.reservation.is_none()
            && (self.share.is_whole_cluster() || storage.prefix.is_some())
            && !self.fleets.all().iter().any(|other| reservation::overlaps(&fleet, other))
        {
            snapshot.bucket_users = Some(Vec::new());
        }
        snapshot.pool_reservation = storage
            .preview_fleet_ref
            .as_ref()
            .and_then(|_| self.reservations.get(ALL, &reservation::name(&storage.bucket, None)));
    }
}

/// Groups the objects of an install's own namespaces, and drops the others.
pub fn by_namespace<K: Resource>(share: &Share) -> impl Fn(DeserializeGuard<K>) -> Option<(String, K)> + Send + Sync {
    |stored| {
        let namespace = stored.namespace().filter(|namespace| share.has(namespace))?;
        Some((namespace, decoded(stored)?))
    }
}

/// One stored object that cannot be read must not stop the watch for the others.
fn decoded<K: Resource>(DeserializeGuard(stored): DeserializeGuard<K>) -> Option<K> {
    let mut object = stored
        .inspect_err(|invalid| {
            let (namespace, name) = (invalid.metadata.namespace.as_deref(), invalid.metadata.name.as_deref());
            tracing::error!(
                namespace,
                name,
                "an object does not fit the CRD and is left alone; correct it: {}",
                invalid.error
            );
        })
        .ok()?;
    object.meta_mut().managed_fields = None;
    Some(object)
}
