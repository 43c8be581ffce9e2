//! Compiles the test guests.

fn main() -> anyhow::Result<()> {
    println!("cargo::rerun-if-changed=../guests");
    celld_guest_build::components(&[("celld-test-guests", "unruly"), ("celld-test-guests", "wasi-user")])
}
