//! Files that are generated from the code are current. `make generate` rewrites them.

use std::fs;

use celld_testbed::repository;
use serde_json::{Value, json};

use crate::support::Folder;

pub fn assert_current(name: &str, expected: &str) {
    let file = repository().join(name);
    if std::env::var_os("CELLD_GENERATE").is_some() {
        fs::write(&file, expected).unwrap();
    }
    assert!(fs::read_to_string(&file).unwrap() == expected, "{name} is stale; run `make generate`");
}

#[test]
fn crds_match_the_types() {
    for (name, mut crd) in celld_api::crd::all() {
        // Losing a CRD loses every fleet, so neither Helm nor Argo CD may delete one, whoever applied it.
        crd["metadata"]["annotations"] =
            json!({"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false"});
        let expected =
            format!("# Generated from plugins/api by `make generate`.\n{}", serde_saphyr::to_string(&crd).unwrap());
        assert_current(&format!("crds/{name}"), &expected);
        assert_current(
            &format!("charts/celld-operator/definitions/{}", name.replace(".yaml", ".json")),
            &format!("{crd}\n"),
        );
        assert_eq!(celld_manifest::read(expected.as_bytes()).unwrap()[0].value, crd);
    }
}

#[test]
fn the_configurations_schema_matches_its_types() {
    let printed = Folder::new().run("config-schema").ends(0, &["pullSecrets", "\"additionalProperties\": false"]);
    assert_current("docs/configuration.schema.json", &printed.out);
}

#[test]
fn the_charts_schema_for_policies_is_that_of_the_configuration() {
    let file = "charts/celld-operator/values.schema.json";
    let mut values: Value = serde_json::from_slice(&fs::read(repository().join(file)).unwrap()).unwrap();
    let mut policies = Folder::new().run("config-schema").json();
    let fields = policies.as_object_mut().unwrap();
    fields.remove("$schema");
    values["definitions"] = fields.remove("definitions").unwrap();
    // The operator takes a section whose entries are all commented out for an empty one.
    for section in ["plugins", "bindings", "sandbox", "registries", "pullSecrets", "rollout"] {
        let schema = policies["properties"][section].take();
        policies["properties"][section] = json!({"if": {"type": "null"}, "else": schema});
    }
    values["properties"]["registries"] = policies["properties"]["registries"].clone();
    values["properties"]["policies"] = policies;
    assert_current(file, &format!("{values:#}\n"));
}
