//! Checks that the cluster has this version's CRDs. An older CRD silently drops the fields that it does not know.

use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::metrics::Metrics;

const RETRY: Duration = Duration::from_secs(10);
const REMEDY: &str = "upgrade the chart with crds.enabled, or run `kubectl apply --server-side -f crds/`";

/// Reports each CRD that is missing or outdated, and checks again until all are current.
pub async fn check(client: Client, metrics: Metrics) {
    let api = Api::<CustomResourceDefinition>::all(client);
    let mut pending: Vec<_> = celld_api::crd::all().into_iter().map(|(_, expected)| (expected, None)).collect();
    while !pending.is_empty() {
        for (expected, last_logged) in &mut pending {
            let name = expected["metadata"]["name"].as_str().unwrap_or_default();
            let fault = match tokio::time::timeout(RETRY, api.get_opt(name)).await {
                Ok(Ok(None)) => Some(format!("is missing; {REMEDY}")),
                Ok(Ok(Some(stored))) => first_missing(schema(&json!(stored)), schema(expected))
                    .map(|field| format!("is outdated, because it lacks {field}; {REMEDY}")),
                Ok(Err(error)) => Some(format!("cannot be checked: {}", celld_text::with_root_cause(&error))),
                Err(_) => Some("cannot be checked, because the API server does not answer".to_owned()),
            };
            metrics.process.lock().crds.insert(name.to_owned(), fault.is_none());
            if fault != *last_logged
                && let Some(fault) = &fault
            {
                tracing::error!(crd = name, "the CRD {name} {fault}");
            }
            *last_logged = fault;
        }
        pending.retain(|(_, fault)| fault.is_some());
        tokio::time::sleep(RETRY).await;
    }
}

fn schema(definition: &Value) -> &Value {
    let mut versions = definition["spec"]["versions"].as_array().into_iter().flatten();
    let current = versions.find(|version| version["name"].as_str() == celld_api::API_VERSION.rsplit('/').next());
    current.map_or(&Value::Null, |version| &version["schema"]["openAPIV3Schema"])
}

/// Returns the first field or enum value that `expected` has and `stored` lacks. A newer stored CRD may have more.
fn first_missing(stored: &Value, expected: &Value) -> Option<String> {
    let mut values = expected["enum"].as_array().into_iter().flatten().filter(|value| !value.is_null());
    if let Some(value) = values.find(|value| stored["enum"].as_array().is_some_and(|known| !known.contains(value))) {
        return Some(format!("={value}"));
    }
    if expected.get("items").is_some() {
        return first_missing(&stored["items"], &expected["items"]);
    }
    expected["properties"].as_object()?.iter().find_map(|(name, field)| {
        let rest = match stored["properties"].get(name) {
            Some(stored) => first_missing(stored, field)?,
            None => String::new(),
        };
        Some(format!(".{name}{rest}"))
    })
}
