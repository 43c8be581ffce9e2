//! Evaluates a capacity plugin's signals.

use std::path::PathBuf;

use celld_api::CelldFleet;
use celld_catalog::{Policy, config};
use celld_sandbox::capacity::{Reading, Signal};
use futures::future::join_all;
use jiff::Timestamp;
use reqwest::{Certificate, Client, redirect};
use serde_json::Value;

use super::limits::{MAX_ANSWER_BYTES, REQUEST_TIMEOUT};

pub struct Prometheus {
    /// A bad certificate file makes the signals fail, and does not stop the operator.
    client: Result<Client, String>,
    url: String,
    token_file: Option<PathBuf>,
}

pub async fn signals(prometheus: Option<&Prometheus>, policy: Option<&Policy>, fleet: &CelldFleet) -> Vec<Signal> {
    let Some(policy) = policy else { return Vec::new() };
    let server = || prometheus.ok_or("no server is configured; set prometheus.url");
    let results = join_all(policy.signals.values().map(|query| async move {
        server()?.evaluate(&query.for_fleet(fleet).map_err(|error| error.to_string())?).await
    }))
    .await;
    let now = Timestamp::now().as_millisecond();
    let signal = |(name, result): (&String, Result<(f64, i64), String>)| {
        let reading = result.map(|(value, at)| Reading { value, age_ms: now.saturating_sub(at).max(0).unsigned_abs() });
        Signal { name: name.clone(), reading: reading.map_err(|cause| format!("Prometheus: {cause}")) }
    };
    policy.signals.keys().zip(results).map(signal).collect()
}

impl Prometheus {
    pub fn new(config: &config::Prometheus) -> Self {
        let build = || -> Result<Client, Box<dyn std::error::Error>> {
            let builder = Client::builder().redirect(redirect::Policy::none()).timeout(REQUEST_TIMEOUT);
            let builder = match &config.ca_file {
                Some(file) => builder.tls_certs_only(Certificate::from_pem_bundle(&std::fs::read(file)?)?),
                None if config.url.starts_with("http://") => builder.tls_certs_only([]),
                None => builder,
            };
            Ok(builder.build()?)
        };
        let client =
            build().map_err(|error| format!("its certificates cannot be loaded ({error}); check prometheus.caFile"));
        Self {
            client,
            url: format!("{}/api/v1/query", config.url.trim_end_matches('/')),
            token_file: config.token_file.clone(),
        }
    }

    /// Runs a query. Returns its value, and the time in milliseconds at which it was evaluated.
    async fn evaluate(&self, query: &str) -> Result<(f64, i64), String> {
        let mut request = self.client.as_ref()?.get(&self.url).query(&[("query", query)]);
        if let Some(file) = &self.token_file {
            // Read the token for each query, because a projected token is rotated.
            let token =
                std::fs::read_to_string(file).map_err(|error| format!("cannot read prometheus.tokenFile: {error}"))?;
            request = request.bearer_auth(token.trim());
        }
        let describe_error = |error: reqwest::Error| {
            if error.is_timeout() { "it did not answer in time" } else { "it cannot be reached" }
        };
        let mut response = request.send().await.map_err(describe_error)?;
        let mut body = Vec::new();
        while let Some(bytes) = response.chunk().await.map_err(describe_error)? {
            body.extend(bytes);
            if body.len() > MAX_ANSWER_BYTES {
                return Err("its answer is larger than 1 MiB; aggregate the query to one series".to_owned());
            }
        }
        let answer: Value = serde_json::from_slice(&body)
            .map_err(|_| format!("it answered with status {}", response.status().as_u16()))?;
        read(&answer)
    }
}

#[allow(clippy::cast_possible_truncation)]
fn read(answer: &Value) -> Result<(f64, i64), String> {
    if answer["status"] != "success" {
        return Err(format!(
            "it refused the query: {}",
            celld_text::clean(answer["error"].as_str().unwrap_or_default(), 200)
        ));
    }
    let data = &answer["data"];
    let point = match (data["resultType"].as_str(), data["result"].as_array().map(Vec::as_slice)) {
        (Some("scalar"), _) => &data["result"],
        (Some("vector"), Some([series])) => &series["value"],
        (Some("vector"), Some([])) => return Err("the query matches no series".to_owned()),
        _ => return Err("the query must give one number; aggregate it, as with sum()".to_owned()),
    };
    let value = point[1].as_str().and_then(|text| text.parse::<f64>().ok()).filter(|value| value.is_finite());
    value
        .zip(point[0].as_f64().map(|seconds| (seconds * 1000.0) as i64))
        .ok_or_else(|| "the value is not a finite number".to_owned())
}
