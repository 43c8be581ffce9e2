//! Reads YAML and JSON files, and checks resources as an API server would.

pub mod path;

mod admission;
mod document;
mod fault;
mod schema;
mod tree;
mod typed;

pub use admission::{Admitted, Definition};
pub use document::{Document, MAX_BYTES, MAX_DEPTH, ReadError, read, read_text};
pub use fault::{Fault, nearest};
pub use typed::deserialize;
