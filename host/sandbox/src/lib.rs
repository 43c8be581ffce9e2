//! Runs policy components under limits. This is the only crate that uses Wasmtime, and it knows nothing of Kubernetes.

mod bindings;
mod compiler;
mod component_info;
mod engine;
mod error;
mod guest_log;
mod limits;
mod module;
mod plugin;
mod pool;
mod process_memory;
mod slots;
mod store;
mod wasi;

pub use bindings::{Level, capacity, healing, render, validation};
pub use compiler::{COMPILER_VARIABLE, Compiler, compile_for_parent};
pub use component_info::{ComponentInfo, WIT_VERSION};
pub use engine::{Embedded, InstanceSlots, Sandbox, precompile};
pub use error::{CallError, Failure, LoadError};
pub use guest_log::GuestLog;
pub use limits::{Bytes, EngineLimits, Limit, Limits};
pub use module::{Module, Role};
pub use plugin::{Call, Plugin};
pub use process_memory::ProcessMemory;
