//! Defines the client for the requests of reconciles. The client refuses to write unless this process holds the Lease.

use celld_api::{CelldFleet, fleet::Kind};
use kube::{Api, Client, Resource, api::DynamicObject, core::NamespaceResourceScope};

use super::{error::Error, lease::Leadership, objects};

/// Sends the requests of reconciles to the API server.
pub struct Cluster {
    /// This client does not check the Lease, so check the leadership before each write with it.
    pub client: Client,
    /// Tracks whether this process holds the Lease.
    pub leadership: Leadership,
}

impl Cluster {
    /// Creates a client whose Lease is in `namespace`. This does not take the Lease. `lease_client` should have its own
    /// connections, so that no renewal waits behind the requests of reconciles.
    pub fn new(client: Client, lease_client: Client, namespace: &str) -> Self {
        Self { client, leadership: Leadership::new(lease_client, namespace) }
    }

    /// Fails unless this process holds the Lease. Call this right before each write.
    pub fn ensure_leader(&self) -> Result<(), Error> {
        if self.leadership.leads() { Ok(()) } else { Err(Error::NotLeader) }
    }

    /// Returns a typed API for the fleet's namespace.
    pub fn namespaced_api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(
        &self,
        fleet: &CelldFleet,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), fleet.namespace())
    }

    /// Returns an untyped API for one kind in the fleet's namespace.
    pub fn untyped_api(&self, fleet: &CelldFleet, kind: Kind) -> Api<DynamicObject> {
        objects::api(&self.client, Some(fleet.namespace()), kind)
    }
}
