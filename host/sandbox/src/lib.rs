//! Runs policy components under limits. It is the only crate that names Wasmtime, and knows nothing of
//! Kubernetes.

mod bindings;
mod compiler;
mod engine;
mod error;
mod guest_log;
mod limits;
mod module;
mod plugin;
mod pool;
mod shape;
mod slots;
mod store;
mod wasi;

pub use bindings::{Level, capacity, healing, render, validation};
pub use compiler::{Compiler, compile_for_parent};
pub use engine::{Embedded, Sandbox, precompile};
pub use error::{CallError, Failure, LoadError};
pub use guest_log::GuestLog;
pub use limits::{Bytes, EngineLimits, Limit, Limits};
pub use module::{Module, Role};
pub use plugin::{Call, Plugin};
pub use shape::{Shape, WIT_VERSION};
