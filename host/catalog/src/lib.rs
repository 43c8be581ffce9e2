//! Reads the operator's configuration, and loads the plugins that the configuration names.

pub mod config;
pub mod source;

mod builtin;
mod call_stats;
mod catalog;
mod digest;
mod load;
mod load_report;
mod modules;
mod named_builtin;
mod policy;
mod saved;

pub use builtin::{BUILTIN, embedded};
pub use call_stats::{CallStats, Totals};
pub use catalog::{Catalog, Policies};
pub use digest::ComponentDigest;
pub use load::{LoadTimeouts, Loader};
pub use load_report::{LoadReport, LoadState, UnchangedFleets};
pub use named_builtin::{BuiltinCode, NamedBuiltin};
pub use policy::{LoadFailure, Loaded, Policy};
pub use saved::{Saved, SavedError};
