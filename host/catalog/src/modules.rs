//! Compiled code by digest, so that a component is compiled once however many names and configurations use it.

use std::{collections::HashMap, sync::Arc};

use celld_sandbox::{Compiler, Embedded, EngineLimits, Limit, Limits, LoadError, Module, Sandbox};
use parking_lot::Mutex;

use crate::ComponentDigest;

/// One engine, and what it has compiled.
pub struct Modules {
    pub limits: EngineLimits,
    sandbox: Sandbox,
    slots: Mutex<HashMap<ComponentDigest, Arc<Slot>>>,
}

/// Locked while its component is being compiled.
type Slot = Mutex<Option<Compiled>>;

struct Compiled {
    size: usize,
    limits: Limits,
    module: Result<Module, LoadError>,
}

impl Modules {
    pub fn new(limits: EngineLimits, compiler: Compiler) -> Result<Self, LoadError> {
        let sandbox = Sandbox::new(limits, compiler)?;
        if !sandbox.is_pooled() {
            tracing::warn!(
                "plugin calls are slower, as 160 GiB of address space cannot be reserved; raise `ulimit -v`"
            );
        }
        Ok(Self { limits, sandbox, slots: Mutex::default() })
    }

    /// The code of a component that has been compiled, and that fits these limits.
    pub fn get(&self, digest: ComponentDigest, limits: &Limits) -> Option<Module> {
        let slot = self.slots.lock().get(&digest)?.clone();
        let compiled = slot.try_lock()?;
        compiled.as_ref().filter(|compiled| compiled.size <= limits.module.0)?.module.clone().ok()
    }

    /// Blocks. A component that failed is tried again only under other limits, or if the fault was not its own.
    pub fn compile(&self, digest: ComponentDigest, bytes: &[u8], limits: Limits) -> Result<Module, LoadError> {
        self.once(digest, bytes.len(), limits, || self.sandbox.compile(bytes, &limits))
    }

    pub fn load(&self, digest: ComponentDigest, embedded: Embedded, limits: Limits) -> Result<Module, LoadError> {
        self.once(digest, embedded.component.len(), limits, || self.sandbox.load(embedded))
    }

    fn once(
        &self,
        digest: ComponentDigest,
        size: usize,
        limits: Limits,
        make: impl FnOnce() -> Result<Module, LoadError>,
    ) -> Result<Module, LoadError> {
        let slot = self.slots.lock().entry(digest).or_default().clone();
        let mut compiled = slot.lock();
        match compiled.as_ref().map(|compiled| (&compiled.module, compiled.limits == limits)) {
            None
            | Some((Err(LoadError::Compiler(_) | LoadError::Limit(Limit::CompileTimeout(_))), _) | (Err(_), false)) => {
            }
            Some((module, _)) => return module.clone(),
        }
        let module = make();
        *compiled = Some(Compiled { size, limits, module: module.clone() });
        module
    }

    /// Lets go of all other code. It is freed once no pass uses it.
    pub fn retain(&self, is_wanted: impl Fn(&ComponentDigest) -> bool) {
        self.slots.lock().retain(|digest, _| is_wanted(digest));
    }
}
