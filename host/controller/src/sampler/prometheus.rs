//! Evaluates a capacity plugin's signals.

use celld_api::CelldFleet;
use celld_catalog::{Policy, config::Query};
use celld_prometheus::{Client, Point, QueryError, Server};
use celld_sandbox::capacity::{Reading, Signal};
use futures::future::join_all;
use jiff::Timestamp;

use super::limits::REQUEST_TIMEOUT;

/// The configured server. A bad certificate file makes the signals fail, and does not stop the operator.
pub struct Prometheus(Result<Client, QueryError>);

impl Prometheus {
    pub fn new(server: &Server) -> Self {
        Self(Client::new(server, REQUEST_TIMEOUT))
    }
}

pub async fn signals(prometheus: Option<&Prometheus>, policy: Option<&Policy>, fleet: &CelldFleet) -> Vec<Signal> {
    let Some(policy) = policy else { return Vec::new() };
    let results = join_all(policy.signals.values().map(|query| evaluate(prometheus, query, fleet))).await;
    let now = Timestamp::now().as_millisecond();
    let mut signals = Vec::new();
    for (name, result) in policy.signals.keys().zip(results) {
        let reading = match result {
            Ok(point) => {
                let age_ms = now.saturating_sub(point.at_ms).max(0).unsigned_abs();
                Ok(Reading { value: point.value, age_ms })
            }
            Err(cause) => Err(format!("Prometheus: {cause}")),
        };
        signals.push(Signal { name: name.clone(), reading });
    }
    signals
}

/// Returns a query's value, or the text that tells the plugin why it is unknown.
async fn evaluate(prometheus: Option<&Prometheus>, query: &Query, fleet: &CelldFleet) -> Result<Point, String> {
    let Prometheus(client) = prometheus.ok_or("no server is configured; set prometheus.url")?;
    let client = client.as_ref().map_err(ToString::to_string)?;
    let query = query.for_fleet(fleet).map_err(|error| error.to_string())?;
    client.query(&query).await.map_err(|error| error.to_string())
}
