//! The trimmed copies of one kind of object, kept current by a watch.
//!
//! kube's `reflector::Store` keeps whole objects, and cannot say that a watch is refused. This store keeps only the fields
//! that decisions read, finds them by their fleet, and reports the health of its watch.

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

/// Under the idle timeout of common load balancers, which drop a connection without a word.
pub const WATCH_SECONDS: u32 = 200;
/// A page is held whole and untrimmed, at some 100 KiB for a workload.
const PAGE: u32 = 100;
const FIRST_RETRY: Duration = Duration::from_millis(500);
/// Also how long a new grant can go unnoticed.
const LAST_RETRY: Duration = Duration::from_secs(10);
/// An API server that has just started refuses everything until it has read its Roles.
const GRACE_PERIOD: Duration = Duration::from_secs(15);
const TRIAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Listing,
    Current,
    /// The API server's words.
    Denied(String),
    /// The API server has no such resource.
    Absent,
    /// The first list has failed in another way.
    Failing(String),
}

/// What a watch tells its owner.
pub enum Change<'a, T> {
    /// This copy came or went.
    Row { group: &'a str, row: &'a T },
    /// The table's health changed.
    Health,
}

/// Rows are found by a group, such as the owning fleet, and a name.
pub struct Store<T> {
    rows: RwLock<Rows<T>>,
    pub health: watch::Sender<Health>,
}

struct Rows<T> {
    groups: HashMap<String, BTreeMap<String, Arc<T>>>,
    /// The group of each namespace and name.
    places: HashMap<(Option<String>, String), String>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { groups: HashMap::new(), places: HashMap::new() }
    }
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { rows: RwLock::default(), health: watch::Sender::new(Health::Listing) }
    }
}

impl<T> Store<T> {
    pub fn get(&self, group: &str, name: &str) -> Option<Arc<T>> {
        self.rows.read().groups.get(group)?.get(name).cloned()
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.rows.read().groups.values().flat_map(BTreeMap::values).cloned().collect()
    }

    pub fn select(&self, group: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Arc<T>> {
        let rows = self.rows.read();
        rows.groups
            .get(group)
            .into_iter()
            .flatten()
            .filter(|(name, _)| is_wanted(name))
            .map(|(_, row)| row.clone())
            .collect()
    }

    /// Watches for good. `trim` gives an object's group and row, or none to leave it out.
    pub async fn watch<K>(
        &self,
        api: Api<K>,
        selection: watcher::Config,
        trim: impl Fn(K) -> Option<(String, T)>,
        notify: impl Fn(Change<'_, T>),
    ) where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let config = selection.timeout(WATCH_SECONDS).page_size(PAGE);
        let mut backoff = Backoff::new(FIRST_RETRY, LAST_RETRY);
        let mut refused_at = None;
        loop {
            let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
            let mut listed = Rows::default();
            let mut is_on_trial = false;
            loop {
                // A list can be allowed where the watch is not, and an accepted watch says nothing. So access counts
                // as restored once the watch after a list has stood for a moment.
                let next = tokio::time::timeout(if is_on_trial { TRIAL } else { Duration::MAX }, events.next()).await;
                if std::mem::take(&mut is_on_trial) && !matches!(next, Ok(Some(Err(_)))) {
                    self.set_health(&Health::Current, &notify);
                }
                let Ok(next) = next else { continue };
                let Some(event) = next else { break };
                let error = match event {
                    Ok(event) => {
                        // A list that succeeds before a watch that is refused is no recovery.
                        if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                            backoff.reset();
                        }
                        let is_listed = matches!(event, Event::InitDone);
                        self.apply(event, &mut listed, &trim, &notify);
                        is_on_trial = is_listed && matches!(*self.health.borrow(), Health::Denied(_));
                        if is_listed && !is_on_trial {
                            self.set_health(&Health::Current, &notify);
                        }
                        continue;
                    }
                    Err(error) => error,
                };
                if !self.in_grace_period(&error, &mut refused_at) {
                    self.note_failure(api.resource_url(), &error, &notify);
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
        listed: &mut Rows<T>,
        trim: &impl Fn(K) -> Option<(String, T)>,
        notify: &impl Fn(Change<'_, T>),
    ) {
        let key = |object: &K| (object.namespace(), object.name_any());
        let changed = match event {
            Event::Init => return *listed = Rows::default(),
            Event::InitApply(object) => return drop(listed.put(key(&object), trim(object))),
            Event::Apply(object) => {
                let (key, row) = (key(&object), trim(object));
                self.rows.write().put(key, row)
            }
            Event::Delete(object) => self.rows.write().put(key(&object), None),
            Event::InitDone => {
                let mut changed = listed.all();
                changed.extend(std::mem::replace(&mut *self.rows.write(), std::mem::take(listed)).all());
                changed
            }
        };
        for (group, row) in &changed {
            notify(Change::Row { group, row });
        }
    }

    /// Whether this is a refusal of a watch that has worked, and too recent to be believed.
    fn in_grace_period(&self, error: &watcher::Error, refused_at: &mut Option<Instant>) -> bool {
        // Refusals that last are a retry apart, so an older one was another matter.
        refused_at.take_if(|at| at.elapsed() > 4 * GRACE_PERIOD);
        status_of(error).is_some_and(Status::is_forbidden)
            && *self.health.borrow() == Health::Current
            && refused_at.get_or_insert_with(Instant::now).elapsed() < GRACE_PERIOD
    }

    fn note_failure(&self, url: &str, error: &watcher::Error, notify: &impl Fn(Change<'_, T>)) {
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
                tracing::warn!("the watch of {url} failed, and is retried: {error}");
                let is_unlisted = matches!(*self.health.borrow(), Health::Listing | Health::Absent);
                if is_unlisted {
                    self.set_health(&Health::Failing(error.to_string()), notify);
                }
            }
        }
    }

    /// Notes that the resource is not served, and so has no objects. True if that is news.
    pub fn clear(&self, notify: &impl Fn(Change<'_, T>)) -> bool {
        let gone = std::mem::take(&mut *self.rows.write()).all();
        for (group, row) in &gone {
            notify(Change::Row { group, row });
        }
        self.set_health(&Health::Absent, notify)
    }

    /// Waits until the first list has succeeded or failed.
    pub async fn answered(&self) {
        // This fails only when the sender is dropped, and `self` holds it.
        let _ = self.health.subscribe().wait_for(|health| *health != Health::Listing).await;
    }

    /// Waits for the first list.
    pub async fn listed(&self) {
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

impl<T> Rows<T> {
    /// Replaces or removes a row. Gives the row that went and the one that came.
    fn put(&mut self, key: (Option<String>, String), row: Option<(String, T)>) -> Vec<(String, Arc<T>)> {
        let mut changed = Vec::new();
        if let Some(group) = self.places.remove(&key)
            && let Some(rows) = self.groups.get_mut(&group)
        {
            changed.extend(rows.remove(&key.1).map(|old| (group.clone(), old)));
            if rows.is_empty() {
                self.groups.remove(&group);
            }
        }
        if let Some((group, row)) = row {
            let row = Arc::new(row);
            self.groups.entry(group.clone()).or_default().insert(key.1.clone(), row.clone());
            self.places.insert(key, group.clone());
            changed.push((group, row));
        }
        changed
    }

    fn all(&self) -> Vec<(String, Arc<T>)> {
        self.groups.iter().flat_map(|(group, rows)| rows.values().map(|row| (group.clone(), row.clone()))).collect()
    }
}
