//! Tests `plugin test`.

use celld_testbed::guests;
use serde_json::json;

use crate::support::{Folder, Run, items};

fn test(cases: &str, flags: &str) -> Run {
    let folder = Folder::new();
    folder.write("policy/configurable.wasm", guests::CONFIGURABLE);
    folder.write("policy/cases.yaml", format!("plugin: {{file: configurable.wasm}}\n{cases}"));
    folder.run(&format!("plugin test policy/cases.yaml {flags}"))
}

#[test]
fn a_wrong_answer_a_refusal_and_a_trap_each_fail_their_own_case() {
    let cases = "role: healing
cases:
  - {name: right, expect: {verdict: nothing}}
  - {name: wrong, expect: {verdict: restart}}
  - {name: refused, settings: {replaceDisk: 1}, expect: {verdict: replaceDisk}}
  - {name: foreseen, settings: {replaceDisk: 1}, expect: {refused: replace-disk}}
  - {name: spins, settings: {spin: -1}, expect: {verdict: nothing}}
  - {name: unsettled, settings: {spinn: 1}, expect: {verdict: nothing}}
  - {name: no refusal, expect: {refused: replace-disk}}
";
    let words = [
        "ok    right",
        "FAIL  wrong (policy/cases.yaml:5)\n        verdict: expected \"restart\", got \"nothing\"",
        "member shop-1",
        "fuel limit",
        "does not accept its settings",
        "2 passed, 5 failed",
    ];
    test(cases, "").ends(1, &words);
    let report = test(cases, "-o json").json();
    let passed: Vec<_> = items(&report["cases"]).iter().map(|case| &case["passed"]).collect();
    assert_eq!(passed, [true, false, false, true, false, false, false]);
    assert_eq!((&report["failed"], &report["cases"][0]["actual"]["reason"]), (&json!(5), &json!("AsTold")));
}

#[test]
fn findings_are_matched_one_to_one() {
    let case = |findings: &str| format!("  - {{settings: {{requireLabel: team}}, expect: {{findings: {findings}}}}}\n");
    let cases = ["[{key: test.label}]", "[{key: test.label}, {key: test.label}]", "[{remdy: null}]", "[]"].map(case);
    test(&format!("role: validation\ncases:\n{}", cases.concat()), "").ends(1, &["ok    case 1", "1 passed, 3 failed"]);
}

#[test]
fn a_case_that_would_check_nothing_is_refused_with_its_line() {
    for (cases, expected) in [
        ("role: capacity\ncases: []", "cases.yaml:3: cases: there is no case"),
        ("role: capacity\ncases:\n  - name: a", "cases.yaml:4: cases[0].expect: the case expects nothing"),
        ("role: capacity\ncases:\n  - expect: {verdikt: hold}", "did you mean verdict?"),
        ("role: render\ncases:\n  - {members: [{}], expect: {pod: {}}}", "a render plugin is not given this"),
        (
            "role: capacity\ncases:\n  - {members: [{cpu: 1}], expect: {count: 1}}",
            "cases[0].members[0].cpu: unknown key",
        ),
        (
            "role: capacity\nfleet: {spec: {replicas: 0}}\ncases: [{expect: {count: 1}}]",
            "cases.yaml:3: fleet.spec.replicas",
        ),
        ("role: scaling\ncases: []", "cases.yaml:2: role"),
    ] {
        test(cases, "").ends(2, &[expected]);
    }
    test("role: capacity\ncases: [{expect: {error: not}}]", "--plugin policy/cases.yaml")
        .ends(2, &["it is not WebAssembly"]);
}
