//! Tests the Python projects of `plugin new`, built with the real componentize-py.

use celld_testbed::{Access, Registry};
use serde_json::json;

use crate::support::{
    Folder, assert_has,
    projects::{edit, in_project, new_project},
    text, yaml,
};

fn build_and_test(folder: &Folder) {
    assert_has(&in_project(folder, "make test; make"), &["Ran 1 test", "\nOK\n"]);
    folder.run("plugin test policy/cases.yaml").ends(0, &[" passed, 0 failed"]);
}

#[test]
fn a_new_render_project_passes_its_tests() {
    build_and_test(&new_project("render", "python"));
}

#[test]
fn a_new_healing_project_passes_its_tests() {
    build_and_test(&new_project("healing", "python"));
}

#[test]
fn a_new_validation_project_passes_its_tests() {
    build_and_test(&new_project("validation", "python"));
}

#[test]
fn a_new_capacity_project_passes_its_cases_under_the_limits_that_push_prints_and_shows_an_exception() {
    let folder = new_project("capacity", "python");
    let fault =
        "    if input.applied == 1:\n        logging.warning('only one')\n        json.loads(input.extra)['missing']\n";
    edit(
        &folder,
        "src/policy.py",
        "    sockets = count_sockets(input)\n",
        &format!("{fault}    sockets = count_sockets(input)\n"),
    );
    edit(&folder, "src/policy.py", "import math", "import logging\nimport math");
    assert_has(&in_project(&folder, "make test; make"), &["Ran 1 test", "\nOK\n"]);

    let registry = Registry::start(Access::Open).unwrap();
    let push = format!("plugin push policy/build/policy.wasm {}/policy:v1 --plain-http -o json", registry.host);
    // With the tests' cache of compiled code, there would be no compilation to measure.
    let pushed = folder.run_with(&[(crate::support::COMPILED_CODE, "")], &push, "").ends(0, &[]).json();
    assert_has(text(&pushed["configuration"]), &["# The operator needs a memory limit of"]);
    let configuration = yaml(text(&pushed["configuration"]));
    let mut suite = yaml(&std::fs::read_to_string(folder.path().join("policy/cases.yaml")).unwrap());
    suite["plugin"]["limits"] = configuration["plugins"]["policy"]["limits"].clone();
    suite["sandbox"] = configuration["sandbox"].clone();
    let exception = json!({"members": [{}], "expect": {"error": "failed: KeyError: 'missing'"}});
    suite["cases"].as_array_mut().unwrap().push(exception);
    folder.write("policy/measured.json", suite.to_string());
    folder.run("plugin test policy/measured.json").ends(0, &["4 passed, 0 failed", "WARN only one"]);
}
