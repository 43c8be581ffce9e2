//! Compiles workspace crates to components, from a build script.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};

/// The standard library of this target imports nothing, and every distribution of Rust offers the target.
const TARGET: &str = "wasm32-unknown-unknown";

/// Builds the example targets of these packages, and writes each as `$OUT_DIR/<example>.wasm`.
/// Each entry is a package and one of its examples.
pub fn components(examples: &[(&str, &str)]) -> Result<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var_os("OUT_DIR").context("this must run in a build script")?);
    for source in ["Cargo.toml", "Cargo.lock", "wit", "plugins"] {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }

    // The outer Cargo holds the lock on its own folder. This separate folder is shared by `build`, `check` and every
    // profile.
    let target_dir = out.ancestors().find(|dir| dir.join("CACHEDIR.TAG").exists()).unwrap_or(&out).join("guests");
    let mut cargo = cargo(&workspace)?;
    cargo.current_dir(&workspace).args(["build", "--locked", "--profile", "guest", "--target", TARGET]);
    cargo.arg("--target-dir").arg(&target_dir);
    for (package, example) in examples {
        cargo.args(["--package", package, "--example", example]);
    }
    // These variables are meant for the host's code, or would make this build a lint run.
    for name in
        ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_BUILD_DIR"]
    {
        cargo.env_remove(name);
    }
    // Another build script may be waiting for this folder, and holds one of the outer build's job slots meanwhile.
    cargo.env_remove("CARGO_MAKEFLAGS").arg("--jobs").arg(env::var("NUM_JOBS")?);
    ensure!(cargo.status().context("cannot start cargo")?.success(), "the components did not compile");

    for (_, example) in examples {
        let file = format!("{}.wasm", example.replace('-', "_"));
        let module = fs::read(target_dir.join(TARGET).join("guest/examples").join(&file))?;
        let component = wit_component::ComponentEncoder::default().validate(true).module(&module)?.encode();
        fs::write(out.join(&file), component.with_context(|| format!("cannot make {example} a component"))?)?;
    }
    Ok(())
}

/// Returns the Cargo that runs this script if it has the target. Otherwise, returns the Cargo that `make` installed.
fn cargo(workspace: &Path) -> Result<Command> {
    let tool = |name: &str, default: &str| env::var_os(name).unwrap_or_else(|| default.into());
    let libraries =
        Command::new(tool("RUSTC", "rustc")).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    if Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).is_dir() {
        return Ok(Command::new(tool("CARGO", "cargo")));
    }
    let fallback = workspace.join(".tools/rust/bin");
    if !fallback.join("cargo").exists() {
        bail!("the Rust target {TARGET} is not installed; run `rustup target add {TARGET}` and build again");
    }
    let mut cargo = Command::new(fallback.join("cargo"));
    cargo.env("RUSTC", fallback.join("rustc")).env_remove("LD_LIBRARY_PATH");
    Ok(cargo)
}
