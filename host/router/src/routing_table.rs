//! Builds the routing table from watches of the previews, their parents, their Ready members and the Pods that may
//! call.

use std::{collections::HashMap, fmt::Debug, net::IpAddr, sync::Arc};

use celld_api::{
    CelldFleet, CelldPreview,
    address::Cidr,
    names::{CLIENT_OF, FLEET_UID},
};

use futures::{FutureExt, StreamExt, future::join_all};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Resource, ResourceExt,
    core::{DeserializeGuard, NamespaceResourceScope},
    runtime::{WatchStreamExt, reflector, watcher},
};
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, watch};

use crate::Settings;

/// A watch is reopened after this many seconds, which is below the idle timeout of common load balancers.
const WATCH_SECONDS: u32 = 200;

/// The state of the cluster at one moment. A new table is built after each change.
#[derive(Default)]
pub struct RoutingTable {
    pub previews: HashMap<String, Arc<CelldPreview>>,
    /// The previews by the name of their fleet. That name starts a preview's host name, and no user can choose it.
    by_host: HashMap<String, Arc<CelldPreview>>,
    fleets: HashMap<String, Arc<CelldFleet>>,
    /// The addresses of Ready members, by their fleet's UID.
    members: HashMap<String, Vec<IpAddr>>,
    callers: HashMap<IpAddr, Vec<Arc<Pod>>>,
}

impl RoutingTable {
    /// Starts the watches. The receiver holds `None` until every first list has arrived.
    pub fn start(client: &Client, settings: &Settings) -> watch::Receiver<Option<Arc<Self>>> {
        let changed = Arc::new(Notify::new());
        let own_namespace = settings.namespace.clone();
        let previews = start_reflector::<DeserializeGuard<CelldPreview>>(client, &own_namespace, &changed, |_| ());
        let fleets = start_reflector::<DeserializeGuard<CelldFleet>>(client, &own_namespace, &changed, |_| ());
        let others = settings.source_namespaces.iter().filter(|name| **name != own_namespace);
        let pods: Vec<_> = [&own_namespace]
            .into_iter()
            .chain(others)
            .map(|name| start_reflector(client, name, &changed, trim))
            .collect();
        let (sender, receiver) = watch::channel(None);
        tokio::spawn(async move {
            let lists = pods.iter().map(reflector::Store::wait_until_ready);
            let _ = tokio::join!(previews.wait_until_ready(), fleets.wait_until_ready(), join_all(lists));
            loop {
                let mut table = Self::default();
                for preview in readable(&previews) {
                    table.by_host.insert(preview.fleet_name(), preview.clone());
                    table.previews.insert(preview.name().to_owned(), preview);
                }
                table.fleets = readable(&fleets).map(|fleet| (fleet.name().to_owned(), fleet)).collect();
                pods.iter().flat_map(reflector::Store::state).for_each(|pod| table.add_pod(&own_namespace, &pod));
                sender.send_replace(Some(Arc::new(table)));
                changed.notified().await;
            }
        });
        receiver
    }

