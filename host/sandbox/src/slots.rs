//! Address space that is set aside once and handed to one instance after another.
//!
//! Mapping and unmapping a memory costs more than most calls. A slot is wiped before it is used again.

use wasmtime::{Enabled, PoolingAllocationConfig};

/// A Rust guest has 3 to 5 core instances and a Python guest about 20. Each costs host memory that no other
/// limit counts.
pub const MAX_INSTANCES: u32 = 100;
/// Each memory takes 4 GiB of address space, however small it is.
pub const MAX_MEMORIES: u32 = 4;
/// With the built-ins', 128 GiB of address space, which even an arm64 kernel with 39-bit addresses has.
pub const OUTSIDE_SLOTS: u32 = 28;
pub const BUILTIN_SLOTS: u32 = 4;
/// Wiping this much by hand is cheaper than faulting it in again. It covers a Rust guest's stack, data and first heap.
const KEPT_RESIDENT: usize = 2 << 20;
/// One for each built-in on each of two cores. Past that, a slot that another module has used is taken first.
const WARM_SLOTS: u32 = 8;
/// A Python guest's tables have under 10,000 entries.
pub const TABLE_ENTRIES: usize = 1 << 18;
/// Far above the bookkeeping of any module within the size limit. It is a check, and reserves nothing.
const INSTANCE_BYTES: usize = 256 << 20;

pub fn pool() -> PoolingAllocationConfig {
    let (slots, mut pool) = (OUTSIDE_SLOTS + BUILTIN_SLOTS, PoolingAllocationConfig::new());
    pool.total_memories(slots)
        .total_component_instances(slots)
        .total_core_instances(slots * MAX_INSTANCES)
        .total_tables(slots * MAX_INSTANCES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_tables_per_module(MAX_INSTANCES)
        .max_tables_per_component(MAX_INSTANCES)
        .max_core_instance_size(INSTANCE_BYTES)
        .max_component_instance_size(INSTANCE_BYTES)
        .table_elements(TABLE_ENTRIES)
        .max_unused_warm_slots(WARM_SLOTS)
        .linear_memory_keep_resident(KEPT_RESIDENT)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}
