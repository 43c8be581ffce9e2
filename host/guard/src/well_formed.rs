//! Checks the form of the reason and the state that a capacity or healing plugin returns.

use celld_model::{Rule, Violation, ensure};

/// Checks that the reason is one word and that the state is JSON. The reason is copied unchanged into the fleet's
/// status, and the state into an annotation.
pub fn check_reason_and_state(reason: &str, state: Option<&str>) -> Result<(), Violation> {
    let is_word = reason.len() <= 64
        && reason.starts_with(|c: char| c.is_ascii_alphabetic())
        && reason.bytes().all(|b| b.is_ascii_alphanumeric());
    ensure(is_word, Rule::WellFormed, "reason", "this is not one word; use up to 64 letters and digits")?;
    let is_json = state.is_none_or(|data| serde_json::from_str::<serde::de::IgnoredAny>(data).is_ok());
    ensure(is_json, Rule::WellFormed, "state.data", "this is not JSON; return one JSON document")
}
