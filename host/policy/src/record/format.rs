//! The stored record of a plugin call, from which the call can be explained and replayed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::exchange::Exchange;

/// The version of the format that this program writes. It reads every version up to this one.
pub const VERSION: u32 = 1;

/// The record of one plugin call. It is stored as one line of JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The version of the record's format.
    pub version: u32,
    /// When the reconcile or the admission review began.
    pub time: Timestamp,
    /// The kind of the object that the call is about.
    pub kind: String,
    /// The namespace of the object that the call is about.
    pub namespace: String,
    /// The name of the object that the call is about.
    pub name: String,
    /// The plugin's name in the configuration.
    pub plugin: String,
    /// The digest of the plugin's component.
    pub digest: String,
    /// All the plugins that the object has in this role, in order.
    pub pipeline: Vec<String>,
    /// The role, the input with the plugin's settings, and the answer.
    #[serde(flatten)]
    pub exchange: Exchange,
    /// The error, if the call returned no answer.
    pub error: Option<String>,
    /// The result of the guard's check of the answer.
    pub guard: Guarded,
    /// The lines that the plugin logged, each prefixed with its level.
    pub log: Vec<String>,
    /// What the operator did because of the answer.
    pub actions: Vec<String>,
    /// True if the plugin's settings, and the fleet's literal env values and annotations, were taken out of the input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

/// The result of the guard's check of an answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guarded {
    /// The rule under which the answer was refused, if it was.
    pub refused: Option<String>,
    /// How the answer broke the rule, or how the guard changed the answer.
    pub notes: Vec<String>,
}

/// Why a line is not a record.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The line ends before the record does.
    #[error("it is cut short")]
    Truncated,
    /// A later version of this program wrote the line, in this version of the format.
    #[error("it has the format {0}, and this program reads up to {VERSION}; use a later celld-operator")]
    Newer(u64),
    /// The line is not JSON, or does not have the fields of a record.
    #[error(
        "it is not a record ({0}); use the lines of `explain --export`, of --records-file or of the operator's log"
    )]
    Malformed(serde_json::Error),
}

impl Record {
    /// Returns true if the operator changed something because of this answer. Validation does not count: a refused
    /// request changes nothing, and such requests may be very frequent.
    pub fn has_acted(&self) -> bool {
        !self.actions.is_empty() && self.exchange.role() != celld_sandbox::Role::Validation
    }

    /// Parses a record, either bare or inside a line of the operator's log. Returns `None` for any other line of that
    /// log.
    pub fn read(line: &[u8]) -> Result<Option<Self>, ReadError> {
        #[derive(Deserialize)]
        struct Head {
            version: Option<serde_json::Value>,
            level: Option<String>,
            record: Option<String>,
        }
        let unreadable =
            |error: serde_json::Error| if error.is_eof() { ReadError::Truncated } else { ReadError::Malformed(error) };
        let Head { version, level, record } = serde_json::from_slice(line).map_err(unreadable)?;
        match (level, version.and_then(|version| version.as_u64())) {
            // Only a line of the operator's log has a level.
            (Some(_), _) => match record {
                Some(record) => Self::read(record.as_bytes()),
                None => Ok(None),
            },
            (None, Some(version)) if version > VERSION.into() => Err(ReadError::Newer(version)),
            (None, _) => serde_json::from_slice(line).map(Some).map_err(unreadable),
        }
    }

    /// Returns the record as one line of JSON, without a newline.
    pub fn line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Removes the plugin's settings and the fleet's literal values from a healing record, so that it can go to a log
    /// that people other than the fleet's owner may read.
    #[must_use]
    pub fn redacted(mut self) -> Self {
        if let Exchange::Healing { input, .. } = &mut self.exchange {
            let mut fleet = serde_json::from_str(&input.fleet).unwrap_or(serde_json::Value::Null);
            celld_model::redact(&mut fleet);
            input.fleet = fleet.to_string();
            "{}".clone_into(&mut input.settings);
            self.redacted = true;
        }
        self
    }
}
