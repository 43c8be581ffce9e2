//! Sets up the Wasmtime engine and the resources that all plugins share.

use std::{sync::Arc, thread, time::Duration};

use parking_lot::Mutex;
use wasmtime::{Config, Engine, component::Component};

use crate::{
    Bytes, Compiler, ComponentInfo, EngineLimits, Limit, Limits, LoadError, Module, ProcessMemory, pool::Pool,
    process_memory::Reservation, slots,
};

/// How often running calls are checked against their time limit.
pub const TICK: Duration = Duration::from_millis(50);

/// Compiles components. Clones share one engine and one memory budget.
#[derive(Clone)]
pub struct Sandbox(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub engine: Engine,
    pub stack: Bytes,
    pub builtin: Pools,
    pub custom: Pools,
    pub process_memory: ProcessMemory,
    compiler: Mutex<Compiler>,
    slots: Option<Reservation>,
}

/// Whether an engine keeps instance slots, which make calls faster and keep memory resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceSlots {
    /// The engine has slots if the process's memory has room for them.
    IfTheyFit,
    /// Each call maps its own memory.
    Never,
}

/// The memory and instance slots that calls wait for. The built-ins have their own pools, so that no custom plugin can
/// delay them.
pub(crate) struct Pools {
    pub memory: Pool,
    pub slots: Pool,
}

impl Pools {
    fn new(memory: usize, slots: u32) -> Self {
        Self { memory: Pool::new(memory), slots: Pool::new(slots as usize) }
    }
}

/// A component that is part of this program, with its machine code.
#[derive(Clone, Copy)]
pub struct Embedded {
    /// The bytes of the component.
    pub component: &'static [u8],
    code: &'static [u8],
}

impl Embedded {
    /// Pairs a component with its machine code.
    ///
    /// # Safety
    ///
    /// `code` must be what [`precompile`] returned for the component. The code is run without any check.
    #[allow(unsafe_code)]
    pub const unsafe fn new(component: &'static [u8], code: &'static [u8]) -> Self {
        Self { component, code }
    }
}

/// Compiles a component to machine code that runs on every processor of a target, such as `x86_64-unknown-linux-gnu`.
pub fn precompile(component: &[u8], target: &str) -> Result<Vec<u8>, LoadError> {
    let code = config().target(target).and_then(|config| Engine::new(config)?.precompile_component(component));
    code.map_err(|error| LoadError::Invalid(format!("{error:#}")))
}

impl Sandbox {
    /// Starts an engine with no bound but its own budget. `compiler` compiles everything but the built-ins.
    pub fn new(limits: EngineLimits, compiler: Compiler) -> Result<Self, LoadError> {
        Self::within(ProcessMemory::unlimited(), InstanceSlots::IfTheyFit, limits, compiler)
    }

    /// Starts an engine that shares `process_memory` with the other engines of the process.
    pub fn within(
        process_memory: ProcessMemory,
        slots: InstanceSlots,
        limits: EngineLimits,
        compiler: Compiler,
    ) -> Result<Self, LoadError> {
        let mut config = config();
        config.max_wasm_stack(limits.stack.0).async_stack_size(EngineLimits::THREAD_STACK.0);
        let slots = if slots == InstanceSlots::IfTheyFit { process_memory.reserve_slots() } else { None };
        let engine = match slots {
            // If there is too little address space for the slots, each call maps its own memory.
            Some(_) => Engine::new(config.clone().allocation_strategy(slots::pool())).or_else(|_| Engine::new(&config)),
            None => Engine::new(&config),
        };
        let engine = engine.map_err(|error| LoadError::Compiler(format!("{error:#}")))?;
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
            builtin: Pools::new(share, slots::BUILTIN_SLOTS),
            custom: Pools::new(limits.memory_budget.0.saturating_sub(share), slots::CUSTOM_SLOTS),
            process_memory,
            compiler: Mutex::new(compiler),
            slots,
        })))
    }

    /// Returns true if the engine should have instance slots, and there was too little address space for them.
    pub fn lacks_address_space(&self) -> bool {
        self.0.slots.is_some() && self.0.engine.pooling_allocator_metrics().is_none()
    }

    /// Loads a component that is part of this program.
    pub fn load(&self, Embedded { component, code }: Embedded) -> Result<Module, LoadError> {
        // SAFETY: The caller of `Embedded::new` guarantees that the code came from `precompile`.
        #[allow(unsafe_code)]
        let loaded = unsafe { Component::deserialize(&self.0.engine, code) };
        let loaded = loaded.map_err(|error| LoadError::Compiler(format!("{error:#}")))?;
        Module::link(self.clone(), &loaded, &ComponentInfo::read(component)?, None)
    }

    /// Compiles a custom component in a child process. Only one component is compiled at a time.
    pub fn compile(&self, bytes: &[u8], limits: &Limits) -> Result<Module, LoadError> {
        if bytes.len() > limits.module.0 {
            return Err(Limit::Module(limits.module).into());
        }
        let info = ComponentInfo::read(bytes)?;
        info.check()?;
        let memory = &self.0.custom.memory;
        if limits.compile_memory.0 > memory.capacity() {
            return Err(Limit::Budget(limits.compile_memory).into());
        }
        let compiler = self.0.compiler.lock();
        let take = |pool| Pool::take(pool, limits.compile_memory.0, limits.compile_timeout);
        let timeout = Limit::CompileTimeout(limits.compile_timeout);
        let _engine_permit = take(memory).ok_or(timeout)?;
        let granted = take(self.0.process_memory.pool(false)).ok_or(timeout)?;
        let code = compiler.run(bytes, &Limits { compile_memory: Bytes(granted.amount), ..*limits })?;
        let code_memory = self.0.process_memory.reserve_code(code.len())?;
        // SAFETY: `code` is what `precompile_component` wrote, under the same configuration, in a child of this process
        // that exited successfully. The code came through a pipe, so no file or network peer could alter it.
        #[allow(unsafe_code)]
        let component = unsafe { Component::deserialize(&self.0.engine, code) };
        let component = component.map_err(|error| LoadError::Invalid(format!("{error:#}")))?;
        Module::link(self.clone(), &component, &info, Some(code_memory))
    }
}

/// Returns the settings that affect compiled code. The compiler process must use the same settings.
pub fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .epoch_interruption(true)
        // These two settings remove the only ways in which WebAssembly results may differ between processors.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        // A guest explains a trap through its log, and these features would cost memory for every module.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    config
}
