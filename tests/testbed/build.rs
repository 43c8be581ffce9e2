//! Compiles the test guests and the example policies.

fn main() -> anyhow::Result<()> {
    println!("cargo::rerun-if-changed=../guests");
    let guests = ["configurable", "wasi-user", "schema"].map(|name| ("celld-test-guests", name));
    let examples = ["business-hours", "cells-per-member", "placement", "maintenance-window", "house-rules"];
    celld_guest_build::components(&[&guests[..], &examples.map(|name| ("celld-examples", name))].concat())
}
