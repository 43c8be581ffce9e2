//! Write celld-operator plugins in Rust.
//!
//! A policy is a type that deserializes from the plugin's `settings`. Implement the trait of a role for it, and
//! name it in that role's export macro:
//!
//! ```
//! use celld_sdk::{Result, render::{Input, Objects, RenderPolicy}};
//!
//! #[derive(serde::Deserialize)]
//! struct Priority {
//!     class: String,
//! }
//!
//! impl RenderPolicy for Priority {
//!     fn render(&self, _: &Input, objects: &mut Objects) -> Result<()> {
//!         objects.edit_pod(|pod| pod.priority_class_name = Some(self.class.clone()))
//!     }
//! }
//!
//! celld_sdk::export_render!(Priority);
//! ```
//!
//! The macros export nothing on a native target, where [`testing`] runs a policy as ordinary code.

#[doc(hidden)]
pub mod bindings;
pub mod capacity;
pub mod healing;
pub mod log;
pub mod render;
pub mod testing;
pub mod time;
pub mod validation;

mod call;
mod figures;
mod objects;
mod pod;
mod states;

pub use celld_api as api;
pub use jiff;
pub use k8s_openapi as k8s;

/// Says why a policy has no result. The error's text is shown in the fleet's status.
pub type Error = Box<dyn std::error::Error>;

/// A policy's methods return this type.
pub type Result<T> = std::result::Result<T, Error>;

/// A timestamp counts the milliseconds since 1970-01-01T00:00:00Z. The module [`time`] turns one into a date and a time.
pub type Timestamp = i64;
