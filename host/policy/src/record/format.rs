//! The record of a plugin call, from which it can be explained and made again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::exchange::Exchange;

/// The format that this program writes. It reads every format up to this one.
pub const VERSION: u32 = 1;

/// One call. It is stored as one line of JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The format.
    pub version: u32,
    /// When the pass or the review began.
    pub time: Timestamp,
    /// The kind of the object that it is about.
    pub kind: String,
    /// That object's namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The plugin's name in the configuration.
    pub plugin: String,
    /// The digest of its component.
    pub digest: String,
    /// All the plugins that the object has in this role, in order.
    pub pipeline: Vec<String>,
    /// The role, the input with the plugin's settings, and the answer.
    #[serde(flatten)]
    pub exchange: Exchange,
    /// Why there is no answer.
    pub error: Option<String>,
    /// What the guard made of the answer.
    pub guard: Guarded,
    /// What the guest logged, each line after its level.
    pub log: Vec<String>,
    /// What the operator did on the answer.
    pub actions: Vec<String>,
    /// Whether the fleet's literal env values were taken out of the input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

/// What the guard made of an answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guarded {
    /// The rule under which it was refused.
    pub refused: Option<String>,
    /// How it broke that rule, or how the guard departed from it.
    pub notes: Vec<String>,
}

/// Why a line is not a record.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// It ends too soon.
    #[error("it is cut short")]
    Torn,
    /// A later program wrote it.
    #[error("it has the format {0}, and this program reads up to {VERSION}; use a later celld-operator")]
    Newer(u64),
    /// It is something else.
    #[error(
        "it is not a record ({0}); use the lines of `explain --export`, of --records-file or of the operator's log"
    )]
    Malformed(serde_json::Error),
}

impl Record {
    /// Whether the operator changed something on its word. A refused request changes nothing, and may come in floods.
    pub fn has_acted(&self) -> bool {
        !self.actions.is_empty() && self.exchange.role() != celld_sandbox::Role::Validation
    }

    /// Reads a record, bare or as the operator logs it. Any other line of that log gives none.
    pub fn read(line: &[u8]) -> Result<Option<Self>, ReadError> {
        #[derive(Deserialize)]
        struct Head {
            version: Option<serde_json::Value>,
            level: Option<String>,
            record: Option<String>,
        }
        let unreadable =
            |error: serde_json::Error| if error.is_eof() { ReadError::Torn } else { ReadError::Malformed(error) };
        let Head { version, level, record } = serde_json::from_slice(line).map_err(unreadable)?;
        match (level, version.and_then(|version| version.as_u64())) {
            (Some(_), _) => record.map_or(Ok(None), |record| Self::read(record.as_bytes())),
            (None, Some(version)) if version > VERSION.into() => Err(ReadError::Newer(version)),
            (None, _) => serde_json::from_slice(line).map(Some).map_err(unreadable),
        }
    }

    /// The line, without its end.
    pub fn line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// A healing record for a log that others than the fleet's owner may read.
    #[must_use]
    pub fn redacted(mut self) -> Self {
        if let Exchange::Healing { input, .. } = &mut self.exchange
            && let Ok(mut fleet) = serde_json::from_str::<serde_json::Value>(&input.fleet)
            && let Some(variables) = fleet.pointer_mut("/spec/env").and_then(|env| env.as_array_mut())
        {
            variables.iter_mut().filter_map(|variable| variable.get_mut("value")).for_each(|value| *value = "".into());
            (input.fleet, self.redacted) = (fleet.to_string(), true);
        }
        self
    }
}
