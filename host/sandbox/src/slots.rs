//! Configures the instance slots: address space that is reserved once and reused by one instance after another.
//!
//! Mapping and unmapping a memory costs more than most calls. A slot is wiped before it is used again.

use wasmtime::{Enabled, PoolingAllocationConfig};

/// The most core instances in a component. A Rust guest has 3 to 5 and a Python guest about 20. Each instance costs
/// host memory that no other limit counts.
pub const MAX_INSTANCES: u32 = 100;
/// The most memories in a component. Each memory takes 4 GiB of address space, however small it is.
pub const MAX_MEMORIES: u32 = 4;
/// The slots for custom plugins. With the built-ins' slots they take 128 GiB of address space, which even an arm64
/// kernel with 39-bit addresses has.
pub const CUSTOM_SLOTS: u32 = 28;
pub const BUILTIN_SLOTS: u32 = 4;
/// The bytes of each slot that stay resident. Zeroing this much is cheaper than faulting it in again, and it covers a
/// Rust guest's stack, data and first heap.
const KEPT_RESIDENT: usize = 2 << 20;
/// The bytes of each table that stay resident, which cover a Rust guest's table.
const TABLE_KEPT_RESIDENT: usize = 8 << 10;
/// The most memory that unused slots can keep resident.
pub const RESIDENT_BYTES: usize =
    (CUSTOM_SLOTS + BUILTIN_SLOTS) as usize * (KEPT_RESIDENT + MAX_INSTANCES as usize * TABLE_KEPT_RESIDENT);
/// The unused slots that stay prepared for a module: one for each built-in on each of two cores. Beyond this number, a
/// slot that another module has used is taken first.
const WARM_SLOTS: u32 = 8;
/// The most entries in a table. A Python guest's tables have under 10,000 entries.
pub const TABLE_ENTRIES: usize = 1 << 18;
/// The most bookkeeping for one instance, far above what any module within the size limit needs. This is only a check,
/// and reserves nothing.
const INSTANCE_BYTES: usize = 256 << 20;

pub fn pool() -> PoolingAllocationConfig {
    let slots = CUSTOM_SLOTS + BUILTIN_SLOTS;
    let mut pool = PoolingAllocationConfig::new();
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
        .table_keep_resident(TABLE_KEPT_RESIDENT)
        .pagemap_scan(Enabled::Auto);
    pool
}
