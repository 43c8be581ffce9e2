//! Caches the objects that the watches have seen, and builds a fleet's observed state from them.

mod connections;
mod list_watch;
mod namespace;
mod namespace_labels;
mod optional_kinds;
mod store;

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
};

use celld_api::{CelldFleet, CelldStorageReservation, names::ORPHAN_FINALIZER};
use celld_compat::leftovers;
use celld_model::{Observed, facts::StorageClassFacts, reservation};
use celld_policy::is_related;
use k8s_openapi::api::storage::v1::StorageClass;
use kube::{Api, Client, Resource, ResourceExt, api::ListParams, core::DeserializeGuard};
use parking_lot::{Mutex, RwLock};
use weak_table::WeakValueHashMap;

use self::{namespace::Scope, optional_kinds::OptionalKinds};
use crate::{
    namespace_filter::NamespaceFilter,
    triggers::{FleetKey, Triggers},
};

pub(crate) use self::connections::Connections;
pub use self::{
    list_watch::WATCH_SECONDS,
    namespace::NamespaceCache,
    namespace_labels::NamespaceLabels,
    store::{Change, Health, Store},
};

/// A store that does not group its items keeps them all in this group.
const ALL: &str = "";

type Handlers<K> = RwLock<Vec<Box<dyn Fn(&K) + Send + Sync>>>;

/// Owns the cluster-wide caches, and starts the cache of each namespace on demand.
pub struct Caches {
    /// This filter selects the namespaces that this install serves.
    pub namespace_filter: NamespaceFilter,
    /// The labels of every namespace.
    pub namespace_labels: Arc<NamespaceLabels>,
    connections: Connections,
    triggers: Arc<Triggers<FleetKey>>,
    /// The fleets are grouped by namespace.
    fleets: Store<CelldFleet>,
    /// The UIDs of the fleets that were seen in an orphaning delete, because the garbage collector soon removes the
    /// `orphan` finalizer that shows it.
    orphaning: Mutex<HashSet<String>>,
    reservations: Arc<Store<CelldStorageReservation>>,
    fleet_handlers: Handlers<CelldFleet>,
    reservation_handlers: Arc<Handlers<CelldStorageReservation>>,
    namespace_handlers: Arc<Handlers<str>>,
    /// Each StorageClass has a group of its own, with the same name.
    classes: Arc<Store<StorageClassFacts>>,
    optional_kinds: OptionalKinds,
    /// True if one watch of each kind serves all namespaces.
    is_cluster_wide: bool,
    namespaces: Mutex<WeakValueHashMap<String, Weak<NamespaceCache>>>,
}

