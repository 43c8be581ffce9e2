//! Stores trimmed copies of the objects of one kind, and keeps them current with a watch.
//!
//! kube's `reflector::Store` keeps whole objects, and cannot say that a watch is refused. This store keeps only the
//! fields that decisions read, finds them by their fleet, and reports the health of its watch.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Debug,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    core::Status,
    runtime::watcher::{self, Event},
};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::backoff::Backoff;

/// A watch is reopened after this many seconds. That is below the idle timeout of common load balancers, which drop a
/// connection silently.
pub const WATCH_SECONDS: u32 = 200;
/// A page of a list is held in memory untrimmed, at about 100 KiB for each workload.
const PAGE_SIZE: u32 = 100;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(500);
/// The longest delay between retries is also how long a new grant can go unnoticed.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);
/// An API server that has just started refuses everything until it has read its Roles.
const GRACE_PERIOD: Duration = Duration::from_secs(15);
/// After a refusal, a new watch must run this long without an error before access counts as restored.
const CONFIRMATION_TIME: Duration = Duration::from_secs(1);

/// Whether a store's watch works.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// The first list has not finished yet.
    Listing,
    /// The objects have been listed, and the watch keeps them current.
    Current,
    /// The API server refuses the list or the watch, with this message.
    Denied(String),
    /// The API server has no such resource.
    Absent,
    /// The first list has failed for another reason, with this message.
    Failing(String),
}

/// Describes a change that a store reports to its owner.
pub enum Change<'a, T> {
    /// An item was added or removed. An update is reported twice: with the old item, and then with the new one.
    Item {
        /// The item belongs to this group.
        group: &'a str,
        /// The item that was added or removed.
        item: &'a T,
    },
    /// The health of the store's watch changed.
    Health,
}

/// One trimmed item for each object. An item is found by its group, such as the owning fleet, and by its name.
pub struct Store<T> {
    items: RwLock<Items<T>>,
    /// Publishes the health of the store's watch.
    pub health: watch::Sender<Health>,
}

struct Items<T> {
    groups: HashMap<String, BTreeMap<String, Arc<T>>>,
    /// Maps the namespace and name of each object to its group.
    group_of: HashMap<(Option<String>, String), String>,
}

impl<T> Default for Items<T> {
    fn default() -> Self {
        Self { groups: HashMap::new(), group_of: HashMap::new() }
    }
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { items: RwLock::default(), health: watch::Sender::new(Health::Listing) }
    }
}

impl<T> Store<T> {
    /// Returns the item with this name in a group.
    pub fn get(&self, group: &str, name: &str) -> Option<Arc<T>> {
        self.items.read().groups.get(group)?.get(name).cloned()
    }

    /// Returns the items of every group.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.items.read().groups.values().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Returns the items of a group whose names `is_wanted` accepts.
    pub fn select(&self, group: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Arc<T>> {
        let items = self.items.read();
        items
            .groups
            .get(group)
            .into_iter()
            .flatten()
            .filter(|(name, _)| is_wanted(name))
            .map(|(_, item)| item.clone())
            .collect()
    }

    /// Watches the objects, and never returns. `trim` returns an object's group and item, or `None` to skip the object.
    pub async fn watch<K>(
        &self,
        api: Api<K>,
        selection: watcher::Config,
        trim: impl Fn(K) -> Option<(String, T)>,
        notify: impl Fn(Change<'_, T>),
    ) where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let config = selection.timeout(WATCH_SECONDS).page_size(PAGE_SIZE);
        let mut backoff = Backoff::new(FIRST_RETRY_DELAY, MAX_RETRY_DELAY);
        let mut refused_at = None;
        loop {
            let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
            let mut listed = Items::default();
            let mut is_confirming_access = false;
            loop {
                // RBAC can allow the list and refuse the watch, and an accepted watch sends no confirmation. So access
                // counts as restored only once the watch that follows a list has run for a moment.
                let time_limit = if is_confirming_access { CONFIRMATION_TIME } else { Duration::MAX };
                let next = tokio::time::timeout(time_limit, events.next()).await;
                if std::mem::take(&mut is_confirming_access) && !matches!(next, Ok(Some(Err(_)))) {
                    self.set_health(&Health::Current, &notify);
                }
                let Ok(next) = next else { continue };
                let Some(event) = next else { break };
                let error = match event {
                    Ok(event) => {
                        // Only a watch event resets the backoff, because a list can succeed while the watch is refused.
                        if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                            backoff.reset();
                        }
                        let is_listed = matches!(event, Event::InitDone);
                        self.apply(event, &mut listed, &trim, &notify);
                        is_confirming_access = is_listed && matches!(*self.health.borrow(), Health::Denied(_));
                        if is_listed && !is_confirming_access {
                            self.set_health(&Health::Current, &notify);
                        }
                        continue;
                    }
                    Err(error) => error,
                };
                if !self.in_grace_period(&error, &mut refused_at) {
                    self.report_failure(api.resource_url(), &error, &notify);
                }
                tokio::time::sleep(backoff.next_delay()).await;
                if matches!(*self.health.borrow(), Health::Denied(_) | Health::Absent) {
                    break;
                }
            }
        }
    }

