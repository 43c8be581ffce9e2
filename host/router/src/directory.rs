//! Who is where: the previews, their parents, their Ready members, and the Pods that may call.

use std::{collections::HashMap, fmt::Debug, net::IpAddr, sync::Arc};

use celld_api::{
    CelldFleet, CelldPreview,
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

/// Under the idle timeout of common load balancers.
const WATCH_SECONDS: u32 = 200;

/// One moment's view. It is made anew after each change.
#[derive(Default)]
pub struct Directory {
    pub previews: HashMap<String, Arc<CelldPreview>>,
    /// By the name of their fleets, which starts their host names and which no one can choose.
    by_host: HashMap<String, Arc<CelldPreview>>,
    fleets: HashMap<String, Arc<CelldFleet>>,
    /// The addresses of Ready members, by their fleet's UID.
    members: HashMap<String, Vec<IpAddr>>,
    callers: HashMap<IpAddr, Vec<Arc<Pod>>>,
}

impl Directory {
    /// Holds none until every first list is in.
    pub fn follow(client: &Client, settings: &Settings) -> watch::Receiver<Option<Arc<Self>>> {
        let (changed, own_namespace) = (Arc::new(Notify::new()), settings.namespace.clone());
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
                let mut directory = Self::default();
                for preview in readable(&previews) {
                    directory.by_host.insert(preview.fleet_name(), preview.clone());
                    directory.previews.insert(preview.name().to_owned(), preview);
                }
                directory.fleets = readable(&fleets).map(|fleet| (fleet.name().to_owned(), fleet)).collect();
                pods.iter().flat_map(reflector::Store::state).for_each(|pod| directory.add(&own_namespace, &pod));
                sender.send_replace(Some(Arc::new(directory)));
                changed.notified().await;
            }
        });
        receiver
    }

    fn add(&mut self, own_namespace: &str, pod: &Arc<Pod>) {
        // A Pod on the host's network shares its address with whatever else runs there.
        let is_on_host_network = pod.spec.as_ref().is_some_and(|spec| spec.host_network == Some(true));
        let Some(status) = &pod.status else { return };
        if is_on_host_network || matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return;
        }
        let is_ready = status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True");
        let is_member = is_ready
            && pod.metadata.deletion_timestamp.is_none()
            && pod.metadata.namespace.as_deref() == Some(own_namespace);
        if let Some(uid) = pod.labels().get(FLEET_UID).filter(|_| is_member) {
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

    pub fn at_host(&self, host: &str) -> Option<&Arc<CelldPreview>> {
        self.by_host.get(host.split('.').next()?)
    }

    pub fn fleet_of(&self, preview: &CelldPreview) -> Option<&Arc<CelldFleet>> {
        self.fleets.get(&preview.fleet_name()).filter(|fleet| fleet.preview() == Some((preview.name(), preview.uid())))
    }

    pub fn parent_named(&self, name: &str) -> Option<&Arc<CelldFleet>> {
        self.fleets.get(name).filter(|fleet| fleet.spec.previews.is_some())
    }

    /// The parent that a host points at, or else the namespace's only one.
    pub fn parent_at(&self, host: &str) -> Option<&Arc<CelldFleet>> {
        let parents = || self.fleets.values().filter(|fleet| fleet.spec.previews.is_some());
        let (first, rest) = host.split_once('.').unwrap_or((host, ""));
        let has_domain =
            |fleet: &&Arc<CelldFleet>| fleet.spec.previews.iter().any(|pool| pool.routing.base_domain == rest);
        let named = self.parent_named(first).or_else(|| parents().filter(has_domain).min_by_key(|it| it.name()));
        named.or_else(|| parents().next().filter(|_| parents().count() == 1))
    }

    pub fn members(&self, fleet: &CelldFleet) -> &[IpAddr] {
        self.members.get(fleet.uid()).map_or(&[], Vec::as_slice)
    }

    /// Whether the fleet's own NetworkPolicies would let this caller in; none if no Pod has its address.
    pub fn admits(&self, fleet: &CelldFleet, caller: IpAddr) -> Option<bool> {
        let is_admitted = |pod: &Arc<Pod>| {
            let has = |key: &str, value: &str| pod.labels().get(key).is_some_and(|own| own == value);
            let is_in = |namespace: &str| pod.metadata.namespace.as_deref() == Some(namespace);
            let mut sources = fleet.spec.routing.iter().map(|routing| &routing.source);
            is_in(fleet.namespace()) && has(CLIENT_OF, fleet.name())
                || sources.any(|source| {
                    is_in(&source.namespace) && source.pod_labels.iter().all(|(key, value)| has(key, value))
                })
        };
        // While an address passes from one Pod to the next, both may be listed.
        self.callers.get(&caller).map(|pods| pods.iter().all(is_admitted))
    }
}

fn trim(pod: &mut Pod) {
    (pod.metadata.managed_fields, pod.metadata.annotations) = (None, None);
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
    let ((store, writer), api, changed) =
        (reflector::store(), Api::<K>::namespaced(client.clone(), namespace), changed.clone());
    let url = api.resource_url().to_owned();
    let events = watcher(api, watcher::Config::default().timeout(WATCH_SECONDS)).default_backoff().modify(trim);
    let note = move |event: Result<_, _>| {
        if let Err(error) = event {
            tracing::warn!("the watch of {url} failed, and is retried; check the router's Role there: {error}");
        }
        changed.notify_one();
        std::future::ready(())
    };
    tokio::spawn(reflector(writer, events).for_each(note).boxed());
    store
}
