//! Stores trimmed copies of the objects of one kind, and keeps them current with a watch.
//!
//! kube's `reflector::Store` keeps whole objects, and cannot say that a watch is refused. This store keeps only the
//! fields that decisions read, finds them by their fleet, and reports the health of its watch.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::{
    Api, Error, Resource, ResourceExt,
    api::{ListParams, WatchEvent},
    core::Status,
};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::list_watch::{ListWatch, WATCH_SECONDS};
use crate::backoff::Backoff;

/// If the API server has not ended a watch by this time, the connection has been lost silently.
const WATCH_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(500);
/// The longest delay between retries is also how long a new grant can go unnoticed.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);
/// An API server that has just started refuses everything until it has read its Roles.
const GRACE_PERIOD: Duration = Duration::from_secs(15);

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
    /// The items, by their group and name.
    sorted: BTreeMap<(String, String), Arc<T>>,
    /// Maps the namespace and name of each object to its group.
    group_of: HashMap<(Option<String>, String), String>,
}

impl<T> Default for Items<T> {
    fn default() -> Self {
        Self { sorted: BTreeMap::new(), group_of: HashMap::new() }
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
        self.items.read().sorted.get(&(group.to_owned(), name.to_owned())).cloned()
    }

    /// Returns the items of every group.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.items.read().sorted.values().cloned().collect()
    }

    /// Returns the items of a group whose names `is_wanted` accepts.
    pub fn select(&self, group: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Arc<T>> {
        let items = self.items.read();
        items
            .sorted
            .range((group.to_owned(), String::new())..)
            .take_while(|((item_group, _), _)| item_group == group)
            .filter(|((_, name), _)| is_wanted(name))
            .map(|(_, item)| item.clone())
            .collect()
    }

    /// Watches the objects that match the selectors, and never returns. `trim` returns an object's group and item, or
    /// `None` to skip the object.
    pub async fn watch<K>(
        &self,
        api: Api<K>,
        selectors: ListParams,
        trim: impl Fn(K) -> Option<(String, T)>,
        notify: impl Fn(Change<'_, T>),
    ) where
        K: Resource + Clone + DeserializeOwned + Debug,
    {
        let source = ListWatch { api, selectors };
        let mut backoff = Backoff::new(FIRST_RETRY_DELAY, MAX_RETRY_DELAY);
        let mut refused_at = None;
        // The store has every change up to this resource version. While it is `None`, the objects must be listed.
        let mut version = None;
        loop {
            let started_at = Instant::now();
            let result = match &mut version {
                // The futures of requests are boxed because they are large, and a store is mostly waiting for events.
                None => Box::pin(self.list(&source, &trim, &notify)).await.map(|listed| version = Some(listed)),
                Some(version) => {
                    let events = self.apply_events(&source, version, &trim, &notify);
                    let result = timeout(WATCH_TIMEOUT, events).await.unwrap_or_else(|_| {
                        tracing::warn!("the watch of {} has gone silent, and is retried", source.api.resource_url());
                        Ok(())
                    });
                    // The backoff is reset only after a watch has stayed open for a while, because a list can succeed
                    // while the watch fails.
                    if started_at.elapsed() > MAX_RETRY_DELAY {
                        backoff.reset();
                    } else if result.is_ok() {
                        sleep(FIRST_RETRY_DELAY).await;
                    }
                    result
                }
            };
            let Err(error) = result else { continue };
            if !self.in_grace_period(&error, &mut refused_at) {
                self.report_failure(source.api.resource_url(), &error, &notify);
            }
            let has_expired = status_of(&error).is_some_and(|status| status.code == 410);
            if has_expired || matches!(*self.health.borrow(), Health::Denied(_) | Health::Absent) {
                version = None;
            }
            sleep(backoff.next_delay()).await;
        }
    }

    /// Replaces all items with those of a new list, and returns the list's resource version.
    async fn list<K: Resource + Clone + DeserializeOwned + Debug>(
        &self,
        source: &ListWatch<K>,
        trim: &impl Fn(K) -> Option<(String, T)>,
        notify: &impl Fn(Change<'_, T>),
    ) -> Result<String, Error> {
        let mut listed = Items::default();
        let version = source.list(|object| drop(listed.put(key(&object), trim(object)))).await?;
        let mut changed = listed.all();
        changed.extend(std::mem::replace(&mut *self.items.write(), listed).all());
        notify_each(&changed, notify);
        // RBAC can allow the list and refuse the watch, so a refusal ends only when a watch has been accepted.
        let was_denied = matches!(*self.health.borrow(), Health::Denied(_));
        if !was_denied {
            self.set_health(&Health::Current, notify);
        }
        Ok(version)
    }

    /// Applies the changes after `version`, and advances `version`, until the API server ends the watch.
    async fn apply_events<K: Resource + Clone + DeserializeOwned + Debug>(
        &self,
        source: &ListWatch<K>,
        version: &mut String,
        trim: &impl Fn(K) -> Option<(String, T)>,
        notify: &impl Fn(Change<'_, T>),
    ) -> Result<(), Error> {
        let mut events = Box::pin(source.watch(version)).await?;
        self.set_health(&Health::Current, notify);
        loop {
            let (object, is_deleted) = match events.next().await? {
                None => return Ok(()),
                Some(WatchEvent::Error(status)) => return Err(Error::Api(status)),
                Some(WatchEvent::Bookmark(bookmark)) => {
                    *version = bookmark.metadata.resource_version;
                    continue;
                }
                Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => (object, false),
                Some(WatchEvent::Deleted(object)) => (object, true),
            };
            if let Some(newer) = object.resource_version() {
                *version = newer;
            }
            let key = key(&object);
            let item = if is_deleted { None } else { trim(object) };
            let changed = self.items.write().put(key, item);
            notify_each(&changed, notify);
        }
    }

    /// Returns true if the error refuses a watch that has worked, and the refusals began within the grace period.
    fn in_grace_period(&self, error: &Error, refused_at: &mut Option<Instant>) -> bool {
        // Lasting refusals come one retry apart, so a much older refusal had a different cause.
        refused_at.take_if(|at| at.elapsed() > 4 * GRACE_PERIOD);
        status_of(error).is_some_and(Status::is_forbidden)
            && *self.health.borrow() == Health::Current
            && refused_at.get_or_insert_with(Instant::now).elapsed() < GRACE_PERIOD
    }

    fn report_failure(&self, url: &str, error: &Error, notify: &impl Fn(Change<'_, T>)) {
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
        notify_each(&gone, notify);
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

fn key(object: &impl Resource) -> (Option<String>, String) {
    (object.namespace(), object.name_any())
}

fn notify_each<T>(changed: &[(String, Arc<T>)], notify: &impl Fn(Change<'_, T>)) {
    for (group, item) in changed {
        notify(Change::Item { group, item });
    }
}

fn status_of(error: &Error) -> Option<&Status> {
    match error {
        Error::Api(status) => Some(status),
        _ => None,
    }
}

impl<T> Items<T> {
    /// Adds, replaces or removes an item. Returns the old item and the new item, where they exist.
    fn put(&mut self, key: (Option<String>, String), item: Option<(String, T)>) -> Vec<(String, Arc<T>)> {
        let mut changed = Vec::new();
        if let Some(group) = self.group_of.remove(&key)
            && let Some(old) = self.sorted.remove(&(group.clone(), key.1.clone()))
        {
            changed.push((group, old));
        }
        if let Some((group, item)) = item {
            let item = Arc::new(item);
            self.sorted.insert((group.clone(), key.1.clone()), item.clone());
            self.group_of.insert(key, group.clone());
            changed.push((group, item));
        }
        changed
    }

    fn all(&self) -> Vec<(String, Arc<T>)> {
        self.sorted.iter().map(|((group, _), item)| (group.clone(), item.clone())).collect()
    }
}
