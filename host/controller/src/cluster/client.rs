//! The client for the requests of reconciles. It refuses to write unless this process holds the Lease.

use celld_api::fleet::Kind;
use celld_model::{FleetState, Observed};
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
        state: &FleetState,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), state.observed.fleet.namespace())
    }

    pub fn untyped(&self, observed: &Observed, kind: Kind) -> Api<DynamicObject> {
        objects::api(&self.client, Some(observed.fleet.namespace()), kind)
    }
}
