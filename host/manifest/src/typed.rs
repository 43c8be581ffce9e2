//! Reads a document into a Rust type, and says which field does not fit.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{nearest, path};

/// A field of a document that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldError {
    /// The path of the field. It is empty if the error concerns the whole document.
    pub field: String,
    /// What is wrong with the field, and how to fix it.
    pub message: String,
}

impl FieldError {
    /// Creates an error for the field with this path.
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }

    /// Puts the path of a parent before the path of the field.
    #[must_use]
    pub fn within(self, parent: &str) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        Self::new(format!("{parent}{dot}{}", self.field), self.message)
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.field.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.field, self.message) }
    }
}

impl std::error::Error for FieldError {}

/// Deserializes a value. An error names the field that does not fit the type.
pub fn deserialize<T: DeserializeOwned>(value: Value) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let field = error.path().iter().fold(String::new(), |parent, segment| match segment {
            Segment::Seq { index } => path::entry(&parent, index),
            other => path::field(&parent, &other.to_string()),
        });
        FieldError::new(field, reword(&error.inner().to_string()))
    })
}

/// Rewrites an error from Serde for users. After an unknown key, Serde lists the known keys, each between backticks.
fn reword(error: &str) -> String {
    let Some(rest) = error.strip_prefix("unknown field ") else {
        return error.replace("expected a sequence", "expected a list; write [a, b]");
    };
    let mut names = rest.split('`').skip(1).step_by(2);
    let unknown = names.next().unwrap_or_default();
    let known: Vec<_> = names.collect();
    match nearest(unknown, known.iter().copied()) {
        Some(near) => format!("unknown key; did you mean {near}?"),
        None => format!("unknown key; the keys here are {}", known.join(", ")),
    }
}
