//! One thing that is wrong with a document.

/// A fault, where it is, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The path of the field.
    pub field: String,
    /// The kind of fault as a key for programs, such as `celld.schema.unknownField`.
    pub key: &'static str,
    /// What is wrong with the field.
    pub message: String,
    /// How to fix the field.
    pub remedy: String,
}

impl Fault {
    /// Creates a fault at `field`.
    pub fn new(field: &str, key: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { field: field.to_owned(), key, message: message.into(), remedy: remedy.into() }
    }
}
