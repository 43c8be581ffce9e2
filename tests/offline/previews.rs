//! Tests previews in `validate` and `plugin test`, and the catalogue of their refusals.

use std::collections::{BTreeMap, BTreeSet};

use celld_sdk::{
    testing,
    validation::{Operation, User, ValidationPolicy},
};
use celld_testbed::{guests, repository};
use serde_json::{Value, json};

use crate::support::{Folder, items, merged, text, yaml};

fn example() -> String {
    std::fs::read_to_string(repository().join("examples/preview.yaml")).unwrap()
}

#[test]
fn validate_holds_previews_to_the_schema_the_policy_and_each_other() {
    let (folder, example) = (Folder::new(), example());
    folder.pipe("validate -f -", &example).ends(0, &["valid: 3 objects, 0 errors, 0 warnings"]);
    folder
        .pipe("validate -f -", &example.replace("source: feature", "sorce: feature"))
        .ends(1, &["CelldPreview search-box", "did you mean source?"]);
    folder.pipe("validate -f -", &example.replace("{name: default,", "{name: other,")).ends(1, &["name it default"]);
    folder
        .pipe("validate -f -", &format!("{example}  ttlSeconds: 600000\n"))
        .ends(1, &["<stdin>:37", "use at most 259200"]);
    let alone = example.rsplit("---").next().unwrap();
    folder.pipe("validate -f -", alone).ends(0, &["warning", "there is no fleet docs"]);
    let two =
        format!("{}---{}", example.replace("User: 5", "User: 1"), alone.replace("name: search-box", "name: second"));
    folder.pipe("validate -f -", &two).ends(1, &["CelldPreview second: spec.owner", "1 error"]);
    folder.write("old.yaml", &example);
    folder
        .pipe("validate -f - --old old.yaml", &example.replace("{name: docs}", "{name: web}"))
        .ends(1, &["preview fleet reference is immutable"]);
}

/// Returns the example with further previews of these owners. The previews' names sort in the same order.
fn example_with_previews(owners: impl IntoIterator<Item = String>) -> Vec<Value> {
    let mut objects: Vec<_> =
        celld_manifest::read(example().as_bytes()).unwrap().into_iter().map(|it| it.value).collect();
    let preview = objects.pop().unwrap();
    objects.extend(owners.into_iter().enumerate().map(|(index, owner)| {
        merged(preview.clone(), json!({"metadata": {"name": format!("p{index:04}")}, "spec": {"owner": owner}}))
    }));
    objects
}

#[test]
fn a_preview_that_is_over_one_quota_does_not_count_against_another() {
    let mut objects = example_with_previews(["a", "a", "a", "b", "c", "d"].map(str::to_owned));
    objects[1] = merged(objects[1].clone(), json!({"spec": {"maxPreviewsPerUser": 1, "maxPreviewsPerWorkspace": 3}}));
    Folder::new()
        .pipe("validate -f -", &json!(objects).to_string())
        .ends(1, &["p0001: spec.owner", "p0002: spec.owner", "p0005: spec.workspace", "3 errors"]);
}

#[test]
fn validate_counts_three_thousand_previews_against_a_quota() {
    let mut objects = example_with_previews((0..3000).map(|index| format!("user-{}", index / 5)));
    objects[1] = merged(objects[1].clone(), json!({"spec": {"maxPreviewsPerWorkspace": 2999, "quota": null}}));
    Folder::new().pipe("validate -f -", &json!(objects).to_string()).ends(1, &["p2999: spec.workspace", "1 error"]);
}

#[test]
fn a_teams_own_plugin_sees_previews() {
    let folder = Folder::new();
    folder.write("configurable.wasm", guests::CONFIGURABLE);
    let cases = json!([{"preview": {}, "expect": {"valid": false}}, {"preview": {"metadata": {"labels": {"team": "a"}}}, "expect": {"valid": true}}]);
    folder.write("cases.yaml", json!({"role": "validation", "plugin": {"file": "configurable.wasm", "settings": {"requireLabel": "team"}}, "cases": cases}).to_string());
    folder.run("plugin test cases.yaml").ends(0, &["2 passed"]);
}

