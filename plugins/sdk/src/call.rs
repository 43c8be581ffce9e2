//! What every exported function does around the policy's own code.

use std::collections::BTreeMap;

use celld_api::{CelldFleet, fleet::FleetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Result, log};

/// Builds the policy from its settings and runs `body` on it.
pub fn with_policy<P: DeserializeOwned, T>(
    settings: &str,
    body: impl FnOnce(P) -> Result<T>,
) -> std::result::Result<T, String> {
    // `wasm32-unknown-unknown` has no standard error, so a panic would otherwise reach the host as a bare trap.
    if cfg!(target_arch = "wasm32") {
        std::panic::set_hook(Box::new(|panic| log::error(&panic.to_string())));
    }
    parse("the settings", settings).and_then(body).map_err(|error| error.to_string())
}

pub fn parse<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        // Leave out the position, because it refers to JSON that the host made and no user has seen.
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
        format!("cannot read {what}: {cause}").into()
    })
}

pub fn parse_extra<T: DeserializeOwned>(json: &str) -> Result<T> {
    parse("`extra`", json)
}

/// Parses only the parts of a fleet that render, capacity and healing plugins are given. The code to parse the rest
/// would be a third of a component.
// This function is inlined, so that it is compiled at the optimisation level of the policy.
#[inline]
pub fn parse_fleet(json: &str) -> Result<CelldFleet> {
    #[derive(Deserialize)]
    struct Fleet {
        #[serde(default)]
        metadata: Identity,
        spec: FleetSpec,
    }
    #[derive(Default, Deserialize)]
    struct Identity {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
    }
    let Fleet { metadata: Identity { name, namespace, uid, labels, annotations }, spec } = parse("the fleet", json)?;
    let metadata = ObjectMeta { name, namespace, uid, labels, annotations, ..ObjectMeta::default() };
    Ok(CelldFleet { metadata, spec, status: None })
}
