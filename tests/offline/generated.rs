//! Files that are generated from the code are current. `make generate` rewrites them.

use std::fs;

use celld_testbed::repository;

#[test]
fn crds_match_the_types() {
    for (name, crd) in celld_api::crd::all() {
        let file = repository().join("crds").join(name);
        let expected =
            format!("# Generated from plugins/api by `make generate`.\n{}", serde_saphyr::to_string(&crd).unwrap());
        if std::env::var_os("CELLD_GENERATE").is_some() {
            fs::write(&file, &expected).unwrap();
        }
        assert!(fs::read_to_string(&file).unwrap() == expected, "crds/{name} is stale; run `make generate`");
        assert_eq!(celld_manifest::read(expected.as_bytes()).unwrap()[0].value, crd);
    }
}
