//! The operator's configuration, and the plugins that it names.

pub mod config;

mod builtin;
mod catalog;
mod digest;
mod grant;
mod load;
mod policy;

pub use builtin::BUILTIN;
pub use catalog::{Catalog, Policies};
pub use digest::ComponentDigest;
pub use grant::Grant;
pub use policy::{Loaded, Policy};
