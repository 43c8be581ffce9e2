//! Files that are generated from the code are current. `make generate` rewrites them.

use std::fs;

use celld_testbed::repository;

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
    for (name, crd) in celld_api::crd::all() {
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
