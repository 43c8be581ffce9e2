//! Measures the memory that a small install, a further namespace and a large spec take.

use std::{ops::Range, path::Path, thread, time::Duration};

use anyhow::Result;
use celld_testbed::Operator;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Programs,
    environment::{self, Environment},
    figures::{print_figure, print_ratio, print_result},
    usage::Memory,
};

/// In this time each member is sampled twice.
const SETTLING_TIME: Duration = Duration::from_secs(30);

pub fn run(programs: &Programs) -> Result<()> {
    let each = further_namespace("the operator", &programs.operator)?;
    print_result("each further namespace", format_args!("{each:.2} MiB"), "under 0.2", each < 0.2);
    let large = large_specs("the operator", &programs.operator)?;
    if let Some(baseline) = &programs.baseline {
        further_namespace("the baseline", baseline)?;
        print_ratio("memory with large specs", large / large_specs("the baseline", baseline)?, ..=0.5);
    }
    Ok(())
}

/// Returns the MiB that a namespace with one fleet of one member adds, from 10 such namespaces to 110.
fn further_namespace(title: &str, program: &Path) -> Result<f64> {
    let environment = Environment::new(program)?;
    let operator = environment.start_operator()?;
    let manifest = |index| {
        let mut fleet = environment::bucket_manifest(&format!("team-{index}"), index);
        fleet["spec"]["replicas"] = 1.into();
        fleet["spec"]["placement"] = json!({"mode": "Relaxed", "zones": ["us-east-1a"], "azCount": 1});
        fleet
    };
    let few = add_fleets(&environment, &operator, 0..10, manifest)?;
    print_figure(&format!("{title}, 10 namespaces"), few);
    let many = add_fleets(&environment, &operator, 10..110, manifest)?;
    let each = (many.resident() - few.resident()) / 100.0;
    print_figure(&format!("{title}, 110 namespaces"), format_args!("{many}; {each:.2} MiB for each further one"));
    Ok(each)
}

/// Returns the MiB that the operator takes with 100 fleets, each of which has 32 variables of 4 KiB.
fn large_specs(title: &str, program: &Path) -> Result<f64> {
    let environment = Environment::new(program)?;
    let operator = environment.start_operator()?;
    let manifest = |index| {
        // Every value is different, and is as hard to compress as a key in hex digits.
        let variable = |number| {
            let digest = |part| hex::encode(Sha256::digest(format!("{index} {number} {part}")));
            json!({"name": format!("CELLD_VAR_{number}"), "value": (0..64).map(digest).collect::<String>()})
        };
        let mut fleet = environment::manifest(&format!("fleets-{}", index / 50), index);
        fleet["spec"]["env"] = (0..32).map(variable).collect();
        fleet
    };
    let memory = add_fleets(&environment, &operator, 0..100, manifest)?;
    print_figure(&format!("{title}, 100 fleets with 128 KiB of env"), memory);
    Ok(memory.resident())
}

fn add_fleets(
    environment: &Environment,
    operator: &Operator,
    indexes: Range<usize>,
    manifest: impl Fn(usize) -> Value,
) -> Result<Memory> {
    let ((), memory) = Memory::after(operator, || {
        environment::create_fleets(&environment.cluster, indexes, manifest)?;
        thread::sleep(SETTLING_TIME);
        Ok(())
    })?;
    Ok(memory)
}
