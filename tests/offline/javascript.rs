//! Tests the TypeScript projects of `plugin new`, built with the real jco.

use serde_json::json;

use crate::support::{
    assert_has,
    projects::{edit, in_project, new_project},
};

#[test]
fn a_new_project_of_each_role_builds_and_passes_its_tests_within_the_default_limits() {
    for role in ["capacity", "render", "healing", "validation"] {
        let folder = new_project(role, "js");
        folder.run("plugin test policy/cases.yaml").ends(2, &["run `npm run build`"]);
        let printed = in_project(&folder, "npm test; npm run build");
        assert_has(&printed, &["pass 1", "fail 0"]);
        assert!(!printed.contains("[WARNING]"), "{printed}");
        folder.run("plugin test policy/cases.yaml").ends(0, &["build/policy.wasm", " passed, 0 failed"]);
        folder.run("plugin refresh policy").ends(0, &["up to date"]);
        assert!(!folder.path().join("policy/vendor/celld/plugins").exists());
    }
}

#[test]
fn an_exception_shows_its_message_and_the_largest_fleet_fits_the_default_limits() {
    let folder = new_project("capacity", "js");
    let faults = "  console.warn('absent:', input.state === undefined, { now: input.now });
        if (input.applied === 1) { JSON.parse(input.extra).missing.field; }
        if (input.applied === 2) { throw new Error('two is too few'); }
        const sockets = countSockets(input);";
    edit(&folder, "src/policy.ts", "  const sockets = countSockets(input);", faults);
    in_project(&folder, "npm run build");
    let state: serde_json::Value = serde_json::from_str(include_str!("../bench/src/state.json")).unwrap();
    let member = json!({"state": crate::support::merged(state, json!({"node_load": {"host_websockets": 10}}))});
    let cases = [
        json!({"members": [{}], "expect": {"error": "TypeError: cannot read property 'field' of undefined"}}),
        json!({"members": [{}, {}], "expect": {"error": "failed: two is too few"}}),
        json!({"members": vec![member; 100], "expect": {"message": "1000 WebSockets"}}),
    ];
    let suite = json!({"role": "capacity", "plugin": {"settings": {"socketsPerMember": 10}}, "cases": cases});
    folder.write("policy/faults.json", suite.to_string());
    folder.run("plugin test policy/faults.json").ends(0, &["3 passed", r#"WARN absent: true {"now":1767614400000}"#]);
    folder.run("plugin configmap policy/build/policy.wasm --name policy-v1").ends(0, &["kind: ConfigMap"]);
}
