//! What every exported function does around the policy's own code.

use serde::de::DeserializeOwned;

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
        // The position is in JSON that the host made, which no person has seen.
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
        format!("cannot read {what}: {cause}").into()
    })
}
