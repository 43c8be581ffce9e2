//! The celld variables that `spec.env` may not set.

/// The operator sets these variables itself, or derives them from other fields of the spec.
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

/// Variables with these prefixes are unsafe to set, or have their own block in the spec.
pub const RESERVED_PREFIXES: [&str; 6] =
    ["CELLD_REEXEC_", "CELLD_UNSAFE_", "CELLD_TEST_", "CELLD_STRICT_", "CELLD_OTEL", "CELLD_EXPORT"];

/// Returns true if `spec.env` may not set this variable.
pub fn is_reserved(name: &str) -> bool {
    RESERVED_NAMES.contains(&name) || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
