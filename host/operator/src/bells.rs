//! Wakes the workers that a change concerns.

use std::{collections::HashMap, sync::Arc};

use celld_api::{CelldFleet, CelldPreview};
use parking_lot::RwLock;
use tokio::sync::Notify;

/// One bell for each object that has a worker, by its UID. Rings during a pass add up to one more pass.
pub struct Bells<I = Interest>(RwLock<HashMap<String, (I, Arc<Notify>)>>);

/// What a fleet depends on. None of it can change during the fleet's life.
pub struct Interest {
    pub namespace: String,
    pub name: String,
    pub service_account: String,
    pub storage_class: Option<String>,
    pub bucket: String,
    pub prefix: Option<String>,
}

/// The same for a preview.
pub struct PreviewInterest {
    pub namespace: String,
    pub parent: String,
    pub child: String,
}

impl From<&CelldFleet> for Interest {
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

impl From<&CelldPreview> for PreviewInterest {
    fn from(preview: &CelldPreview) -> Self {
        Self {
            namespace: preview.namespace().to_owned(),
            parent: preview.spec.fleet_ref.name.clone(),
            child: preview.fleet_name(),
        }
    }
}

impl PreviewInterest {
    pub fn names(&self, namespace: &str, fleet: &str) -> bool {
        self.namespace == namespace && (self.child == fleet || self.parent == fleet)
    }
}

impl<I> Default for Bells<I> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<I> Bells<I> {
    /// Gives an object a bell, unless it has one.
    pub fn hang(&self, uid: &str, object: impl Into<I>) -> Option<Arc<Notify>> {
        let mut bells = self.0.write();
        if bells.contains_key(uid) {
            return None;
        }
        let bell = Arc::new(Notify::new());
        bells.insert(uid.to_owned(), (object.into(), bell.clone()));
        Some(bell)
    }

    pub fn take_down(&self, uid: &str) {
        self.0.write().remove(uid);
    }

    pub fn ring(&self, uid: &str) {
        if let Some((_, bell)) = self.0.read().get(uid) {
            bell.notify_one();
        }
    }

    pub fn ring_where(&self, is_concerned: impl Fn(&I) -> bool) {
        self.0.read().values().filter(|(interest, _)| is_concerned(interest)).for_each(|(_, bell)| bell.notify_one());
    }
}