    fn apply<K: Resource>(
        &self,
        event: Event<K>,
        listed: &mut Items<T>,
        trim: &impl Fn(K) -> Option<(String, T)>,
        notify: &impl Fn(Change<'_, T>),
    ) {
        let key = |object: &K| (object.namespace(), object.name_any());
        let changed = match event {
            Event::Init => {
                *listed = Items::default();
                return;
            }
            Event::InitApply(object) => {
                listed.put(key(&object), trim(object));
                return;
            }
            Event::Apply(object) => {
                let key = key(&object);
                let item = trim(object);
                self.items.write().put(key, item)
            }
            Event::Delete(object) => self.items.write().put(key(&object), None),
            Event::InitDone => {
                let mut changed = listed.all();
                changed.extend(std::mem::replace(&mut *self.items.write(), std::mem::take(listed)).all());
                changed
            }
        };
        for (group, item) in &changed {
            notify(Change::Item { group, item });
        }
    }

    /// Returns true if the error refuses a watch that has worked, and the refusals began within the grace period.
    fn in_grace_period(&self, error: &watcher::Error, refused_at: &mut Option<Instant>) -> bool {
        // Lasting refusals come one retry apart, so a much older refusal had a different cause.
        refused_at.take_if(|at| at.elapsed() > 4 * GRACE_PERIOD);
        status_of(error).is_some_and(Status::is_forbidden)
            && *self.health.borrow() == Health::Current
            && refused_at.get_or_insert_with(Instant::now).elapsed() < GRACE_PERIOD
    }

    fn report_failure(&self, url: &str, error: &watcher::Error, notify: &impl Fn(Change<'_, T>)) {
        match status_of(error) {
            Some(status) if status.is_forbidden() => {
                if self.set_health(&Health::Denied(status.message.clone()), notify) {
                    tracing::warn!(
                        "may not watch {url}; check the chart's Roles and its fleetNamespaces: {}",
                        status.message
                    );
                }
            }
            Some(status) if status.code == 404 => {
                if self.clear(notify) {
                    tracing::warn!("the API server has no {url}; the watch is retried");
                }
            }
            Some(status) if status.code == 410 => tracing::debug!("the watch of {url} expired; listing again"),
            _ => {
                let cause = celld_text::with_root_cause(error);
                tracing::warn!("the watch of {url} failed, and is retried: {cause}");
                let is_unlisted = matches!(*self.health.borrow(), Health::Listing | Health::Absent);
                if is_unlisted {
                    self.set_health(&Health::Failing(cause), notify);
                }
            }
        }
    }

    /// Removes all items, and marks the resource as not served. Returns true if it was not marked so before.
    pub fn clear(&self, notify: &impl Fn(Change<'_, T>)) -> bool {
        let gone = std::mem::take(&mut *self.items.write()).all();
        for (group, item) in &gone {
            notify(Change::Item { group, item });
        }
        self.set_health(&Health::Absent, notify)
    }

    /// Waits until the first list has succeeded or failed.
    pub async fn wait_for_first_response(&self) {
        // This fails only when the sender is dropped, and `self` holds it.
        let _ = self.health.subscribe().wait_for(|health| *health != Health::Listing).await;
    }

    /// Waits until a list has succeeded.
    pub async fn wait_until_listed(&self) {
        // This fails only when the sender is dropped, and `self` holds it.
        let _ = self.health.subscribe().wait_for(|health| *health == Health::Current).await;
    }

    fn set_health(&self, health: &Health, notify: &impl Fn(Change<'_, T>)) -> bool {
        let is_new = self.health.send_replace(health.clone()) != *health;
        if is_new {
            notify(Change::Health);
        }
        is_new
    }
}

fn status_of(error: &watcher::Error) -> Option<&Status> {
    use watcher::Error::{InitialListFailed, WatchError, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status),
        _ => None,
    }
}

impl<T> Items<T> {
    /// Adds, replaces or removes an item. Returns the old item and the new item, where they exist.
    fn put(&mut self, key: (Option<String>, String), item: Option<(String, T)>) -> Vec<(String, Arc<T>)> {
        let mut changed = Vec::new();
        if let Some(group) = self.group_of.remove(&key)
            && let Some(items) = self.groups.get_mut(&group)
        {
            changed.extend(items.remove(&key.1).map(|old| (group.clone(), old)));
            if items.is_empty() {
                self.groups.remove(&group);
            }
        }
        if let Some((group, item)) = item {
            let item = Arc::new(item);
            self.groups.entry(group.clone()).or_default().insert(key.1.clone(), item.clone());
            self.group_of.insert(key, group.clone());
            changed.push((group, item));
        }
        changed
    }

    fn all(&self) -> Vec<(String, Arc<T>)> {
        self.groups.iter().flat_map(|(group, items)| items.values().map(|item| (group.clone(), item.clone()))).collect()
    }
}
