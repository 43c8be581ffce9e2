//! Plugins that were compiled against a released WIT still run. A failure here is fixed in the host, never by
//! rebuilding a fixture.

use celld_testbed::repository;

use crate::support::Folder;

#[test]
fn guests_of_wit_1_0_0_run_in_every_role() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(repository().join("tests/fixtures/wit-1.0.0"), folder.path().join("v1")).unwrap();
    for guest in ["cargo-component", "wasip2", "no-wasi"] {
        let cases = "v1/render.yaml v1/capacity.yaml v1/healing.yaml v1/validation.yaml";
        folder.run(&format!("plugin test {cases} --plugin v1/{guest}.wasm")).ends(0, &["6 passed, 0 failed"]);
    }
}
