//! What a plugin may use.

use std::{fmt, time::Duration};

/// A size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub usize);

impl Bytes {
    /// So many times 1,024 bytes.
    pub const fn kib(count: usize) -> Self {
        Self(count << 10)
    }

    /// So many times 1,048,576 bytes.
    pub const fn mib(count: usize) -> Self {
        Self(count << 20)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [(30, "Gi"), (20, "Mi"), (10, "Ki")]
            .iter()
            .find(|(bits, _)| self.0 > 0 && self.0.trailing_zeros() >= *bits)
        {
            Some((bits, unit)) => write!(f, "{}{unit}", self.0 >> bits),
            None => write!(f, "{} bytes", self.0),
        }
    }
}

/// The limits of one plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// WebAssembly instructions in one call, roughly.
    pub fuel: u64,
    /// Wall-clock time of one call: the backstop for work that fuel undercounts.
    pub timeout: Duration,
    /// All memories and tables of one instance.
    pub memory: Bytes,
    /// The answer, or anything else that the guest hands over at once.
    pub output: Bytes,
    /// The state that a capacity plugin returns.
    pub state: Bytes,
    /// The log of one call. Lines past it are dropped.
    pub log: Bytes,
    /// The component file.
    pub module: Bytes,
    /// Calls that run at once.
    pub concurrency: usize,
    /// Memory of the process that compiles the component.
    pub compile_memory: Bytes,
    /// Time for that process.
    pub compile_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            // A fraction of a second of spinning, and about a hundred times an ordinary call.
            fuel: 200_000_000,
            // Far above what the fuel allows, so that a throttled host does not fail sound plugins.
            timeout: Duration::from_secs(5),
            memory: Bytes::mib(16),
            // etcd refuses objects not much larger.
            output: Bytes::mib(1),
            // State is kept in an annotation, and those of one object share 256 KiB.
            state: Bytes::kib(64),
            log: Bytes::kib(16),
            module: Bytes::mib(8),
            concurrency: 2,
            compile_memory: Bytes::mib(128),
            compile_timeout: Duration::from_mins(1),
        }
    }
}

/// The limits that all plugins share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EngineLimits {
    /// The native stack of one call.
    pub stack: Bytes,
    /// The memory limits of all running calls and compilations together.
    pub memory_budget: Bytes,
}

impl EngineLimits {
    /// The part of the budget that only built-ins may use.
    pub const BUILTIN_SHARE: Bytes = Bytes::mib(32);
    /// The largest `stack`.
    pub const MAX_STACK: Bytes = Bytes::mib(4);
    /// The stack that a calling thread needs under any `stack`.
    pub const THREAD_STACK: Bytes = Bytes::mib(8);
}

impl Default for EngineLimits {
    fn default() -> Self {
        // The budget fits one compilation beside two calls, and a 256 MiB container with the operator itself.
        Self { stack: Bytes::kib(512), memory_budget: Bytes::mib(192) }
    }
}

/// A limit that was broken, with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// See [`Limits::fuel`].
    #[error("it used up its fuel limit of {0}; look for an endless loop, or raise limits.fuel")]
    Fuel(u64),
    /// See [`Limits::timeout`].
    #[error("it ran past its time limit of {0:?}; make it faster, or raise limits.timeout")]
    Timeout(Duration),
    /// See [`Limits::memory`].
    #[error("it needs more than its memory limit of {0}; make it use less, or raise limits.memory")]
    Memory(Bytes),
    /// See [`EngineLimits::stack`].
    #[error("it overflowed the stack limit of {0}; look for endless recursion, or raise sandbox.stack")]
    Stack(Bytes),
    /// See [`Limits::output`].
    #[error("it handed over more than its output limit of {0}; return less, or raise limits.output")]
    Output(Bytes),
    /// See [`Limits::state`].
    #[error("its state is over its state limit of {0}; keep less, or raise limits.state")]
    State(Bytes),
    /// See [`Limits::module`].
    #[error("the file is over its module limit of {0}; build it in release mode, or raise limits.module")]
    Module(Bytes),
    /// See [`Limits::compile_memory`].
    #[error("compiling it needs more than its limit of {0}; build it in release mode, or raise limits.compileMemory")]
    CompileMemory(Bytes),
    /// See [`Limits::compile_timeout`].
    #[error("compiling it ran past its limit of {0:?}; build it in release mode, or raise limits.compileTimeout")]
    CompileTimeout(Duration),
    /// See [`EngineLimits::memory_budget`].
    #[error("a limit of {0} does not fit the memory budget; lower the limit, or raise sandbox.memoryBudget")]
    Budget(Bytes),
}
