//! Creates the Wasmtime store of one call with its limits, and works out why a call failed.

use wasmtime::{ResourceLimiter, Store, Trap};

use crate::{
    Bytes, Failure, Limit, Limits,
    engine::{Shared, TICK},
    guest_log::LogCollector,
    slots::{MAX_INSTANCES, MAX_MEMORIES, TABLE_ENTRIES},
};

/// The most handles to stub WASI resources that a guest may hold. A guest needs only a few.
const MAX_HANDLES: usize = 1000;

pub struct Host {
    pub log: LogCollector,
    memory_limit: Bytes,
    pub memory_used: usize,
}

pub fn new(shared: &Shared, limits: &Limits) -> wasmtime::Result<Store<Host>> {
    let host = Host { log: LogCollector::new(limits.log), memory_limit: limits.memory, memory_used: 0 };
    let mut store = Store::new(&shared.engine, host);
    store.limiter(|host| host);
    store.set_fuel(limits.fuel)?;
    // The first tick may come at once, so one more is allowed.
    let ticks = limits.timeout.as_millis().div_ceil(TICK.as_millis()) + 1;
    store.set_epoch_deadline(u32::try_from(ticks).unwrap_or(u32::MAX).into());
    store.set_hostcall_fuel(limits.output.0);
    store.set_max_component_handles(MAX_HANDLES);
    Ok(store)
}

/// Returns the limit that ended a call, or else the trap with the guest's own message.
pub fn to_failure(error: &wasmtime::Error, host: &Host, shared: &Shared, limits: &Limits) -> Failure {
    if let Some(limit) = error.downcast_ref::<Limit>() {
        return (*limit).into();
    }
    let cause = format!("{error:#}");
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => Limit::Fuel(limits.fuel).into(),
        Some(Trap::Interrupt) => Limit::Timeout(limits.timeout).into(),
        Some(Trap::StackOverflow) => Limit::Stack(shared.stack).into(),
        // Wasmtime keeps the type of this error private.
        _ if cause.contains("fuel allocated for hostcalls") => Limit::Output(limits.output).into(),
        // Rust keeps a second stack in linear memory. When that stack overflows, the access is out of bounds.
        Some(Trap::MemoryOutOfBounds) => Failure::Trap(format!("{cause}; endless recursion also ends this way")),
        _ => Failure::Trap(
            host.log.trap_message().unwrap_or_else(|| celld_text::clean(&cause, celld_text::MESSAGE_BYTES)),
        ),
    }
}

impl Host {
    /// Counts more memory as used. Past the limit this traps and does not just refuse, so that the error names the
    /// limit and not the guest's reaction to a failed allocation.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory_used = self.memory_used.saturating_add(bytes);
        if self.memory_used > self.memory_limit.0 { Err(Limit::Memory(self.memory_limit).into()) } else { Ok(true) }
    }
}

impl ResourceLimiter for Host {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))?;
        wasmtime::ensure!(desired <= TABLE_ENTRIES, "a table has grown past the limit of {TABLE_ENTRIES} entries");
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_INSTANCES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}
