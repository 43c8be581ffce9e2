//! Reads YAML and JSON files, and knows the line of each field.

pub mod path;

mod document;
mod spelling;
mod tree;
mod typed;

pub use document::{Document, MAX_BYTES, MAX_DEPTH, ReadError, read, read_text};
pub use spelling::nearest;
pub use typed::{FieldError, deserialize};