    fn add_pod(&mut self, own_namespace: &str, pod: &Arc<Pod>) {
        // A Pod on the host's network shares its address with whatever else runs there.
        let is_on_host_network = pod.spec.as_ref().is_some_and(|spec| spec.host_network == Some(true));
        let Some(status) = &pod.status else { return };
        if is_on_host_network || matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return;
        }
        let is_ready = status
            .conditions
            .iter()
            .flatten()
            .any(|condition| condition.type_ == "Ready" && condition.status == "True");
        let is_member = is_ready
            && pod.metadata.deletion_timestamp.is_none()
            && pod.metadata.namespace.as_deref() == Some(own_namespace);
        if is_member && let Some(uid) = pod.labels().get(FLEET_UID) {
            self.members
                .entry(uid.clone())
                .or_default()
                .extend(status.pod_ip.as_ref().and_then(|ip| ip.parse::<IpAddr>().ok()));
        }
        let addresses = status.pod_ips.iter().flatten();
        for address in addresses.filter_map(|entry| entry.ip.parse().ok()) {
            self.callers.entry(address).or_default().push(pod.clone());
        }
    }

    pub fn preview_for_host(&self, host: &str) -> Option<&Arc<CelldPreview>> {
        self.by_host.get(host.split('.').next()?)
    }

    pub fn fleet_of(&self, preview: &CelldPreview) -> Option<&Arc<CelldFleet>> {
        self.fleets.get(&preview.fleet_name()).filter(|fleet| fleet.preview() == Some((preview.name(), preview.uid())))
    }

    pub fn parent_named(&self, name: &str) -> Option<&Arc<CelldFleet>> {
        self.fleets.get(name).filter(|fleet| fleet.spec.previews.is_some())
    }

    /// Returns the parent fleet that a host name selects, or else the namespace's only parent.
    pub fn parent_for_host(&self, host: &str) -> Option<&Arc<CelldFleet>> {
        let parents = || self.fleets.values().filter(|fleet| fleet.spec.previews.is_some());
        let (first, rest) = host.split_once('.').unwrap_or((host, ""));
        let has_domain =
            |fleet: &&Arc<CelldFleet>| fleet.spec.previews.iter().any(|pool| pool.routing.base_domain == rest);
        if let Some(parent) = self.parent_named(first) {
            return Some(parent);
        }
        if let Some(parent) = parents().filter(has_domain).min_by_key(|fleet| fleet.name()) {
            return Some(parent);
        }
        if parents().count() == 1 { parents().next() } else { None }
    }

    pub fn members(&self, fleet: &CelldFleet) -> &[IpAddr] {
        self.members.get(fleet.uid()).map_or(&[], Vec::as_slice)
    }

    /// Returns whether the fleet's own NetworkPolicies would admit this caller, or `None` if neither a Pod nor a
    /// network of the routing source has the caller's address.
    pub fn admits(&self, fleet: &CelldFleet, caller: IpAddr) -> Option<bool> {
        let mut networks = fleet.spec.routing.iter().flat_map(|routing| &routing.source.cidrs);
        if networks.any(|network| Cidr::parse(network).is_some_and(|network| network.contains(caller))) {
            return Some(true);
        }
        let is_admitted = |pod: &Arc<Pod>| {
            let has = |key: &str, value: &str| pod.labels().get(key).is_some_and(|own| own == value);
            let is_in = |namespace: &str| pod.metadata.namespace.as_deref() == Some(namespace);
            let mut sources = fleet.spec.routing.iter().map(|routing| &routing.source);
            is_in(fleet.namespace()) && has(CLIENT_OF, fleet.name())
                || sources.any(|source| {
                    is_in(&source.namespace) && source.pod_labels.iter().all(|(key, value)| has(key, value))
                })
        };
        // While an address moves from one Pod to the next, both Pods may be listed.
        self.callers.get(&caller).map(|pods| pods.iter().all(is_admitted))
    }
}

fn trim(pod: &mut Pod) {
    pod.metadata.managed_fields = None;
    pod.metadata.annotations = None;
    if let Some(spec) = &mut pod.spec {
        *spec = k8s_openapi::api::core::v1::PodSpec { host_network: spec.host_network, ..Default::default() };
    }
}

fn readable<K>(store: &reflector::Store<DeserializeGuard<K>>) -> impl Iterator<Item = Arc<K>>
where
    K: Resource<DynamicType = ()> + Clone,
{
    store.state().into_iter().filter_map(|stored| stored.0.as_ref().ok().cloned().map(Arc::new))
}

fn start_reflector<K>(client: &Client, namespace: &str, changed: &Arc<Notify>, trim: fn(&mut K)) -> reflector::Store<K>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + Sync
        + 'static,
{
    let (store, writer) = reflector::store();
    let api = Api::<K>::namespaced(client.clone(), namespace);
    let changed = changed.clone();
    let url = api.resource_url().to_owned();
    let events = watcher(api, watcher::Config::default().timeout(WATCH_SECONDS)).default_backoff().modify(trim);
    let on_event = move |event: Result<_, _>| {
        if let Err(error) = event {
            tracing::warn!(
                "the watch of {url} failed, and is retried; check the router's Role there: {}",
                celld_text::with_root_cause(&error)
            );
        }
        changed.notify_one();
        std::future::ready(())
    };
    tokio::spawn(reflector(writer, events).for_each(on_event).boxed());
    store
}
