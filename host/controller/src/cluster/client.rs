//! The client for the requests of reconciles. It refuses to write unless this process holds the Lease.

use celld_api::{CelldFleet, fleet::Kind};
use kube::{Api, Client, Resource, api::DynamicObject, core::NamespaceResourceScope};

use super::{error::Error, lease::Leadership, objects};

pub struct Cluster {
    pub client: Client,
    pub leadership: Leadership,
}

impl Cluster {
    pub fn new(client: Client, namespace: &str) -> Self {
        let leadership = Leadership::new(client.clone(), namespace);
        Self { client, leadership }
    }

    /// Called right before each write.
    pub fn as_leader(&self) -> Result<(), Error> {
        if self.leadership.leads() { Ok(()) } else { Err(Error::NotLeader) }
    }

    pub fn namespaced_api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(
        &self,
        fleet: &CelldFleet,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), fleet.namespace())
    }

    pub fn untyped(&self, fleet: &CelldFleet, kind: Kind) -> Api<DynamicObject> {
        objects::api(&self.client, Some(fleet.namespace()), kind)
    }
}
