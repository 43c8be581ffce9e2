//! The reservation's `current-operation` annotation, in the Go operator's format. It holds the capacity history.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The Go operator refuses a larger annotation.
pub const LIMIT_BYTES: usize = 180 * 1024;

/// The content of the annotation.
pub struct CurrentOperation {
    /// The capacity history. The Go operator ignores the keys that this operator adds to it.
    pub capacity: Value,
    /// The kind of an operation that a Go release before 0.0.6 left unfinished.
    pub abandoned_kind: Option<String>,
}

/// Parses the annotation. Returns `None` if it is too large, is not valid, or belongs to another fleet.
pub fn decode(text: &str, fleet_uid: &str) -> Option<CurrentOperation> {
    if text.len() > LIMIT_BYTES {
        return None;
    }
    let value: Value = serde_json::from_str(text).ok()?;
    if value["Version"] != 1 || value["FleetUID"] != fleet_uid {
        return None;
    }
    let operation = &value["Operation"];
    let abandoned_kind = if operation["ID"].is_string() { operation["Kind"].as_str() } else { None };
    Some(CurrentOperation { capacity: value["Capacity"].clone(), abandoned_kind: abandoned_kind.map(str::to_owned) })
}

/// Returns the value of the annotation for a fleet with this capacity history.
pub fn encode(capacity: &impl Serialize, fleet_uid: &str) -> String {
    json!({"Version": 1, "FleetUID": fleet_uid, "Capacity": capacity}).to_string()
}

/// Returns false for the year 1, which Go writes for a time that is not set.
pub fn is_set(time: Timestamp) -> bool {
    time > Timestamp::UNIX_EPOCH
}

/// Turns the Go operator's own keys in a capacity history into the `extra` of a capacity plugin's input.
pub fn capacity_extra(go_keys: &Map<String, Value>) -> String {
    let time = |key: &str| {
        let at = Timestamp::deserialize(go_keys.get(key)?).ok()?;
        is_set(at).then(|| at.as_millisecond())
    };
    let Some(observed_at) = time("LastObservation") else { return "{}".to_owned() };
    let inherited = json!({
        "observedAt": observed_at,
        "pendingSince": time("PendingSince"),
        "strikes": go_keys.get("IneffectiveBatches"),
        "addition": go_keys.get("Addition"),
    });
    json!({"inherited": inherited}).to_string()
}
