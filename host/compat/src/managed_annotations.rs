//! The list, on a routing or mesh object, of the annotations that the operator wrote. The Go operator keeps it too.

use celld_api::names::MANAGED_ANNOTATIONS;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// Returns the keys of the listed annotations, or `None` if the list cannot be read.
pub fn decode(metadata: &ObjectMeta) -> Option<Vec<String>> {
    match metadata.annotations.as_ref().and_then(|annotations| annotations.get(MANAGED_ANNOTATIONS)) {
        Some(list) if !list.is_empty() => serde_json::from_str::<Option<_>>(list).ok().map(Option::unwrap_or_default),
        _ => Some(Vec::new()),
    }
}

/// Encodes the list as Go does, which writes an empty list as `null`.
pub fn encode(keys: &[String]) -> String {
    if keys.is_empty() { "null".to_owned() } else { serde_json::json!(keys).to_string() }
}
