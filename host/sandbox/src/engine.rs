//! The Wasmtime engine, and what all plugins share.

use std::{sync::Arc, thread, time::Duration};

use parking_lot::Mutex;
use wasmtime::{Config, Engine, OptLevel, RegallocAlgorithm, component::Component};

use crate::{Bytes, Compiler, EngineLimits, Limit, Limits, LoadError, Module, Shape, pool::Pool};

/// How often running calls are checked against their time limit.
pub const TICK: Duration = Duration::from_millis(50);

/// Compiles components. Clones share one engine and one memory budget.
#[derive(Clone)]
pub struct Sandbox(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub engine: Engine,
    pub stack: Bytes,
    pub builtin_memory: Pool,
    pub outside_memory: Pool,
    compiler: Mutex<Compiler>,
}

impl Sandbox {
    /// Starts an engine. `compiler` compiles everything but the built-ins.
    pub fn new(limits: EngineLimits, compiler: Compiler) -> Result<Self, LoadError> {
        let mut config = config();
        config.max_wasm_stack(limits.stack.0).async_stack_size(EngineLimits::THREAD_STACK.0);
        let engine = Engine::new(&config).map_err(|error| LoadError::Compiler(format!("{error:#}")))?;
        let weak = engine.weak();
        let tick = move || {
            while weak.upgrade().inspect(Engine::increment_epoch).is_some() {
                thread::sleep(TICK);
            }
        };
        thread::Builder::new()
            .name("sandbox-clock".into())
            .spawn(tick)
            .map_err(|error| LoadError::Compiler(error.to_string()))?;
        let share = EngineLimits::BUILTIN_SHARE.0;
        Ok(Self(Arc::new(Shared {
            engine,
            stack: limits.stack,
            builtin_memory: Pool::new(share),
            outside_memory: Pool::new(limits.memory_budget.0.saturating_sub(share)),
            compiler: Mutex::new(compiler),
        })))
    }

    /// Compiles a component that is part of this program, in this process.
    pub fn compile_builtin(&self, bytes: &[u8]) -> Result<Module, LoadError> {
        let component =
            Component::new(&self.0.engine, bytes).map_err(|error| LoadError::Invalid(format!("{error:#}")))?;
        Module::link(self.clone(), &component, &Shape::read(bytes)?, true)
    }

    /// Compiles a component from outside: in a child process, one at a time.
    pub fn compile(&self, bytes: &[u8], limits: &Limits) -> Result<Module, LoadError> {
        if bytes.len() > limits.module.0 {
            return Err(Limit::Module(limits.module).into());
        }
        let shape = Shape::read(bytes)?;
        shape.check()?;
        let memory = &self.0.outside_memory;
        if limits.compile_memory.0 > memory.capacity {
            return Err(Limit::Budget(limits.compile_memory).into());
        }
        let compiler = self.0.compiler.lock();
        let _share = memory
            .take(limits.compile_memory.0, limits.compile_timeout)
            .ok_or(Limit::CompileTimeout(limits.compile_timeout))?;
        let code = compiler.run(bytes, limits)?;
        // SAFETY: `code` is what `precompile_component` wrote, under the same configuration, in a child of this
        // process that ended well. It came through a pipe; no file or network peer had a hand in it.
        #[allow(unsafe_code)]
        let component = unsafe { Component::deserialize(&self.0.engine, code) };
        Module::link(
            self.clone(),
            &component.map_err(|error| LoadError::Compiler(format!("{error:#}")))?,
            &shape,
            false,
        )
    }
}

/// The settings that shape compiled code, which the compiler process must share.
pub fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .epoch_interruption(true)
        // The two places where WebAssembly lets processors differ.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        // A guest explains a trap through its log, and these would cost memory for every module.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
    if cfg!(debug_assertions) {
        // A debug build starts hundreds of times in a test run, and compiles far longer than it calls.
        config.cranelift_opt_level(OptLevel::None).cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    }
    config
}
