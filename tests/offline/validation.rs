//! Tests what the validation plugins add to the CRD, through `celld-operator validate`.

use serde_json::{Value, json};

use crate::support::{Folder, Run, assert_has, fleet, items, merged, text, yaml};

fn validate(fleets: &[Value]) -> Run {
    Folder::new().pipe("validate -f - -o json", &Value::from(fleets).to_string())
}

/// Returns each finding for a fleet, as `severity field key`.
fn findings(report: &Value, name: &str) -> Vec<String> {
    let own = items(&report["findings"]).iter().filter(|finding| finding["name"] == name);
    own.map(|finding| {
        format!(
            "{} {} {}",
            text(&finding["severity"]),
            text(&finding["field"]),
            text(&finding["key"]).trim_start_matches("celld.fleet.")
        )
    })
    .collect()
}

#[test]
fn each_check_finds_its_fault_and_no_other() {
    let cases = yaml(include_str!("validation_cases.yaml"));
    let name = |index| format!("case{index}");
    let fleets: Vec<_> =
        items(&cases).iter().enumerate().map(|(index, case)| fleet("fleets", &name(index), case[1].clone())).collect();
    let report = validate(&fleets).json();
    for (index, case) in items(&cases).iter().enumerate() {
        let expected: Vec<_> = case[0].as_str().map(|finding| format!("error spec.{finding}")).into_iter().collect();
        let mut found = findings(&report, &name(index));
        found.retain(|finding| !finding.ends_with("storage.sharedBucket"));
        assert_eq!(found, expected, "{}", case[1]);
    }
}

#[test]
fn every_fault_is_reported_with_its_file_line_field_and_remedy() {
    let folder = Folder::new();
    let manifest = std::fs::read_to_string(celld_testbed::repository().join("examples/bucket-fleet.yaml")).unwrap();
    let manifest =
        manifest.replace("replicas: 2", "replicas: 1") + "  execution:\n    memoryRequest: 2Gi\n    cpuLimt: 1\n";
    folder.write("fleet.yaml", manifest);
    let run = folder.run("validate -f fleet.yaml");
    let expected = "\
fleet.yaml:9: error: CelldFleet chat: spec.replicas: there are fewer replicas than zones; raise replicas to the number of zones or more
fleet.yaml:20: error: CelldFleet chat: spec.execution.memoryRequest: the request 2Gi is above the default limit of 1Gi; set memoryLimit to 2Gi or more
fleet.yaml:21: error: CelldFleet chat: spec.execution.cpuLimt: unknown field; did you mean cpuLimit?
invalid: 1 object, 3 errors, 0 warnings
";
    assert_eq!((run.code, run.out.as_str()), (1, expected));
}

#[test]
fn a_missing_image_is_only_a_warning() {
    let run = validate(&[fleet("fleets", "shop", json!({"runtimeImage": null}))]);
    assert_eq!(
        (run.code, findings(&run.json(), "shop")),
        (0, vec!["warning spec.runtimeImage runtimeImage.missing".to_owned()])
    );
}

#[test]
fn a_literal_value_is_taken_for_a_credential_by_the_end_of_its_name() {
    for (ending, is_credential) in
        [("KEY", true), ("PASS", true), ("CREDENTIALS", true), ("DSN", true), ("PUBLIC_KEY", false), ("MONKEY", false)]
    {
        let env = json!({"env": [{"name": format!("CELLD_APP_{ending}"), "value": "x"}]});
        let found = findings(&validate(&[fleet("fleets", "shop", env)]).json(), "shop");
        assert_eq!(found == ["warning spec.env[0].value env.literalSecret"], is_credential, "{ending}: {found:?}");
    }
}

#[test]
fn names_that_collide_are_found_within_a_namespace() {
    let routing = yaml(
        "{routing: {hostnames: [a.example.com], source: {namespace: edge, podLabels: {a: b}}, ingress: {className: c}}}",
    );
    let plain = |namespace, name| fleet(namespace, name, json!({}));
    let fleets = [
        plain("one", "x"),
        plain("one", "x-peers"),
        plain("one", "x-other"),
        fleet("one", "y", routing),
        plain("one", "y-routing"),
        plain("one", "z"),
        plain("two", "z-peers"),
        plain("one", "z-routing"),
    ];
    let report = validate(&fleets).json();
    assert_eq!(findings(&report, "x"), ["warning metadata.name name.collision"]);
    assert_eq!(findings(&report, "x-peers"), ["error metadata.name name.collision"]);
    assert_eq!(findings(&report, "y-routing"), ["error metadata.name name.collision"]);
    assert_eq!(findings(&report, "z-routing"), ["warning metadata.name name.routingCollision"]);
    assert!(findings(&report, "x-other").is_empty() && findings(&report, "z-peers").is_empty());
}

