//! Checks that the cluster has this version's CRDs. An older one drops the fields that it does not know, in silence.

use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::metrics::Metrics;

const RETRY: Duration = Duration::from_secs(10);
const REMEDY: &str = "upgrade the chart with crds.enabled, or run `kubectl apply --server-side -f crds/`";

/// Reports each that is missing or outdated, until none is.
pub async fn check(client: Client, metrics: Metrics) {
    let api = Api::<CustomResourceDefinition>::all(client);
    let mut open: Vec<_> = celld_api::crd::all().into_iter().map(|(_, own)| (own, None)).collect();
    while !open.is_empty() {
        for (own, last_logged) in &mut open {
            let name = own["metadata"]["name"].as_str().unwrap_or_default();
            let fault = match tokio::time::timeout(RETRY, api.get_opt(name)).await {
                Ok(Ok(None)) => Some(format!("is missing; {REMEDY}")),
                Ok(Ok(Some(stored))) => lacks(schema(&json!(stored)), schema(own))
                    .map(|field| format!("is outdated, as it lacks {field}; {REMEDY}")),
                Ok(Err(error)) => Some(format!("cannot be checked: {error}")),
                Err(_) => Some("cannot be checked, as the API server does not answer".to_owned()),
            };
            metrics.process.lock().crds.insert(name.to_owned(), fault.is_none());
            if let Some(fault) = fault.as_ref().filter(|_| fault != *last_logged) {
                tracing::error!(crd = name, "the CRD {name} {fault}");
            }
            *last_logged = fault;
        }
        open.retain(|(_, fault)| fault.is_some());
        tokio::time::sleep(RETRY).await;
    }
}

fn schema(definition: &Value) -> &Value {
    let mut versions = definition["spec"]["versions"].as_array().into_iter().flatten();
    let own = versions.find(|version| version["name"].as_str() == celld_api::API_VERSION.rsplit('/').next());
    own.map_or(&Value::Null, |version| &version["schema"]["openAPIV3Schema"])
}

/// The first field or value that `own` has and `stored` has not. A newer CRD may have more.
fn lacks(stored: &Value, own: &Value) -> Option<String> {
    let mut values = own["enum"].as_array().into_iter().flatten().filter(|value| !value.is_null());
    if let Some(value) = values.find(|value| stored["enum"].as_array().is_some_and(|known| !known.contains(value))) {
        return Some(format!("={value}"));
    }
    if own.get("items").is_some() {
        return lacks(&stored["items"], &own["items"]);
    }
    own["properties"].as_object()?.iter().find_map(|(name, field)| {
        let rest = stored["properties"].get(name).map_or(Some(String::new()), |stored| lacks(stored, field))?;
        Some(format!(".{name}{rest}"))
    })
}
