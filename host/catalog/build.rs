//! Compiles the plugins that ship in the program to components. The default plugin of each role is also compiled to
//! machine code, so that an operator with no configuration compiles nothing at start-up.

use std::{env, fs, path::PathBuf};

const ROLES: [(&str, &str); 4] = [
    ("celld-render", "render"),
    ("celld-capacity", "capacity"),
    ("celld-healing", "healing"),
    ("celld-validation", "validation"),
];

const EXAMPLES: [&str; 6] =
    ["business-hours", "cells-per-member", "house-rules", "maintenance-window", "patch", "placement"];

fn main() -> anyhow::Result<()> {
    celld_guest_build::components(&[&ROLES[..], &EXAMPLES.map(|name| ("celld-examples", name))].concat())?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    anyhow::ensure!(
        cfg!(feature = "cross-build") || env::var("CARGO_CFG_TARGET_ARCH")? == env::consts::ARCH,
        "{target} has another processor than this machine; add `--features cross-build`, or run `make dist ARCH=...`"
    );
    for (_, role) in ROLES {
        let code = celld_sandbox::precompile(&fs::read(out.join(format!("{role}.wasm")))?, &target)?;
        fs::write(out.join(format!("{role}.code")), code)?;
    }
    Ok(())
}
