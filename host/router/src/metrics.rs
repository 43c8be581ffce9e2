//! Defines the router's metrics.

use std::time::Duration;

use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Metrics {
    registry: Registry,
    requests: Family<[(&'static str, String); 2], Counter>,
    durations: Family<[(&'static str, &'static str); 1], Histogram>,
    pub unknown_previews: Counter,
    pub edge_headers_dropped: Counter,
    pub wake_timeouts: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        // The buckets range from five milliseconds to the longest time that a preview takes to wake.
        let durations: Family<_, Histogram> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.005, 3.0, 10)));
        let mut registry = Registry::with_prefix("celld_router");
        let requests = Family::default();
        registry.register("requests", "Requests answered", requests.clone());
        registry.register("request_duration_seconds", "The time until an answer began", durations.clone());
        let [unknown_previews, edge_headers_dropped, wake_timeouts] = [
            ("unknown_env", "Requests for a preview that does not exist"),
            ("edge_headers_dropped", "Requests from the edge that named a preview by header"),
            ("wake_timeouts", "Requests whose preview did not come up in time"),
        ]
        .map(|(name, help)| {
            let counter = Counter::default();
            registry.register(name, help, counter.clone());
            counter
        });
        Self { registry, requests, durations, unknown_previews, edge_headers_dropped, wake_timeouts }
    }

    pub fn record_response(&self, upstream: &'static str, code: u16, time: Duration) {
        self.requests.get_or_create(&[("upstream", upstream.to_owned()), ("code", code.to_string())]).inc();
        self.durations.get_or_create(&[("upstream", upstream)]).observe(time.as_secs_f64());
    }

    pub fn encode(&self) -> String {
        let mut output = String::new();
        // Writing to a string does not fail.
        let _ = text::encode(&mut output, &self.registry);
        output
    }
}
