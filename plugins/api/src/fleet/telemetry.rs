//! Where members send traces and logs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Egress;
use crate::crd::{patterns, rules};

/// An OTLP collector.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::telemetry()))]
pub struct Telemetry {
    /// The collector's base URL, without /v1/traces or /v1/logs.
    #[serde(rename = "collectorURL")]
    #[schemars(pattern(patterns::BASE_URL))]
    pub collector_url: String,
    /// Where the collector is, for the NetworkPolicy. A cidr must be a single address.
    pub egress: Egress,
    /// The OpenTelemetry trace sampler.
    pub sampler: Option<Sampler>,
    /// The share of traces to keep, from "0" to "1". Only the two ratio samplers take it.
    #[schemars(pattern(patterns::RATIO))]
    pub sampler_arg: Option<String>,
    /// The longest wait between two batches.
    #[schemars(range(min = 1))]
    pub flush_milliseconds: Option<i64>,
    /// The batch size that is sent without waiting.
    #[schemars(range(min = 1))]
    pub flush_bytes: Option<i64>,
    /// A Secret key that holds request headers, separated by commas.
    pub headers_secret_key_ref: Option<HeadersRef>,
}

/// An OpenTelemetry trace sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sampler {
    /// Keeps every trace.
    AlwaysOn,
    /// Keeps none.
    AlwaysOff,
    /// Follows the caller, and otherwise keeps the trace.
    ParentbasedAlwaysOn,
    /// Follows the caller, and otherwise drops the trace.
    ParentbasedAlwaysOff,
    /// Keeps a share of traces.
    Traceidratio,
    /// Follows the caller, and otherwise keeps a share.
    ParentbasedTraceidratio,
}

/// The Secret key with the collector's headers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HeadersRef {
    /// A Secret in the fleet's namespace.
    #[schemars(pattern(patterns::OBJECT_NAME))]
    pub name: String,
    /// The key within it.
    #[schemars(pattern(patterns::SECRET_KEY))]
    pub key: String,
}

impl Sampler {
    /// The sampler's name in OpenTelemetry.
    pub fn name(self) -> &'static str {
        match self {
            Self::AlwaysOn => "always_on",
            Self::AlwaysOff => "always_off",
            Self::ParentbasedAlwaysOn => "parentbased_always_on",
            Self::ParentbasedAlwaysOff => "parentbased_always_off",
            Self::Traceidratio => "traceidratio",
            Self::ParentbasedTraceidratio => "parentbased_traceidratio",
        }
    }

    /// Whether the sampler needs `samplerArg`.
    pub fn takes_ratio(self) -> bool {
        matches!(self, Self::Traceidratio | Self::ParentbasedTraceidratio)
    }
}
