//! Reads a document into a Rust type, and says which field does not fit.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{nearest, path};

/// Deserializes a value. An error holds the path of a field and a message that says what is wrong with the field.
pub fn deserialize<T: DeserializeOwned>(value: Value) -> Result<T, (String, String)> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let field = error.path().iter().fold(String::new(), |parent, segment| match segment {
            Segment::Seq { index } => path::entry(&parent, index),
            other => path::field(&parent, &other.to_string()),
        });
        (field, reword(&error.inner().to_string()))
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
