//! Divides the container's memory limit, so that all the engines of a process together stay within it.
//!
//! | Part | Size |
//! |---|---|
//! | The operator itself | 128 MiB, or half of a limit below 256 MiB |
//! | The instance slots of one engine | 89 MiB, if that still leaves the default budget for plugins |
//! | Calls of the built-ins | 32 MiB |
//! | Calls, compilations and compiled code of custom plugins, shadows included | The rest |

use std::sync::Arc;

use crate::{Bytes, EngineLimits, Limit, pool::Pool, slots};

/// With a thousand fleets, the operator has about 100 MiB that the kernel cannot reclaim. The performance page has the
/// measured figures.
const OPERATOR: Bytes = Bytes::mib(128);
/// Compiled code may never take this part of the custom plugins' memory, which is enough for two calls.
const KEPT_FOR_CALLS: Bytes = Bytes::mib(32);

/// The memory that the plugins of a whole process may use. Clones share it.
#[derive(Clone)]
pub struct ProcessMemory(Arc<Pools>);

struct Pools {
    budget: Option<Bytes>,
    builtin: Pool,
    custom: Pool,
    /// Each engine that has instance slots takes one from this pool.
    engines_with_slots: Pool,
}

/// Keeps a part of the process's memory for as long as it lives.
pub(crate) struct Reservation {
    pools: Arc<Pools>,
    pool: fn(&Pools) -> &Pool,
    pub amount: usize,
}

impl ProcessMemory {
    /// The smallest container that leaves custom plugins any room.
    pub const SMALLEST_LIMIT: Bytes = Bytes::mib(128);

    /// Returns memory with no bound but each engine's own budget.
    pub fn unlimited() -> Self {
        // Half of the largest number leaves room for sums.
        let pool = || Pool::new(usize::MAX / 2);
        Self(Arc::new(Pools { budget: None, builtin: pool(), custom: pool(), engines_with_slots: pool() }))
    }

    /// Returns what a container with this memory limit leaves for plugins.
    pub fn within(container_limit: Bytes) -> Self {
        let limit = container_limit.max(Self::SMALLEST_LIMIT).0;
        let for_plugins = limit - OPERATOR.0.min(limit / 2);
        let has_slots = for_plugins >= slots::RESIDENT_BYTES + EngineLimits::default().memory_budget.0;
        let budget = if has_slots { for_plugins - slots::RESIDENT_BYTES } else { for_plugins };
        Self(Arc::new(Pools {
            budget: Some(Bytes(budget)),
            builtin: Pool::new(EngineLimits::BUILTIN_SHARE.0),
            custom: Pool::new(budget - EngineLimits::BUILTIN_SHARE.0),
            engines_with_slots: Pool::new(has_slots.into()),
        }))
    }

    /// Returns a container limit that leaves at least this budget for plugins.
    pub fn limit_for(budget: Bytes) -> Bytes {
        Bytes(OPERATOR.0 + slots::RESIDENT_BYTES + budget.0)
    }

    /// Returns the memory for calls, compilations and compiled code, or `None` if there is no limit.
    pub fn budget(&self) -> Option<Bytes> {
        self.0.budget
    }

    pub(crate) fn pool(&self, is_builtin: bool) -> &Pool {
        if is_builtin { &self.0.builtin } else { &self.0.custom }
    }

    /// Reserves the memory of one engine's instance slots, if there is room for them.
    pub(crate) fn reserve_slots(&self) -> Option<Reservation> {
        self.reserve(|pools| &pools.engines_with_slots, 1, 0)
    }

    /// Reserves the memory of a custom plugin's compiled code.
    pub(crate) fn reserve_code(&self, size: usize) -> Result<Reservation, Limit> {
        // In the smallest container, all of the custom plugins' memory would otherwise be kept for calls.
        let kept = KEPT_FOR_CALLS.0.min(self.0.budget.map_or(0, |budget| budget.0 / 4));
        self.reserve(|pools| &pools.custom, size, kept).ok_or(Limit::Container(Bytes(size)))
    }

    fn reserve(&self, pool: fn(&Pools) -> &Pool, amount: usize, kept: usize) -> Option<Reservation> {
        pool(&self.0).shrink(amount, kept).then(|| Reservation { pools: self.0.clone(), pool, amount })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        (self.pool)(&self.pools).grow(self.amount);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_operator_the_slots_and_the_budget_add_up_to_the_limit() {
        for (limit, expected_budget, has_slots) in
            [(128, 64, false), (256, 128, false), (400, 272, false), (409, 192, true), (512, 295, true)]
        {
            let memory = ProcessMemory::within(Bytes::mib(limit));
            let slots = memory.reserve_slots();
            assert_eq!((memory.budget(), slots.is_some()), (Some(Bytes::mib(expected_budget)), has_slots), "{limit}");
            assert!(memory.reserve_slots().is_none(), "{limit}");
        }
    }

    #[test]
    fn compiled_code_takes_memory_from_calls_until_it_is_dropped() {
        let memory = ProcessMemory::within(Bytes::mib(256));
        let code = memory.reserve_code(Bytes::mib(60).0).unwrap();
        assert_eq!(memory.pool(false).capacity(), Bytes::mib(36).0);
        assert!(memory.reserve_code(Bytes::mib(5).0).is_err());
        drop(code);
        assert_eq!(memory.pool(false).capacity(), Bytes::mib(96).0);
    }
}
