//! Measures the size of the components after gzip, which is how a ConfigMap holds them.

use std::{fs, path::Path, process::Command};

use anyhow::Result;
use celld_sandbox::Role;
use celld_testbed::output;

use crate::figures::print_result;

/// This is the largest component that a client-side `kubectl apply` accepts.
const GOAL_KIB: usize = 190;
const TARGET: &str = "wasm32-wasip2";

pub fn run(operator: &Path) -> Result<()> {
    let operator = operator.canonicalize()?;
    let folder = tempfile::tempdir()?;
    let built = operator.with_file_name("scaffolds");
    for role in Role::ALL {
        report(&format!("built-in {role}"), celld_catalog::embedded(role).component)?;
    }
    for role in Role::ALL {
        let name = format!("new_{role}");
        output(
            Command::new(&operator).args(["plugin", "new", &name, "--role", &role.to_string()]).current_dir(&folder),
            "",
        )?;
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--release", "--target", TARGET, "--target-dir"]).arg(&built);
        output(cargo.current_dir(folder.path().join(&name)), "")?;
        report(&format!("new {role} project"), &fs::read(built.join(format!("{TARGET}/release/{name}.wasm")))?)?;
    }
    Ok(())
}

fn report(name: &str, component: &[u8]) -> Result<()> {
    let size = celld_catalog::source::pack(component)?.len().div_ceil(1024);
    print_result(
        &format!("{name}, gzipped"),
        format_args!("{size} KiB"),
        format_args!("under {GOAL_KIB}"),
        size < GOAL_KIB,
    );
    Ok(())
}
