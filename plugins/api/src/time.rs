//! A time in a status.

use std::{borrow::Cow, fmt};

use k8s_openapi::jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Holds a time that is stored in RFC 3339. It has whole seconds, so a status is equal to itself when it is read back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(Timestamp);

impl Time {
    /// Returns the time as a `jiff` timestamp.
    pub fn timestamp(self) -> Timestamp {
        self.0
    }
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self(Timestamp::from_second(time.as_second()).unwrap_or(time))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Text that is not a time must not make the whole object unreadable. It is read as the latest time that there is, so
/// no wait that counts from it ever ends, and no disk is replaced because of it.
impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.parse().unwrap_or(Timestamp::MAX).into())
    }
}

impl JsonSchema for Time {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::Time;

    #[test]
    fn a_time_is_stored_in_whole_seconds_and_bad_text_is_never_in_the_past() {
        for (stored, written) in
            [("2026-01-05T13:00:00.9+01:00", "2026-01-05T12:00:00Z"), ("yesterday", "9999-12-30T22:00:00Z")]
        {
            let time: Time = serde_json::from_value(stored.into()).unwrap_or_default();
            assert_eq!(serde_json::json!(time), written);
        }
    }
}
