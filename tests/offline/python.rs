//! Tests the example in Python, built with the real componentize-py.

use std::{fs, process::Command};

use celld_testbed::{installed, output, repository};

use crate::support::Folder;

#[test]
fn it_passes_its_cases_within_the_limits_that_they_state() {
    let (folder, example) = (Folder::new(), repository().join("plugins/examples/python"));
    for name in ["app.py", "cases.yaml"] {
        folder.write(name, fs::read(example.join(name)).unwrap());
    }
    let mut build = Command::new(installed("python/bin/componentize-py").unwrap());
    build.current_dir(folder.path()).arg("-d").arg(repository().join("wit"));
    output(build.args(["-w", "capacity-policy", "componentize", "--stub-wasi", "app", "-o", "app.wasm"]), "").unwrap();
    folder.run("plugin inspect app.wasm").ends(1, &["capacity", "raise limits.module"]);
    folder.run("plugin test cases.yaml --plugin app.wasm").ends(0, &["3 passed, 0 failed"]);
}
