//! A few minutes of the fault campaign. `make campaign` runs all of it.

use std::path::Path;

use celld_campaign::{Schedule, conduct};

use crate::support::PROGRAM;

/// Between them they have every fault but the silent watch, which takes over three minutes to be noticed.
const SEEDS: [u64; 11] = [2, 13, 28, 95, 110, 136, 151, 259, 382, 397, 423];

#[test]
fn no_fault_breaks_a_promise_or_changes_the_ending() {
    let report = conduct(Path::new(PROGRAM), &SEEDS.map(Schedule::of), 8, |_| ()).unwrap();
    assert!(report.is_clean() && report.injected() == SEEDS.len(), "{report}");
}
