//! Where members send traces and logs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Egress;
use crate::crd::{patterns, rules};

/// Sends the members' traces and logs to an OTLP collector.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::telemetry()))]
pub struct Telemetry {
    /// collectorURL is the OTLP collector's base URL, without /v1/traces or /v1/logs.
    #[serde(rename = "collectorURL")]
    #[schemars(pattern(patterns::BASE_URL))]
    pub collector_url: String,
    /// egress lets members reach the collector through the NetworkPolicy. A cidr must be a single address.
    pub egress: Egress,
    /// sampler selects the OpenTelemetry trace sampler.
    pub sampler: Option<Sampler>,
    /// samplerArg is the share of traces to keep, from "0" to "1". The samplers traceidratio and
    /// parentbased_traceidratio require it, and no other sampler accepts it.
    #[schemars(pattern(patterns::RATIO))]
    pub sampler_arg: Option<String>,
    /// flushMilliseconds is the longest wait between two batches of telemetry.
    #[schemars(range(min = 1))]
    pub flush_milliseconds: Option<i64>,
    /// flushBytes is the size at which a batch of telemetry is sent without waiting.
    #[schemars(range(min = 1))]
    pub flush_bytes: Option<i64>,
    /// headersSecretKeyRef selects a Secret key that holds the headers to send to the collector, separated by commas.
    pub headers_secret_key_ref: Option<HeadersRef>,
}

/// Selects an OpenTelemetry trace sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sampler {
    /// Keeps every trace.
    AlwaysOn,
    /// Keeps no trace.
    AlwaysOff,
    /// Follows the caller, and otherwise keeps the trace.
    ParentbasedAlwaysOn,
    /// Follows the caller, and otherwise drops the trace.
    ParentbasedAlwaysOff,
    /// Keeps a share of traces.
    Traceidratio,
    /// Follows the caller, and otherwise keeps a share of traces.
    ParentbasedTraceidratio,
}

/// Selects the Secret key that holds the headers for the collector.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HeadersRef {
    /// name is the name of a Secret in the fleet's namespace.
    #[schemars(pattern(patterns::OBJECT_NAME))]
    pub name: String,
    /// key selects the entry of the Secret that holds the headers.
    #[schemars(pattern(patterns::SECRET_KEY))]
    pub key: String,
}

impl Sampler {
    /// Returns the sampler's name in OpenTelemetry.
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

    /// Returns true if the sampler needs `samplerArg`.
    pub fn takes_ratio(self) -> bool {
        matches!(self, Self::Traceidratio | Self::ParentbasedTraceidratio)
    }
}
