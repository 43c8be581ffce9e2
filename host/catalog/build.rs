//! Compiles the built-in policies to components and then to machine code, so that the operator compiles nothing at
//! start-up.

use std::{env, fs, path::PathBuf};

const ROLES: [(&str, &str); 4] = [
    ("celld-render", "render"),
    ("celld-capacity", "capacity"),
    ("celld-healing", "healing"),
    ("celld-validation", "validation"),
];

fn main() -> anyhow::Result<()> {
    celld_guest_build::components(&ROLES)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    for (_, role) in ROLES {
        let code = celld_sandbox::precompile(&fs::read(out.join(format!("{role}.wasm")))?, &target)?;
        fs::write(out.join(format!("{role}.code")), code)?;
    }
    Ok(())
}
