//! Wakes the workers of the fleets that a change concerns.

use std::{collections::HashMap, sync::Arc};

use celld_api::CelldFleet;
use parking_lot::RwLock;
use tokio::sync::Notify;

/// One bell for each fleet that has a worker, by the fleet's UID. Rings during a pass add up to one more pass.
#[derive(Default)]
pub struct Bells(RwLock<HashMap<String, (Interest, Arc<Notify>)>>);

/// What a fleet depends on. None of it can change during the fleet's life.
pub struct Interest {
    pub namespace: String,
    pub name: String,
    pub service_account: String,
    pub storage_class: Option<String>,
    pub bucket: String,
}

impl Bells {
    /// Gives a fleet a bell, unless it has one.
    pub fn hang(&self, fleet: &CelldFleet) -> Option<Arc<Notify>> {
        let mut bells = self.0.write();
        if bells.contains_key(fleet.uid()) {
            return None;
        }
        let interest = Interest {
            namespace: fleet.namespace().to_owned(),
            name: fleet.name().to_owned(),
            service_account: fleet.spec.service_account_name.clone(),
            storage_class: fleet.spec.storage.storage_class_name.clone(),
            bucket: fleet.spec.storage.bucket.clone(),
        };
        let bell = Arc::new(Notify::new());
        bells.insert(fleet.uid().to_owned(), (interest, bell.clone()));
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

    pub fn ring_where(&self, is_concerned: impl Fn(&Interest) -> bool) {
        self.0.read().values().filter(|(interest, _)| is_concerned(interest)).for_each(|(_, bell)| bell.notify_one());
    }
}
