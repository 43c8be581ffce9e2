//! The units in which a file can give each field, and the values that are absurd for a field's own unit.

use super::columns::{CPU, HOT_CPU, MEMORY, TIME};

const MIB: f64 = 1_048_576.0;

/// Each unit has its spellings and its size in seconds.
const TIME_UNITS: [(&[&str], f64); 6] = [
    (&["s", "seconds"], 1.0),
    (&["ms"], 1e-3),
    (&["us", "µs"], 1e-6),
    (&["ns"], 1e-9),
    (&["min", "minutes"], 60.0),
    (&["h", "hours"], 3600.0),
];
/// The sizes are in millicores.
const CPU_UNITS: [(&[&str], f64); 4] = [
    (&["cores", "core"], 1000.0),
    (&["millicores", "mCPU", "m"], 1.0),
    (&["microcores", "u"], 1e-3),
    (&["nanocores", "n"], 1e-6),
];
/// The sizes are in bytes. The short spellings are those of Kubernetes.
const MEMORY_UNITS: [(&[&str], f64); 9] = [
    (&["bytes", "B"], 1.0),
    (&["KiB", "Ki"], 1024.0),
    (&["MiB", "Mi"], MIB),
    (&["GiB", "Gi"], 1024.0 * MIB),
    (&["TiB", "Ti"], MIB * MIB),
    (&["kB", "KB", "k"], 1e3),
    (&["MB", "M"], 1e6),
    (&["GB", "G"], 1e9),
    (&["TB", "T"], 1e12),
];
/// What Grafana and spreadsheets write after a number to shorten it.
const MULTIPLIERS: [(&[&str], f64); 3] = [(&["K", "k"], 1e3), (&["Mil", "M"], 1e6), (&["Bil"], 1e9)];

/// Returns the units of a field, and the size of the field's own unit.
fn units_of(field: &str) -> (&'static [(&'static [&'static str], f64)], f64) {
    match field {
        TIME => (&TIME_UNITS, 1.0),
        CPU | HOT_CPU => (&CPU_UNITS, 1.0),
        MEMORY => (&MEMORY_UNITS, MIB),
        _ if field.ends_with("_bytes") => (&MEMORY_UNITS, 1.0),
        _ => (&[], 1.0),
    }
}

fn find(units: &[(&[&str], f64)], unit: &str) -> Option<f64> {
    units.iter().find(|(spellings, _)| spellings.contains(&unit)).map(|(_, size)| *size)
}

/// Returns what turns a number in this unit into the field's own unit.
pub fn scale(field: &str, unit: &str) -> Option<f64> {
    let (units, own_size) = units_of(field);
    find(units, unit).map(|size| size / own_size)
}

/// Multiplies a number by a scale. Without the rounding, 1.1 cores would be a little over 1100 millicores.
pub fn convert(number: f64, scale: f64) -> f64 {
    if scale.total_cmp(&1.0).is_eq() { number } else { (number * scale * 1e6).round() / 1e6 }
}

/// Returns the value of a suffix that only shortens a number, as in `1.2 K`.
pub fn multiplier(suffix: &str) -> Option<f64> {
    find(&MULTIPLIERS, suffix)
}

/// Says which units a field takes.
pub fn advice(field: &str) -> String {
    let names: Vec<_> = units_of(field).0.iter().map(|(spellings, _)| spellings[0]).collect();
    if names.is_empty() { "write it with no unit".to_owned() } else { format!("use one of {}", names.join(", ")) }
}

/// Splits a cell into its number and the letters after it. A cell that does not start with a number has no unit.
pub fn split(cell: &str) -> (&str, &str) {
    let number = cell.trim_end_matches(char::is_alphabetic);
    if number.contains(|character: char| character.is_ascii_digit()) {
        (number.trim_end(), &cell[number.len()..])
    } else {
        (cell, "")
    }
}

/// The unit that a field's values seem to have, in place of the field's own.
#[derive(Clone, Copy)]
pub struct Suspicion {
    pub unit: &'static str,
    /// True if no fleet could have the values in the field's own unit. False if that is only unusual.
    pub is_certain: bool,
}

/// Returns a suspicion if the highest value of a field is unlikely in the field's own unit. `max_plausible_memory_mib` is more
/// than the fleet could use.
pub fn suspected_unit(field: &str, highest: f64, max_plausible_memory_mib: f64) -> Option<Suspicion> {
    let certainly = |unit| Some(Suspicion { unit, is_certain: true });
    let perhaps = |unit| Some(Suspicion { unit, is_certain: false });
    // One idle member uses about 10 millicores and 40 MiB. Few fleets have 200 cores, and none has 20,000.
    match field {
        _ if highest <= 0.0 => None,
        CPU | HOT_CPU if highest < 10.0 => certainly("cores"),
        CPU if highest < 200.0 => perhaps("cores"),
        CPU | HOT_CPU if highest > 2e7 => certainly("nanocores"),
        CPU | HOT_CPU if highest > 2e5 => perhaps("microcores"),
        MEMORY if highest < 40.0 => certainly("GiB"),
        MEMORY if highest < 120.0 => perhaps("GiB"),
        MEMORY if highest > 40.0 * MIB => certainly("bytes"),
        MEMORY if highest > max_plausible_memory_mib => certainly("KiB"),
        "rss_bytes" | "in_use_bytes" | "cgroup_current_bytes" | "cgroup_working_set_bytes" if highest < MIB => {
            certainly("MiB")
        }
        _ => None,
    }
}

/// Returns the name of a field's own unit, for a field that has one.
pub fn own_unit(field: &str) -> &'static str {
    match field {
        CPU | HOT_CPU => "millicores",
        MEMORY => "MiB",
        _ => "bytes",
    }
}
