//! The operator's configuration, and the plugins that it names.

pub mod config;
pub mod source;

mod builtin;
mod catalog;
mod digest;

mod load;
mod meter;
mod modules;
mod policy;
mod saved;

pub use builtin::{BUILTIN, embedded};
pub use catalog::{Catalog, Policies};
pub use digest::ComponentDigest;

pub use load::{LoadTimeouts, Loader};
pub use meter::{Meter, Totals};
pub use policy::{LoadFailure, Loaded, Policy};
pub use saved::{Saved, SavedError};
