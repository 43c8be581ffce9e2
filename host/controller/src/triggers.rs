//! Notifies the workers that a change affects.

use std::{collections::HashMap, sync::Arc};

use celld_api::CelldFleet;
use parking_lot::RwLock;
use tokio::sync::Notify;

/// One trigger for each object that has a worker, by the object's UID. Any number of notifications during a reconcile
/// cause one more reconcile.
pub struct Triggers<I>(RwLock<HashMap<String, (I, Arc<Notify>)>>);

/// Identifies the objects that a fleet depends on. None of these fields can change during the fleet's life.
pub struct FleetKey {
    /// The fleet is in this namespace.
    pub namespace: String,
    /// The fleet has this name.
    pub name: String,
    /// The fleet's claims use this StorageClass, if the fleet names one.
    pub storage_class: Option<String>,
    /// The fleet stores its data in this bucket.
    pub bucket: String,
    /// The fleet uses only this prefix of the bucket, if it has one.
    pub prefix: Option<String>,
}

impl From<&CelldFleet> for FleetKey {
    fn from(fleet: &CelldFleet) -> Self {
        Self {
            namespace: fleet.namespace().to_owned(),
            name: fleet.name().to_owned(),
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
    /// Creates and returns a trigger for an object. Returns `None` if the object already has one.
    pub fn register(&self, uid: &str, object: impl Into<I>) -> Option<Arc<Notify>> {
        let mut triggers = self.0.write();
        if triggers.contains_key(uid) {
            return None;
        }
        let trigger = Arc::new(Notify::new());
        triggers.insert(uid.to_owned(), (object.into(), trigger.clone()));
        Some(trigger)
    }

    /// Removes the trigger of the object with this UID.
    pub fn unregister(&self, uid: &str) {
        self.0.write().remove(uid);
    }

    /// Triggers a reconcile of the object with this UID, if it has a worker.
    pub fn notify(&self, uid: &str) {
        if let Some((_, trigger)) = self.0.read().get(uid) {
            trigger.notify_one();
        }
    }

    /// Triggers a reconcile of each object whose key `is_affected` accepts.
    pub fn notify_where(&self, is_affected: impl Fn(&I) -> bool) {
        self.0.read().values().filter(|(key, _)| is_affected(key)).for_each(|(_, trigger)| trigger.notify_one());
    }
}
