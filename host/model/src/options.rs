//! The operator's flags, as far as decisions depend on them.

use std::time::Duration;

use celld_api::{CelldFleet, fleet::OperatorIdentity};

/// The operator's flags that affect what it does to a fleet.
#[derive(Clone, Debug)]
#[allow(clippy::struct_excessive_bools)]
pub struct Options {
    /// The namespace that the operator runs in.
    pub namespace: String,
    /// The operator's ServiceAccount.
    pub service_account: String,
    /// True if the administrator attests that the cluster enforces NetworkPolicy.
    pub network_policy_enforced: bool,
    /// True if fleets use the MinIO of a test cluster.
    pub local_test: bool,
    /// True if claims stay `ReadWriteOncePod` under `local_test`.
    pub local_rwop: bool,
    /// True if Automatic mode may remove members.
    pub automatic_scale_in: bool,
    /// How long a member must be down before its disk may be replaced.
    pub replacement_delay: Duration,
    /// The namespaces that have a preview router.
    pub router_namespaces: Vec<String>,
    /// How long the preview router lets a request wait for a wake.
    pub router_wake_timeout: Duration,
    /// True if a Pod's first address in this cluster is an IPv6 address.
    pub ipv6: bool,
    /// True if Pods in this cluster may have addresses that celld takes for public.
    pub public_pod_addresses: bool,
}

/// The defaults match those of the command-line flags.
impl Default for Options {
    fn default() -> Self {
        Self {
            namespace: "celld-system".to_owned(),
            service_account: "celld-operator".to_owned(),
            network_policy_enforced: false,
            local_test: false,
            local_rwop: false,
            automatic_scale_in: false,
            replacement_delay: Duration::from_mins(10),
            router_namespaces: Vec::new(),
            router_wake_timeout: Duration::from_mins(2),
            ipv6: false,
            public_pod_addresses: false,
        }
    }
}

impl Options {
    /// Returns the value of `status.operator` for the fleets that this release serves.
    pub fn identity(&self) -> OperatorIdentity {
        OperatorIdentity { namespace: self.namespace.clone(), service_account: self.service_account.clone() }
    }

    /// Returns the release that serves the fleet, if that is not this one. Operators in one namespace share a Lease, so
    /// they count as one release.
    pub fn other_release<'a>(&self, fleet: &'a CelldFleet) -> Option<&'a OperatorIdentity> {
        fleet.status.as_ref()?.operator.as_ref().filter(|operator| operator.namespace != self.namespace)
    }

    /// Returns true if a namespace has a preview router.
    pub fn has_router(&self, namespace: &str) -> bool {
        self.router_namespaces.iter().any(|name| name == namespace)
    }

    /// Returns true if the fleet's route should lead to the preview router.
    pub fn is_behind_router(&self, fleet: &CelldFleet) -> bool {
        fleet.preview().is_some() && self.has_router(fleet.namespace())
    }

    /// Returns the access mode of members' claims.
    pub fn claim_access_mode(&self) -> &'static str {
        if self.local_test && !self.local_rwop { "ReadWriteOnce" } else { "ReadWriteOncePod" }
    }
}
