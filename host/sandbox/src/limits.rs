//! The limits on the resources that plugins use.

use std::{fmt, time::Duration};

/// A size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub usize);

impl Bytes {
    /// Returns a size of `count` KiB.
    pub const fn kib(count: usize) -> Self {
        Self(count << 10)
    }

    /// Returns a size of `count` MiB.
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
    /// The most WebAssembly instructions that one call may run, roughly.
    pub fuel: u64,
    /// The longest wall-clock time of one call. This limit stops work that fuel undercounts.
    pub timeout: Duration,
    /// The most memory that one instance may use, counting all of its memories and tables.
    pub memory: Bytes,
    /// The largest answer, or other value, that the guest may pass to the host at once.
    pub output: Bytes,
    /// The largest state that a capacity plugin may return.
    pub state: Bytes,
    /// The most log output that is kept from one call. Later lines are dropped.
    pub log: Bytes,
    /// The largest size of the uncompressed component.
    pub module: Bytes,
    /// The most calls to the plugin that may run at once.
    pub concurrency: usize,
    /// The most memory that the process which compiles the component may use.
    pub compile_memory: Bytes,
    /// The longest time that compiling the component may take.
    pub compile_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            // This is a fraction of a second in a busy loop, and about a hundred times the fuel of an ordinary call.
            fuel: 200_000_000,
            // This is far longer than the fuel lasts, so that correct plugins do not fail on a throttled host.
            timeout: Duration::from_secs(5),
            memory: Bytes::mib(16),
            // etcd refuses objects that are not much larger than this.
            output: Bytes::mib(1),
            // State is kept in an annotation, and all annotations of one object share 256 KiB.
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
    /// The largest native stack that one call may use.
    pub stack: Bytes,
    /// The most that the memory limits of all running calls and compilations may add up to.
    pub memory_budget: Bytes,
}

impl EngineLimits {
    /// The part of the budget that only built-ins may use.
    pub const BUILTIN_SHARE: Bytes = Bytes::mib(32);
    /// The largest value that `stack` may have.
    pub const MAX_STACK: Bytes = Bytes::mib(4);
    /// The stack size that a thread needs to call plugins, whatever the value of `stack`.
    pub const THREAD_STACK: Bytes = Bytes::mib(8);
}

impl Default for EngineLimits {
    fn default() -> Self {
        // The budget fits one compilation and two calls at once.
        Self { stack: Bytes::kib(512), memory_budget: Bytes::mib(192) }
    }
}

/// A limit that was exceeded, with the limit's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// A call exceeded [`Limits::fuel`].
    #[error("it used up its fuel limit of {0}; look for an endless loop, or raise limits.fuel")]
    Fuel(u64),
    /// A call exceeded [`Limits::timeout`].
    #[error("it ran past its time limit of {0:?}; make it faster, or raise limits.timeout")]
    Timeout(Duration),
    /// A call exceeded [`Limits::memory`].
    #[error("it needs more than its memory limit of {0}; make it use less, or raise limits.memory")]
    Memory(Bytes),
    /// A call exceeded [`EngineLimits::stack`].
    #[error("it overflowed the stack limit of {0}; look for endless recursion, or raise sandbox.stack")]
    Stack(Bytes),
    /// A call exceeded [`Limits::output`].
    #[error("it handed over more than its output limit of {0}; return less, or raise limits.output")]
    Output(Bytes),
    /// A call exceeded [`Limits::state`].
    #[error("its state is over its state limit of {0}; keep less, or raise limits.state")]
    State(Bytes),
    /// A component exceeded [`Limits::module`].
    #[error(
        "the file is over its module limit of {0}; raise limits.module to what `celld-operator plugin inspect` prints"
    )]
    Module(Bytes),
    /// A compilation exceeded [`Limits::compile_memory`].
    #[error(
        "compiling it needs more than its limit of {0}; raise limits.compileMemory to what `celld-operator plugin inspect` prints"
    )]
    CompileMemory(Bytes),
    /// A compilation exceeded [`Limits::compile_timeout`].
    #[error(
        "compiling it ran past its limit of {0:?}; raise limits.compileTimeout to what `celld-operator plugin inspect` prints"
    )]
    CompileTimeout(Duration),
    /// A memory limit is too large to fit [`EngineLimits::memory_budget`].
    #[error("a limit of {0} does not fit the memory budget; lower the limit, or raise sandbox.memoryBudget")]
    Budget(Bytes),
    /// A component's compiled code does not fit what the container's memory limit leaves for plugins.
    #[error("its compiled code of {0} does not fit beside the other plugins; raise the operator's memory limit")]
    Container(Bytes),
}
