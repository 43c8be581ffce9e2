//! The celld variables that `spec.env` may not set.

/// Variables that follow from other fields of the spec.
pub const RESERVED_NAMES: [&str; 12] = [
    "CELLD_NODE",
    "CELLD_ADVERTISE",
    "CELLD_BUCKET",
    "CELLD_DURABILITY",
    "CELLD_ADDR",
    "CELLD_INTERNAL_ADDR",
    "CELLD_WATCH",
    "CELLD_TTL_MS",
    "CELLD_SHUTDOWN_TOTAL_MS",
    "CELLD_TOKIO_THREADS",
    "CELLD_MAX_RESIDENT_CELLS",
    "CELLD_IDLE_EVICT_S",
];

/// Families of variables that are unsafe to set, or that have a block of their own in the spec.
pub const RESERVED_PREFIXES: [&str; 6] =
    ["CELLD_REEXEC_", "CELLD_UNSAFE_", "CELLD_TEST_", "CELLD_STRICT_", "CELLD_OTEL", "CELLD_EXPORT"];

/// Whether the operator keeps this variable to itself.
pub fn is_reserved(name: &str) -> bool {
    RESERVED_NAMES.contains(&name) || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