#[test]
fn validate_checks_the_fleet_that_a_preview_would_get_with_the_labels_that_it_inherits() {
    let validate = |label: &str| {
        let folder = Folder::new();
        let plugin = json!({"file": "configurable.wasm", "settings": {"requireLabel": label}});
        folder.configure(&json!({"plugins": {"rules": plugin}, "bindings": [{"validation": ["rules"]}]}));
        let objects = celld_manifest::read(example().as_bytes()).unwrap();
        let labelled = objects.into_iter().map(|it| merged(it.value, json!({"metadata": {"labels": {label: "web"}}})));
        folder.pipe("validate -f - --config config.yaml", &labelled.collect::<Value>().to_string())
    };
    validate("team").ends(0, &["0 errors"]);
    validate("argocd.argoproj.io/instance")
        .ends(1, &["CelldPreview search-box", "the preview's fleet would not be valid"]);
}

/// Returns every finding of the built-in for the cases of `preview_cases.yaml`, by the finding's key.
fn findings_by_key() -> BTreeMap<String, celld_sdk::validation::Finding> {
    let objects: Vec<_> = celld_manifest::read(example().as_bytes()).unwrap().into_iter().map(|it| it.value).collect();
    let [fleet, policy, preview] = &objects[..] else { panic!("the example has changed") };
    let cases = yaml(include_str!("preview_cases.yaml"));
    let findings = items(&cases).iter().flat_map(|case| {
        let changed =
            |base: &Value, key: &str| merged(base.clone(), case.get(key).cloned().unwrap_or(json!({}))).to_string();
        let mut input = testing::validation_input(&testing::fleet(json!({})));
        (input.kind, input.object, input.extra) =
            ("CelldPreview".to_owned(), changed(preview, "preview"), changed(&json!({}), "extra"));
        input.old_object = case.get("old").map(|_| changed(preview, "old"));
        input.operation = if input.old_object.is_some() { Operation::Update } else { Operation::Create };
        input.user = Some(User { name: "me".to_owned(), groups: Vec::new() });
        input.related = vec![changed(policy, "policy")];
        input.related.extend((case.get("fleet") != Some(&Value::Null)).then(|| changed(fleet, "fleet")));
        let found = celld_validation::Builtin::default().validate(&input).unwrap();
        let keys: Vec<_> = found.iter().map(|it| it.key.trim_start_matches("celld.preview.")).collect();
        assert_eq!(json!(keys), case["keys"], "{case}");
        found
    });
    findings.map(|finding| (finding.key.clone(), finding)).collect()
}

#[test]
fn the_catalogue_has_every_key_and_parameter_in_both_languages() {
    let printed = Folder::new().run("messages").ends(0, &["model-written"]).json();
    let (catalogue, findings_by_key) = (printed["messages"].as_object().unwrap(), findings_by_key());
    assert!(catalogue.keys().eq(findings_by_key.keys()), "{:?}", findings_by_key.keys());
    // This check ensures that no rule is left out of both the cases and the catalogue.
    let sources = std::fs::read_dir(repository().join("plugins/validation/src/preview")).unwrap();
    let rules: usize =
        sources.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap().matches(": Rule =").count()).sum();
    assert_eq!(rules, catalogue.len());
    for (key, finding) in findings_by_key {
        let (entry, names) =
            (&catalogue[&key], finding.params.iter().map(|(name, _)| name.as_str()).collect::<BTreeSet<_>>());
        assert_eq!(entry["params"], json!(names), "{key}");
        for language in ["en", "ar"] {
            assert_eq!(
                text(&entry[language]).split(['{', '}']).skip(1).step_by(2).collect::<BTreeSet<_>>(),
                names,
                "{key} in {language}"
            );
        }
        let fill = |sentence: String, (name, value): &(String, String)| sentence.replace(&format!("{{{name}}}"), value);
        assert_eq!(
            finding.params.iter().fold(text(&entry["en"]).to_owned(), fill),
            format!("{}; {}", finding.message, finding.remedy)
        );
        assert!(text(&entry["ar"]).contains(|c| ('\u{600}'..='\u{6ff}').contains(&c)), "{key}");
    }
}
