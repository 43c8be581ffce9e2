//! Compiles the built-in policies to components, and those to machine code, so that a start compiles nothing.

use std::{env, fs, path::PathBuf};

const ROLES: [(&str, &str); 4] = [
    ("celld-render", "render"),
    ("celld-capacity", "capacity"),
    ("celld-healing", "healing"),
    ("celld-validation", "validation"),
];

fn main() -> anyhow::Result<()> {
    celld_guest_build::components(&ROLES)?;
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    for (_, role) in ROLES {
        let code = celld_sandbox::precompile(&fs::read(out.join(format!("{role}.wasm")))?, &target)?;
        fs::write(out.join(format!("{role}.code")), code)?;
    }
    Ok(())
}
