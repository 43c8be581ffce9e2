//! Wakes the workers that a change concerns.

use std::{collections::HashMap, sync::Arc};

use celld_api::CelldFleet;
use parking_lot::RwLock;
use tokio::sync::Notify;

/// One bell for each object that has a worker, by its UID. Rings during a pass add up to one more pass.
pub struct Triggers<I>(RwLock<HashMap<String, (I, Arc<Notify>)>>);

/// What a fleet depends on. None of it can change during the fleet's life.
pub struct FleetKey {
    pub namespace: String,
    pub name: String,
    pub service_account: String,
    pub storage_class: Option<String>,
    pub bucket: String,
    pub prefix: Option<String>,
}

impl From<&CelldFleet> for FleetKey {
    fn from(fleet: &CelldFleet) -> Self {
        Self {
            namespace: fleet.namespace().to_owned(),
            name: fleet.name().to_owned(),
            service_account: fleet.spec.service_account_name.clone(),
            storage_class: fleet.spec.storage.storage_class_name.clone(),
            bucket: fleet.spec.storage.bucket.clone(),
            prefix: fleet.spec.storage.prefix.clone(),
        }
    }
}

impl<I> Default for Triggers<I> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<I> Triggers<I> {
    /// Gives an object a bell, unless it has one.
    pub fn register(&self, uid: &str, object: impl Into<I>) -> Option<Arc<Notify>> {
        let mut triggers = self.0.write();
        if triggers.contains_key(uid) {
            return None;
        }
        let trigger = Arc::new(Notify::new());
        triggers.insert(uid.to_owned(), (object.into(), trigger.clone()));
        Some(trigger)
    }

    pub fn unregister(&self, uid: &str) {
        self.0.write().remove(uid);
    }

    pub fn notify(&self, uid: &str) {
        if let Some((_, trigger)) = self.0.read().get(uid) {
            trigger.notify_one();
        }
    }

    pub fn notify_where(&self, is_concerned: impl Fn(&I) -> bool) {
        self.0.read().values().filter(|(key, _)| is_concerned(key)).for_each(|(_, trigger)| trigger.notify_one());
    }
}
