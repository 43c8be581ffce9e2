//! Tests the rules for stores, images and egress whose verdict depends on what already runs, or on consent.

use serde_json::{Value, json};

use crate::support::{Folder, fleet, items, merged, text, yaml};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    spec: Value,
    /// The spec that `spec` replaces, if the case is an edit.
    old: Option<Value>,
    namespace: Option<String>,
    /// Each finding, as its severity, its field under spec, and the last part of its key.
    finds: Vec<String>,
}

#[test]
fn each_case_has_exactly_its_findings() {
    let source = include_str!("spec_rule_cases.yaml").replace("DIGEST", &"a".repeat(64));
    let cases: Vec<Case> = serde_json::from_value(yaml(&source)["cases"].take()).unwrap();
    let manifest = |index: usize, case: &Case, spec: &Value| {
        fleet(case.namespace.as_deref().unwrap_or("fleets"), &format!("case{index}"), spec.clone())
    };
    let new: Value = cases.iter().enumerate().map(|(index, case)| manifest(index, case, &case.spec)).collect();
    let old: Value =
        cases.iter().enumerate().filter_map(|(index, case)| Some(manifest(index, case, case.old.as_ref()?))).collect();
    let folder = Folder::new();
    folder.write("old.json", old.to_string());
    folder.write("config.yaml", "consent: {metadataEgress: [gke-*], everyNetworkEgress: [open]}");
    let report = folder.pipe("validate -f - --old old.json --config config.yaml -o json", &new.to_string()).json();
    let describe = |finding: &Value| {
        let field = text(&finding["field"]).trim_start_matches("spec.");
        format!("{} {field} {}", text(&finding["severity"]), text(&finding["key"]).rsplit('.').next().unwrap())
    };
    let mut failures = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let own = items(&report["findings"]).iter().filter(|finding| finding["name"] == format!("case{index}"));
        let found: Vec<_> = own.map(describe).collect();
        if found != case.finds {
            failures.push(format!("{}: {found:?}", case.spec));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn without_a_configuration_a_lack_of_consent_is_only_a_warning() {
    let gke = json!({"storage": {"provider": "GCS", "region": null}});
    let validate = |spec: Value| Folder::new().pipe("validate -f -", &fleet("fleets", "shop", spec).to_string());
    validate(gke.clone()).ends(0, &["warning", "consent.metadataEgress"]);
    validate(merged(gke, json!({"priorityClassName": "system-node-critical"}))).ends(1, &["1 error, 1 warning"]);
}

#[test]
fn a_consent_for_a_namespace_that_cannot_exist_is_refused() {
    let folder = Folder::new();
    folder.write("config.yaml", "consent:\n  sharedBuckets:\n    - {bucket: celld, namespaces: ['a, b']}\n");
    let run = folder.pipe("validate -f - --config config.yaml", &fleet("fleets", "shop", json!({})).to_string());
    run.ends(2, &["consent.sharedBuckets[0].namespaces[0]", "no namespace can be called"]);
}
