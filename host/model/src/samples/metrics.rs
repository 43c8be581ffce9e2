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

/// Why a member's CPU and memory usage are unknown. In each message, "it" is Metrics Server.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UsageError {
    /// The fleet has no capacity policy that needs the usage.
    #[error("it was not asked")]
    NotRequested,
    /// The cluster has no Metrics Server.
    #[error("the cluster serves no metrics.k8s.io; install Metrics Server")]
    NotInstalled,
    /// The operator's Role lacks the permission.
    #[error("the operator may not list metrics; upgrade the chart, which grants that")]
    Forbidden,
    /// The request was answered with this HTTP status.
    #[error("it answered with status {0}")]
    Status(u16),
    /// The request could not be sent.
    #[error("it cannot be reached")]
    Unreachable,
    /// The request timed out.
    #[error("it did not answer in time")]
    TimedOut,
    /// The connection ended in the middle of the answer.
    #[error("its answer broke off")]
    Interrupted,
    /// The answer is too large, or is not a JSON list.
    #[error("its answer is not a list of metrics within 1 MiB")]
    Unreadable,
    /// The answer is a list of another kind.
    #[error("the answer is not a PodMetricsList")]
    WrongKind,
    /// The list has no item for the Pod.
    #[error("it has no sample of this Pod")]
    NoSample,
    /// The Pod's item lacks a value, or has an impossible one.
    #[error("its sample of this Pod is not valid")]
    InvalidSample,
}

impl PodMetricsList {
    /// Returns the usage of one Pod's celld container, or why it is unknown. Sidecars do not count.
    pub fn usage(&self, namespace: &str, pod: &str, received_at: Timestamp) -> Result<Usage, UsageError> {
        if (self.api_version.as_str(), self.kind.as_str()) != ("metrics.k8s.io/v1beta1", "PodMetricsList") {
            return Err(UsageError::WrongKind);
        }
        let is_own = |item: &&Value| item["metadata"]["name"] == pod && item["metadata"]["namespace"] == namespace;
        let item = self.items.iter().flatten().find(is_own).ok_or(UsageError::NoSample)?;
        read(item, received_at).ok_or(UsageError::InvalidSample)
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
