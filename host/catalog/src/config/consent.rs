//! What an administrator lets the fleets of some namespaces do, beyond what any fleet may.

use celld_text::matches_pattern;
use schemars::JsonSchema;
use serde::Deserialize;

/// An administrator's consent to what a fleet's owner cannot decide alone. It names namespaces, and never labels, because
/// owners choose their own labels. A * in a name stands for any run of characters.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Consent {
    /// The namespaces whose fleets may reach a node's metadata address, as workload identity on GKE needs. Workers can
    /// then ask that address for credentials too.
    pub metadata_egress: Vec<String>,
    /// The namespaces whose fleets may have egress to a network wider than /8, or for IPv6 wider than /16.
    pub every_network_egress: Vec<String>,
    /// The buckets that fleets or preview pools of several namespaces may share, each under its own prefix.
    pub shared_buckets: Vec<SharedBucket>,
}

/// A bucket that several namespaces may share.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping")]
pub struct SharedBucket {
    /// The name of the bucket, in whichever store.
    pub bucket: String,
    /// The namespaces that may share the bucket with each other.
    pub namespaces: Vec<String>,
}

impl Consent {
    /// Returns the egress that the fleets of a namespace may have.
    pub fn egress(&self, namespace: &str) -> celld_guard::AllowedEgress {
        celld_guard::AllowedEgress {
            metadata: has(&self.metadata_egress, namespace),
            every_network: has(&self.every_network_egress, namespace),
        }
    }

    /// Returns true if these two namespaces may each have a prefix in the bucket.
    pub fn allows_sharing(&self, bucket: &str, first: &str, second: &str) -> bool {
        let covers = |shared: &SharedBucket| {
            shared.bucket == bucket && has(&shared.namespaces, first) && has(&shared.namespaces, second)
        };
        first == second || self.shared_buckets.iter().any(covers)
    }

    /// Returns each list of namespaces, with its path in the configuration.
    pub(super) fn namespace_lists(&self) -> Vec<(String, &[String])> {
        let mut lists = vec![
            ("consent.metadataEgress".to_owned(), self.metadata_egress.as_slice()),
            ("consent.everyNetworkEgress".to_owned(), &self.every_network_egress),
        ];
        for (index, shared) in self.shared_buckets.iter().enumerate() {
            lists.push((format!("consent.sharedBuckets[{index}].namespaces"), &shared.namespaces));
        }
        lists
    }
}

fn has(patterns: &[String], namespace: &str) -> bool {
    patterns.iter().any(|pattern| matches_pattern(pattern, namespace))
}
