//! Measures how much admission catches, and at what cost. `docs/testing.md` has the figures.

use std::fs;

use celld_sandbox::{Compiler, EngineLimits, Limits, Plugin, Sandbox, validation};
use celld_testbed::{guests, repository};
use serde_json::{Value, json};

use crate::support::{Folder, PROGRAM, fleet, items, text, yaml};

/// Counts how often these keys occur in a schema. Each entry of a list counts once, except in an `enum`.
fn count(schema: &Value, keys: &[&str]) -> usize {
    let own = keys
        .iter()
        .filter_map(|key| Some((key, schema.get(key)?)))
        .map(|(key, value)| value.as_array().filter(|_| *key != "enum").map_or(1, Vec::len));
    let inner = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values())
        .chain(["items", "additionalProperties"].iter().filter_map(|key| schema.get(key)));
    own.sum::<usize>() + inner.map(|schema| count(schema, keys)).sum::<usize>()
}

#[test]
fn every_flawed_fleet_is_reported_and_no_valid_one_is_refused() {
    let cases = yaml(include_str!("flawed_fleets.yaml"));
    let fleets: Vec<_> = items(&cases)
        .iter()
        .enumerate()
        .map(|(index, case)| fleet("fleets", &format!("case{index}"), case[1].clone()))
        .collect();
    let report = Folder::new().pipe("validate -f - -o json", &Value::from(fleets).to_string()).json();
    let layer = |finding: &Value| match (text(&finding["key"]), text(&finding["severity"])) {
        ("celld.schema.rule", _) => 1,
        _ if finding["plugin"].is_null() => 0,
        (_, "error") => 2,
        _ => 3,
    };
    let (mut caught, mut wrong) = ([0; 5], Vec::new());
    for (index, case) in items(&cases).iter().enumerate() {
        let first = items(&report["findings"])
            .iter()
            .filter(|finding| finding["name"] == format!("case{index}"))
            .map(layer)
            .min()
            .unwrap_or(4);
        let found = ["types", "cel", "error", "warning", "sound"][first];
        wrong.extend((case[0] != found).then(|| format!("{found}: {case}")));
        caught[first] += 1;
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    let [types, cel, errors, warnings, sound] = caught;
    let (all, schema) = (types + cel + errors + warnings, celld_api::crd::schema::<celld_api::CelldFleet>());
    let spec = &schema["properties"]["spec"];
    let bounds = count(
        spec,
        &["enum", "pattern", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "maxProperties"],
    );
    let rules = count(spec, &["x-kubernetes-validations"]) + items(&schema["x-kubernetes-validations"]).len();
    let figures = [
        format!("{all} flawed fleets and {sound} valid ones"),
        format!(
            "| Types alone | {types} | 0 | {} | {} required fields, {bounds} bounds",
            all - types,
            count(spec, &["required"])
        ),
        format!("| With the CEL rules | {} | 0 | {} | {rules} rules", types + cel, errors + warnings),
        format!("| With the built-in plugin | {} | {warnings} | 0 |", all - warnings),
    ];
    assert!(all >= 60);
    let page = fs::read_to_string(repository().join("docs/testing.md")).unwrap();
    assert!(figures.iter().all(|figure| page.contains(figure)), "docs/testing.md must say: {figures:#?}");
}

/// The method comes from a published lesson on schema strictness, with twelve declarations of a made-up reading
/// pipeline and three schemas. Its own count is 2, 5 and 9.
#[test]
fn the_method_gives_the_figures_of_its_source() {
    let compiler = Compiler { program: PROGRAM.into(), arguments: vec!["compile-plugin".into()] };
    let module =
        Sandbox::new(EngineLimits::default(), compiler).unwrap().compile(guests::SCHEMA, &Limits::default()).unwrap();
    let (plugin, lesson) =
        (Plugin::new("schema", module, Limits::default()).unwrap(), yaml(include_str!("reading_pipelines.yaml")));
    let is_refused = |settings: &Value, declaration: &Value| {
        let input = validation::Input {
            settings: settings.to_string(),
            now: 0,
            operation: validation::Operation::Create,
            kind: "ReadingPipeline".into(),
            object: declaration.to_string(),
            old_object: None,
            user: None,
            related: Vec::new(),
            extra: "{}".into(),
        };
        !plugin.validate(&input).answer.unwrap().is_empty()
    };
    let refused = ["a", "b", "c"].map(|name| {
        items(&lesson["declarations"]).iter().filter(|it| is_refused(&lesson["schemas"][name], it)).count()
    });
    assert_eq!((refused, items(&lesson["declarations"]).len()), ([2, 5, 9], 12));
}

#[test]
fn defaults_lists_what_a_manifest_does_not_say() {
    let manifest = fleet(
        "fleets",
        "shop",
        json!({"replicas": 3, "capacity": {"mode": "Shadow"}, "execution": {"memoryLimit": "2Gi"}}),
    )
    .to_string();
    let report = Folder::new().pipe("validate -f - --defaults -o json", &manifest).json();
    let value = |field: &str| {
        items(&report["defaults"])
            .iter()
            .find(|entry| entry["field"] == field)
            .map(|entry| json!([entry["value"], entry["source"]]))
    };
    assert_eq!(
        ["spec.capacity.maxReplicas", "spec.execution.memoryRequest"].map(value),
        [Some(json!([10, "crd"])), Some(json!(["512Mi", "render"]))]
    );
    assert_eq!(["spec.replicas", "spec.capacity.mode", "spec.execution.memoryLimit"].map(value), [None, None, None]);
    Folder::new()
        .pipe("validate -f - --defaults", &manifest)
        .ends(0, &["default: fleets/shop: spec.placement.mode = \"Strict\" (stored)"]);
}
