//! Keeps compiled code by digest, so that a component is compiled once however many names and configurations use it.

use std::{collections::HashMap, sync::Arc};

use celld_sandbox::{
    Compiler, Embedded, EngineLimits, InstanceSlots, Limit, Limits, LoadError, Module, ProcessMemory, Sandbox,
};
use parking_lot::Mutex;

use crate::ComponentDigest;

/// One engine and the components that it has compiled.
pub struct Modules {
    pub limits: EngineLimits,
    sandbox: Sandbox,
    entries: Mutex<HashMap<ComponentDigest, Arc<Entry>>>,
}

/// The result of compiling one component. It stays locked while the component is being compiled.
type Entry = Mutex<Option<Compiled>>;

struct Compiled {
    size: usize,
    limits: Limits,
    module: Result<Module, LoadError>,
}

impl Modules {
    pub fn new(
        memory: &ProcessMemory,
        slots: InstanceSlots,
        limits: EngineLimits,
        compiler: Compiler,
    ) -> Result<Self, LoadError> {
        let sandbox = Sandbox::within(memory.clone(), slots, limits, compiler)?;
        if sandbox.lacks_address_space() {
            tracing::warn!(
                "plugin calls are slower, because 160 GiB of address space cannot be reserved; raise `ulimit -v`"
            );
        }
        Ok(Self { limits, sandbox, entries: Mutex::default() })
    }

    /// Returns the code of a component if it has been compiled and its size is within `limits`.
    pub fn get(&self, digest: ComponentDigest, limits: &Limits) -> Option<Module> {
        let entry = self.entries.lock().get(&digest)?.clone();
        let compiled = entry.try_lock()?;
        compiled.as_ref().filter(|compiled| compiled.size <= limits.module.0)?.module.clone().ok()
    }

    /// Compiles a component unless it is already compiled, and blocks meanwhile. A component that failed is tried again
    /// only under different limits, if the compiler failed to run or timed out, or if there was no room for its code.
    pub fn compile(&self, digest: ComponentDigest, bytes: &[u8], limits: Limits) -> Result<Module, LoadError> {
        self.get_or_compile(digest, bytes.len(), limits, || self.sandbox.compile(bytes, &limits))
    }

    pub fn load(&self, digest: ComponentDigest, embedded: Embedded, limits: Limits) -> Result<Module, LoadError> {
        self.get_or_compile(digest, embedded.component.len(), limits, || self.sandbox.load(embedded))
    }

    fn get_or_compile(
        &self,
        digest: ComponentDigest,
        size: usize,
        limits: Limits,
        make: impl FnOnce() -> Result<Module, LoadError>,
    ) -> Result<Module, LoadError> {
        let entry = self.entries.lock().entry(digest).or_default().clone();
        let mut compiled = entry.lock();
        if let Some(previous) = compiled.as_ref() {
            let should_retry = match &previous.module {
                Ok(_) => false,
                Err(LoadError::Compiler(_) | LoadError::Limit(Limit::CompileTimeout(_) | Limit::Container(_))) => true,
                Err(_) => previous.limits != limits,
            };
            if !should_retry {
                return previous.module.clone();
            }
        }
        let module = make();
        *compiled = Some(Compiled { size, limits, module: module.clone() });
        module
    }

    /// Drops the code of every component that is not wanted. The memory is freed once no reconcile uses the code.
    pub fn retain(&self, is_wanted: impl Fn(&ComponentDigest) -> bool) {
        self.entries.lock().retain(|digest, _| is_wanted(digest));
    }
}