#[test]
fn a_fault_that_the_old_version_had_is_a_warning() {
    let folder = Folder::new();
    let old = fleet("fleets", "shop", json!({"execution": {"memoryRequest": "2Gi"}}));
    folder.write("old.json", old.to_string());
    let edit = |spec| {
        folder.pipe("validate -f - --old old.json -o json", &merged(old.clone(), json!({"spec": spec})).to_string())
    };
    assert_eq!(
        findings(&edit(json!({"replicas": 4})).json(), "shop"),
        ["warning spec.execution.memoryRequest request.aboveDefaultLimit"]
    );
    assert_eq!(edit(json!({"execution": {"memoryRequest": "3Gi"}})).code, 1);
}

#[test]
fn findings_add_up_over_every_matching_binding() {
    let folder = Folder::new();
    let needs = |label| json!({"file": "configurable.wasm", "settings": {"requireLabel": label}});
    folder.configure(&json!({
        "plugins": {"team": needs("team"), "tier": needs("tier"), "elsewhere": needs("other")},
        "bindings": [{"validation": ["team"]}, {"match": {"namespaces": ["fleets"]}, "validation": ["tier", "team"]}, {"match": {"namespaces": ["x"]}, "validation": ["elsewhere"]}],
    }));
    let run = folder.pipe(
        "validate -f - -o json --config config.yaml",
        &fleet("fleets", "shop", json!({"runtimeImage": null})).to_string(),
    );
    let report = run.json();
    assert_eq!(
        items(&report["findings"]).iter().map(|finding| text(&finding["plugin"])).collect::<Vec<_>>(),
        ["builtin", "team", "tier"]
    );
    assert_eq!((run.code, &report["findings"][2]["params"]), (1, &json!({"label": "tier"})));
}

#[test]
fn a_validator_that_fails_never_passes_a_fleet() {
    let folder = Folder::new();
    folder.configure(&json!({"plugins": {"slow": {"file": "configurable.wasm", "settings": {"spin": -1}, "limits": {"fuel": 5_000_000}}}, "bindings": [{"validation": ["slow"]}]}));
    let run = folder.pipe("validate -f - --config config.yaml", &fleet("fleets", "shop", json!({})).to_string());
    assert_eq!(run.code, 2);
    assert_has(&run.err, &["plugin slow", "fuel limit of 5000000"]);
}

#[test]
fn the_examples_are_valid() {
    let folder = Folder::new();
    folder.write("config.yaml", "consent: {metadataEgress: [fleets]}");
    let examples = celld_testbed::repository().join("examples");
    let run = folder.run(&format!("validate --config config.yaml -f {}", examples.display()));
    assert_eq!(run.code, 0, "{run:?}");
    assert_has(&run.out, &["valid: ", "0 errors, 0 warnings"]);
}

#[test]
fn a_new_fleet_is_checked_against_those_that_exist() {
    let folder = Folder::new();
    folder.write("old.json", json!([fleet("one", "x-peers", json!({})), fleet("two", "y", json!({}))]).to_string());
    let new = fleet("one", "x", json!({"storage": {"bucket": "two-y"}}));
    let mut found = findings(&folder.pipe("validate -f - --old old.json -o json", &new.to_string()).json(), "x");
    found.sort();
    assert_eq!(found, ["error metadata.name name.collision", "warning spec.storage.bucket storage.sharedBucket"]);
}

#[test]
fn a_fleet_of_another_namespace_is_shown_without_its_env() {
    let own = celld_sdk::testing::fleet(json!({}));
    let mut other = celld_sdk::testing::fleet(json!({"env": [{"name": "CELLD_KEY", "value": "hush"}]}));
    let related = |other: &_| {
        let operation = celld_sandbox::validation::Operation::Create;
        celld_policy::Request::for_fleet(jiff::Timestamp::UNIX_EPOCH, operation, &own, None, [other]).related.concat()
    };
    assert!(related(&other).contains("hush"));
    other.metadata.namespace = Some("elsewhere".to_owned());
    assert!(related(&other).contains("shop-cells") && !related(&other).contains("hush"));
}

#[test]
fn variables_that_stop_celld_or_its_readiness_gate_are_warned_of() {
    let cases = [
        ("CELLD_SHUTDOWN_DRAIN_MS", "5000", vec!["warning spec.env[0].name env.retired"]),
        ("CELLD_VAR_REGION", "east", vec!["warning spec.env[0].name env.retired"]),
        ("CELLD_READY_FLEET_GATE_MS", "0", vec!["warning spec.env[0].value env.noReadyGate"]),
        ("CELLD_READY_FLEET_GATE_MS", "60000", vec![]),
    ];
    for (name, value, expected) in cases {
        let report = validate(&[fleet("fleets", "shop", json!({"env": [{"name": name, "value": value}]}))]).json();
        assert_eq!(findings(&report, "shop"), expected, "{name}");
    }
}
