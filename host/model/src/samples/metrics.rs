//! Metrics Server's answer for a fleet's Pods.

use celld_api::{Quantity, names::CONTAINER};
use celld_sandbox::capacity::Usage;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::state::MAX_MEMORY_BYTES;

const MAX_MILLICORES: u64 = 1_000_000_000;

/// A list of `PodMetrics`. Each item is parsed when it is asked for, so one bad item does not affect the others.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodMetricsList {
    api_version: String,
    kind: String,
    items: Option<Vec<Value>>,
}

impl PodMetricsList {
    /// Returns the usage of one Pod's celld container, or why it is unknown. Sidecars do not count.
    pub fn usage(&self, namespace: &str, pod: &str, received_at: Timestamp) -> Result<Usage, String> {
        if (self.api_version.as_str(), self.kind.as_str()) != ("metrics.k8s.io/v1beta1", "PodMetricsList") {
            return Err("the answer is not a PodMetricsList".to_owned());
        }
        let is_own = |item: &&Value| item["metadata"]["name"] == pod && item["metadata"]["namespace"] == namespace;
        let item = self.items.iter().flatten().find(is_own).ok_or("it has no sample of this Pod")?;
        read(item, received_at).ok_or_else(|| "its sample of this Pod is not valid".to_owned())
    }
}

fn read(item: &Value, received_at: Timestamp) -> Option<Usage> {
    let containers: Vec<_> =
        item["containers"].as_array()?.iter().filter(|container| container["name"] == CONTAINER).collect();
    let [container] = containers[..] else { return None };
    let amount = |name: &str| {
        container["usage"][name].as_str()?.parse::<Quantity>().ok().filter(|amount| *amount >= Quantity::default())
    };
    let window = item["window"].as_str()?.parse::<SignedDuration>().ok().filter(SignedDuration::is_positive)?;
    Some(Usage {
        cpu_millicores: u64::try_from(amount("cpu")?.millis()).ok().filter(|cpu| *cpu <= MAX_MILLICORES)?,
        memory_mib: u64::try_from(amount("memory")?.units())
            .ok()
            .filter(|bytes| *bytes <= MAX_MEMORY_BYTES)?
            .div_ceil(1 << 20),
        sampled_at: item["timestamp"].as_str()?.parse::<Timestamp>().ok()?.as_millisecond(),
        window_ms: window.as_millis().try_into().ok()?,
        received_at: received_at.as_millisecond(),
    })
}
