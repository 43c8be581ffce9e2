//! Compiles the test guests and the example policies that tests load as custom plugins.

fn main() -> anyhow::Result<()> {
    println!("cargo::rerun-if-changed=../guests");
    let guests = ["configurable", "wasi-user", "schema", "wrapper"].map(|name| ("celld-test-guests", name));
    let examples = ["cells-per-member", "placement", "house-rules"];
    celld_guest_build::components(&[&guests[..], &examples.map(|name| ("celld-examples", name))].concat())
}