impl Caches {
    /// Starts the cluster-wide watches that fleets depend on, and waits for their first lists.
    pub(crate) async fn start(
        client: Client,
        connections: Connections,
        triggers: &Arc<Triggers<FleetKey>>,
        is_cluster_wide: bool,
        namespace_filter: NamespaceFilter,
    ) -> Self {
        let namespace_handlers = Arc::<Handlers<str>>::default();
        let on_namespace_change = {
            let triggers = triggers.clone();
            let handlers = namespace_handlers.clone();
            move |namespace: &str| {
                triggers.notify_where(|fleet| fleet.namespace == namespace);
                handlers.read().iter().for_each(|handler| handler(namespace));
            }
        };
        let caches = Self {
            namespace_labels: NamespaceLabels::start(client.clone(), on_namespace_change).await,
            namespace_handlers,
            connections,
            triggers: triggers.clone(),
            fleets: Store::default(),
            orphaning: Mutex::default(),
            reservations: Arc::default(),
            fleet_handlers: Handlers::default(),
            reservation_handlers: Arc::default(),
            namespace_filter,
            classes: Arc::default(),
            optional_kinds: OptionalKinds::start(&client),
            is_cluster_wide,
            namespaces: Mutex::default(),
        };
        let reservations = caches.reservations.clone();
        let classes = caches.classes.clone();
        let triggers = triggers.clone();
        let handlers = caches.reservation_handlers.clone();
        tokio::spawn(async move {
            let reservations = reservations.watch(
                Api::all(client.clone()),
                ListParams::default(),
                |stored| Some((ALL.to_owned(), decode(stored)?)),
                |change: Change<'_, CelldStorageReservation>| {
                    if let Change::Item { item, .. } = change {
                        let spec = &item.spec;
                        // The reservation of a preview's prefix matters to that preview's fleet alone.
                        let affects_bucket = spec.prefix.is_none() || reservation::is_store_name(&item.name_any());
                        triggers.notify_where(|fleet| {
                            fleet.bucket == spec.bucket && (affects_bucket || fleet.prefix == spec.prefix)
                        });
                        handlers.read().iter().for_each(|handler| handler(item));
                    }
                },
            );
            let classes = classes.watch(
                Api::all(client.clone()),
                ListParams::default(),
                |class: StorageClass| Some((class.name_any(), StorageClassFacts::from(&class))),
                |change| {
                    if let Change::Item { group, .. } = change {
                        triggers.notify_where(|fleet| fleet.storage_class.as_deref() == Some(group));
                    }
                },
            );
            tokio::join!(reservations, classes);
        });
        tokio::join!(caches.reservations.wait_until_listed(), caches.classes.wait_until_listed());
        caches
    }

    /// Registers a handler, which is called with each version of a fleet that enters or leaves the cache.
    pub fn on_fleet_change(&self, handler: impl Fn(&CelldFleet) + Send + Sync + 'static) {
        self.fleet_handlers.write().push(Box::new(handler));
    }

    /// Registers a handler, which is called with each version of a reservation that enters or leaves the cache.
    pub fn on_reservation_change(&self, handler: impl Fn(&CelldStorageReservation) + Send + Sync + 'static) {
        self.reservation_handlers.write().push(Box::new(handler));
    }

    /// Registers a handler, which is called with the name of each namespace whose labels change.
    pub fn on_namespace_change(&self, handler: impl Fn(&str) + Send + Sync + 'static) {
        self.namespace_handlers.write().push(Box::new(handler));
    }

    /// Returns the fleets of one namespace.
    pub fn fleets_in(&self, namespace: &str) -> Vec<Arc<CelldFleet>> {
        self.fleets.select(namespace, |_| true)
    }

    /// Returns the reservation with this name.
    pub fn reservation(&self, name: &str) -> Option<Arc<CelldStorageReservation>> {
        self.reservations.get(ALL, name)
    }

    /// Returns what `celld_planner::reservation::sharing` needs to know about a bucket: its index and, for a location that
    /// is not reserved yet, the reservations of the other fleets and pools in buckets of that name.
    pub fn bucket_reservations(&self, bucket: &str, is_reserved: bool) -> Vec<Arc<CelldStorageReservation>> {
        // The index must be read first, for the reason that the module `sharing` gives.
        let mut found = Vec::from_iter(self.reservation(&reservation::name(bucket, None)));
        if !is_reserved {
            let others = self.reservations.select(ALL, reservation::is_store_name);
            found.extend(others.into_iter().filter(|other| other.spec.bucket == bucket));
        }
        found
    }

    /// Watches the fleets, and never returns.
    pub async fn watch_fleets(&self, client: Client) {
        let notify = |change: Change<'_, CelldFleet>| {
            if let Change::Item { item, .. } = change {
                self.track_orphaning(item);
                self.fleet_handlers.read().iter().for_each(|handler| handler(item));
                self.triggers
                    .notify_where(|other| other.namespace == item.namespace() && is_related(&other.name, item.name()));
            }
        };
        let trim = |stored| {
            let (namespace, mut fleet) = by_namespace(&self.namespace_filter)(stored)?;
            leftovers::forget_stale_status(&mut fleet);
            Some((namespace, fleet))
        };
        self.fleets.watch(Api::all(client), ListParams::default(), trim, notify).await;
    }

    fn track_orphaning(&self, fleet: &CelldFleet) {
        let is_gone = self.fleet(fleet.namespace(), fleet.name()).is_none_or(|stored| stored.uid() != fleet.uid());
        let has_finalizer = fleet.finalizers().iter().any(|name| name == ORPHAN_FINALIZER);
        if is_gone {
            self.orphaning.lock().remove(fleet.uid());
        } else if has_finalizer && fleet.metadata.deletion_timestamp.is_some() {
            self.orphaning.lock().insert(fleet.uid().to_owned());
        }
    }

    /// Returns the cached fleet with this namespace and name.
    pub fn fleet(&self, namespace: &str, name: &str) -> Option<Arc<CelldFleet>> {
        self.fleets.get(namespace, name)
    }

    /// Returns the cached fleets of every namespace that this install serves.
    pub fn all_fleets(&self) -> Vec<Arc<CelldFleet>> {
        self.fleets.all()
    }

    /// Returns the cached fleets that the validation plugins compare `fleet` with.
    pub fn fleets_to_compare_with(&self, fleet: &CelldFleet) -> Vec<Arc<CelldFleet>> {
        celld_policy::fleets_to_compare_with(fleet, self.fleets.all()).collect()
    }

    /// Waits for the first list of fleets.
    pub async fn wait_for_fleets(&self) {
        self.fleets.wait_until_listed().await;
    }

    /// Returns the cache of a namespace, and starts its watches if they are not running. The watches stop when the last
    /// holder drops the cache.
    pub fn namespace(&self, name: &str) -> Arc<NamespaceCache> {
        let namespace = if self.is_cluster_wide { None } else { Some(name) };
        let start = || {
            Arc::new(NamespaceCache::start(Scope {
                client: self.connections.for_namespace(),
                namespace: namespace.map(str::to_owned),
                triggers: self.triggers.clone(),
                optional_kinds: self.optional_kinds.clone(),
            }))
        };
        self.namespaces.lock().entry(namespace.unwrap_or(ALL).to_owned()).or_insert_with(start)
    }

    /// Adds the fleet's related objects from the cluster-wide caches to its observed state.
    pub fn fill(&self, observed: &mut Observed) {
        let fleet = observed.fleet.clone();
        let storage = &fleet.spec.storage;
        observed.related = self.fleets.select(fleet.namespace(), |name| is_related(name, fleet.name()));
        observed.storage_class = storage.storage_class_name.as_ref().and_then(|name| self.classes.get(name, name));
        let own_name = reservation::name_for(&fleet);
        observed.reservation = self.reservation(&own_name).filter(|stored| !stored.spec.is_placeholder());
        observed.pool_reservation = reservation::pool_name_for(&fleet).and_then(|name| self.reservation(&name));
        let is_preview = storage.preview_fleet_ref.is_some();
        observed.bucket_reservations = if is_preview {
            Vec::from_iter(self.reservation(&own_name).filter(|stored| stored.spec.is_placeholder()))
        } else {
            self.bucket_reservations(&storage.bucket, observed.reservation.is_some())
        };
        for (bucket, prefix) in reservation::placeholders_for(&fleet) {
            // The index of the fleet's own bucket has been read above, and a later version must not take its place.
            if (bucket, prefix) != (&storage.bucket, None) || is_preview {
                observed.bucket_reservations.extend(self.reservation(&reservation::name(bucket, prefix)));
            }
        }
        observed.was_deleted_as_orphan = self.orphaning.lock().contains(fleet.uid());
        // The cache can show that no other fleet uses the same storage, which saves a list request. The cache lacks the
        // fleets of other installs, but that does not matter for a preview, whose pool has reserved its prefix.
        if observed.reservation.is_none()
            && (self.namespace_filter.is_whole_cluster() || is_preview)
            && !self.fleets.all().iter().any(|other| celld_planner::reservation::overlaps(&fleet, other))
        {
            observed.bucket_users = Some(Vec::new());
        }
    }
}

/// Returns a function for [`Store::watch`] that groups objects by namespace, and drops the objects of namespaces that
/// this install does not serve.
pub fn by_namespace<K: Resource>(
    namespace_filter: &NamespaceFilter,
) -> impl Fn(DeserializeGuard<K>) -> Option<(String, K)> + Send + Sync {
    |stored| {
        let namespace = stored.namespace().filter(|namespace| namespace_filter.has(namespace))?;
        Some((namespace, decode(stored)?))
    }
}

/// Logs and skips an object that does not fit the CRD, so that it does not stop the watch for the other objects.
fn decode<K: Resource>(DeserializeGuard(stored): DeserializeGuard<K>) -> Option<K> {
    let mut object = stored
        .inspect_err(|invalid| {
            let namespace = invalid.metadata.namespace.as_deref();
            let name = invalid.metadata.name.as_deref();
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
