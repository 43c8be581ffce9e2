//! The errors of loading a component and of calling a plugin.

use crate::{Limit, Role, WIT_VERSION};

/// Why a component cannot be loaded. The caller adds the plugin's name to the message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// The component exceeded a limit.
    #[error(transparent)]
    Limit(#[from] Limit),
    /// The bytes are not WebAssembly.
    #[error("it is not WebAssembly; point at the .wasm file that the build wrote")]
    NotWasm,
    /// The bytes are a core module and not a component.
    #[error(
        "it is a core module, not a component; build it with `cargo component build --release` or `cargo build --release --target wasm32-wasip2`"
    )]
    CoreModule,
    /// The bytes start like a component, but are not valid.
    #[error("it is not a valid component ({0}); rebuild it, or fetch it again")]
    Invalid(String),
    /// The component implements a different WIT world.
    #[error(
        "it exports no role of celld:policy@1 (it exports {0}); start from `celld-operator plugin new`, or build it against this operator's WIT"
    )]
    WrongWorld(String),
    /// The component is built against a later version of the WIT.
    #[error(
        "it is built against celld:policy@{0}, and this operator has {WIT_VERSION}; upgrade the operator, or run its `celld-operator plugin refresh` in the project and build again"
    )]
    NewerWit(String),
    /// The component imports something that the sandbox does not offer.
    #[error("the sandbox cannot satisfy its imports ({0}); import only celld:policy/log and WASI 0.2")]
    Import(String),
    /// The engine or the compiler process could not be run.
    #[error("the compiler could not run: {0}")]
    Compiler(String),
}

/// The error of a call that returned no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("plugin {plugin} failed: {failure}")]
pub struct CallError {
    /// The plugin's configured name.
    pub plugin: String,
    /// Why the call failed. Any text from the guest has been made safe to show.
    pub failure: Failure,
}

/// Why a call returned no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The call exceeded a limit.
    #[error(transparent)]
    Limit(#[from] Limit),
    /// The plugin trapped, for example because it panicked.
    #[error("it trapped: {0}")]
    Trap(String),
    /// The plugin returned an error of its own.
    #[error("{0}")]
    Declined(String),
    /// The plugin does not export the role that it was called in.
    #[error("it does not export the {0} role; bind it to a role that it has")]
    MissingRole(Role),
    /// The call timed out while it waited for a concurrency permit, memory or an instance slot.
    #[error("it waited too long for a free slot; raise limits.concurrency or sandbox.memoryBudget")]
    Busy,
}
