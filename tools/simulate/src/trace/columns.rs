//! The names of the columns of a trace.

pub const CPU: &str = "cpu_millicores";
pub const MEMORY: &str = "memory_mib";
pub const HOT_CPU: &str = "hot_cpu_millicores";

/// Columns that set fields of `/state`. The first six are fleet totals; the rest are flags that hold for every member.
pub const STATE_COLUMNS: [&str; 10] = [
    "resident_cells",
    "owned_cells",
    "occupied",
    "capacity_waiting",
    "activation_waiting",
    "restoring",
    "pressured",
    "memory_headroom",
    "draining",
    "rebalance_paused",
];

/// Returns a name in lower case, with one underscore between its words: `CPU (millicores)` becomes `cpu_millicores`.
pub fn normalize_name(name: &str) -> String {
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}
