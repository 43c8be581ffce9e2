//! One thing that is wrong with a document.

/// A fault, where it is, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The path of the field.
    pub field: String,
    /// Names the kind of fault for programs, such as `celld.schema.unknownField`.
    pub key: &'static str,
    /// What is wrong.
    pub message: String,
    /// What to do.
    pub remedy: String,
}

impl Fault {
    /// A fault at `field`.
    pub fn new(field: &str, key: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { field: field.to_owned(), key, message: message.into(), remedy: remedy.into() }
    }
}
