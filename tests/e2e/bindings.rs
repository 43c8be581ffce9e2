//! Bindings by a pattern and by the labels of a namespace, and a configuration that was saved before those existed.

use celld_catalog::{ComponentDigest, Saved};
use celld_testbed::guests::PLACEMENT;
use serde_json::{Value, json};

use crate::{
    fleet::Fleet,
    installation::{Installation, policy},
    preview::single,
    support::merged,
};

#[test]
fn a_saved_configuration_keeps_its_meaning_and_an_edit_can_match_by_pattern_and_by_namespace_labels() {
    let mut installation = Installation::new();
    let source = installation.store("placement", PLACEMENT, PLACEMENT);
    let plugin = |team: &str| merged(source.clone(), json!({"settings": {"labels": {"team": team}}}));
    // The grant can match no field, and the key `capacity` has no value.
    let mut config = json!({
        "plugins": {"by-pattern": merged(plugin("pattern"), json!({"allow": ["workload.spec.tolerations"]}))},
        "bindings": [{"match": {"namespaces": ["fleet*"]}, "render": ["builtin", "by-pattern"], "capacity": null}],
    });
    let record = json!({"version": 1, "origin": "ConfigMap", "folder": "", "digests": {"by-pattern": ComponentDigest::of(PLACEMENT)}});
    let data = json!({"config.yaml": config.to_string(), "record.json": record.to_string()});
    installation.home.create("configmaps", &json!({"metadata": {"name": Saved::CONFIG_MAP}, "data": data})).unwrap();
    installation.configure(&config);
    installation.start("cache");
    installation.wait_for_event("ConfigurationWarning", "this grant can match nothing");
    let fleet = Fleet::create(&installation.fleets, "shop", single());
    assert!(policy(&fleet.settled(), "by-pattern").is_null());
    installation
        .command("rollout status --watch", &config)
        .ends(0, &["warning: ", "begins to match with the next edit"]);

    let wait_for_team = |team: &str| {
        let has_team = |_: &Value| fleet.workload()["spec"]["template"]["metadata"]["labels"]["team"] == team;
        fleet.status_where(team, has_team);
        fleet.settled();
    };
    config["plugins"]["by-label"] = plugin("label");
    let by_label = json!({"match": {"namespaceLabels": {"tier": "gold"}}, "render": ["builtin", "by-label"]});
    config["bindings"].as_array_mut().unwrap().insert(0, by_label);
    installation.command("plan --config new.yaml", &config).ends(0, &["fleets/shop restarts", "pattern"]);
    installation.configure(&config);
    wait_for_team("pattern");

    installation.fleets.patch("namespaces", "fleets", &json!({"metadata": {"labels": {"tier": "gold"}}})).unwrap();
    wait_for_team("label");

    // The fleet gets a value under a grant, and then `plan` is asked about a further change without that grant.
    let toleration = json!({"key": "node.kubernetes.io/memory-pressure", "operator": "Exists"});
    let stage = merged(plugin("tolerant"), json!({"settings": {"tolerations": [toleration]}}));
    config["plugins"]["by-label"] = merged(stage.clone(), json!({"allow": ["workload"]}));
    installation.configure(&config);
    wait_for_team("tolerant");
    config["plugins"]["by-label"] = stage.clone();
    let grant = r#"by-label with allow: ["workload.spec.template.spec.tolerations"]"#;
    installation.command("plan --config new.yaml", &config).ends(0, &["warning: ", grant]);
    installation.configure(&config);
    fleet.has_event("Warning GuardWarning");
    config["plugins"]["by-label"] = merged(stage, plugin("later"));
    installation.command("plan --config new.yaml", &config).ends(0, &["fleets/shop restarts", grant]);
}
