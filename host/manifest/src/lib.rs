//! Reads YAML and JSON files, and knows the line of each field.

pub mod path;

mod ambiguity;
mod document;
mod kubectl_scalar;
mod other_kinds;
mod spelling;
mod text;
mod tree;
mod typed;

pub use ambiguity::{Ambiguity, Cause};
pub use document::{Document, MAX_BYTES, MAX_DEPTH, ReadError, read, read_kinds};
pub use spelling::nearest;
pub use text::read_text;
pub use typed::{FieldError, deserialize};
