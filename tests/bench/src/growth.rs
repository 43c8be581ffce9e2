//! Measures whether a fleet costs more among 3,000 Bucket fleets than among 1,000, and how soon an edit then takes effect.

use std::{path::Path, time::Duration};

use anyhow::Result;
use serde_json::Value;

use crate::{
    environment::{self, Environment},
    figures::{Times, print_figure, print_result, print_time},
    idle, reactions,
};

const FLEETS_IN_A_NAMESPACE: usize = 50;
const EDITS: usize = 300;

pub fn run(program: &Path) -> Result<()> {
    let environment = Environment::new(program)?;
    let operator = environment.start_operator()?;
    let small = idle::measure("1,000 Bucket fleets in 20 namespaces", &environment, &operator, 0..1000, manifest)?;
    let large = idle::measure("3,000 Bucket fleets in 60 namespaces", &environment, &operator, 1000..3000, manifest)?;
    let before = small.memory.resident() * 1024.0 / 1000.0;
    let after = large.memory.resident() * 1024.0 / 3000.0;
    print_result("memory for each fleet", format_args!("{before:.0} KiB, then {after:.0}"), "no more", after <= before);
    let before = small.busy / 1000;
    let after = large.busy / 3000;
    print_result(
        "CPU a second for each fleet",
        format_args!("{before:.0?}, then {after:.0?}"),
        "no more",
        after <= before,
    );

    let edit = |round| {
        let index = 10 * round;
        reactions::resize(&environment.cluster.api(&namespace(index)), &format!("fleet{index}"))
    };
    let times = (0..EDITS).map(edit).collect::<Result<Times>>()?;
    print_figure("3,000 fleets, edit to workload write, median", format_args!("{:.1?}", times.median()));
    print_time("3,000 fleets, edit to workload write, p99", times.percentile(99), Duration::from_millis(250));
    Ok(())
}

fn namespace(index: usize) -> String {
    format!("fleets-{}", index / FLEETS_IN_A_NAMESPACE)
}

fn manifest(index: usize) -> Value {
    environment::bucket_manifest(&namespace(index), index)
}
