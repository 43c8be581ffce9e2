//! Why a component does not load, or a call gives no answer.

use crate::{Limit, Role, WIT_VERSION};

/// Why bytes did not become a module. The caller adds the plugin's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// It broke a limit.
    #[error(transparent)]
    Limit(#[from] Limit),
    /// The bytes are not WebAssembly.
    #[error("it is not WebAssembly; point at the .wasm file that the build wrote")]
    NotWasm,
    /// The bytes are a core module.
    #[error(
        "it is a core module, not a component; build it with `cargo component build --release` or `cargo build --release --target wasm32-wasip2`"
    )]
    CoreModule,
    /// The bytes start like a component, and are not one.
    #[error("it is not a valid component ({0}); rebuild it, or fetch it again")]
    Invalid(String),
    /// It is a component of another world.
    #[error(
        "it exports no role of celld:policy@1 (it exports {0}); start from `celld-operator plugin new`, or build it against this operator's WIT"
    )]
    WrongWorld(String),
    /// It is built against a later version of the contract.
    #[error(
        "it is built against celld:policy@{0}, and this operator has {WIT_VERSION}; upgrade the operator, or run its `celld-operator plugin refresh` in the project and build again"
    )]
    NewerWit(String),
    /// It needs something that the sandbox does not offer.
    #[error("the sandbox cannot satisfy its imports ({0}); import only celld:policy/log and WASI 0.2")]
    Import(String),
    /// The engine or the compiler process could not be run.
    #[error("the compiler could not run: {0}")]
    Compiler(String),
}

/// A call that gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("plugin {plugin} failed: {failure}")]
pub struct CallError {
    /// The plugin's configured name.
    pub plugin: String,
    /// What happened. Text from the guest is already cleaned.
    pub failure: Failure,
}

/// What ended a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// It broke a limit.
    #[error(transparent)]
    Limit(#[from] Limit),
    /// It trapped; a panic is one.
    #[error("it trapped: {0}")]
    Trap(String),
    /// It returned an error of its own.
    #[error("{0}")]
    Declined(String),
    /// It does not have the role that was asked for.
    #[error("it does not export the {0} role; bind it to a role that it has")]
    MissingRole(Role),
    /// It never got its turn.
    #[error("it waited too long for a free slot; raise limits.concurrency or sandbox.memoryBudget")]
    Busy,
}
