//! What a pipeline that applies a configuration learns from `rollout status` and `status`.

use anyhow::{Context, ensure};
use celld_catalog::Saved;
use celld_testbed::guests;
use serde_json::{Value, json};

use crate::{
    clusters::eventually,
    fleet::Fleet,
    installation::Installation,
    preview::single,
    support::{items, merged},
};

const WATCH: &str = "rollout status --watch --timeout 3m";

#[test]
fn it_succeeds_only_once_the_latest_configuration_is_in_force_and_works() {
    let mut installation = Installation::new();
    let source = installation.store("configurable", guests::CONFIGURABLE, guests::CONFIGURABLE);
    let with = |settings: Value, binding: Value| json!({"plugins": {"mine": merged(source.clone(), json!({"settings": settings}))}, "bindings": [binding]});
    let stage = json!({"render": ["builtin", "mine"]});
    let run = |installation: &Installation, line: &str| installation.command(line, &json!({}));
    installation.configure(&json!({}));
    installation.start("cache");
    let fleet = Fleet::running(&installation.fleets, "shop", single());
    run(&installation, WATCH).ends(0, &["is finished: 1 of 1"]);

    // Until the operator has read an edit, the finished rollout of the previous configuration is no answer.
    installation.operator = None;
    installation.configure(&with(json!({"priorityClas": "high"}), stage.clone()));
    run(&installation, "rollout status --timeout 1s").ends(1, &["has not loaded the latest configuration"]);

    installation.start("cache");
    run(&installation, "rollout status").ends(1, &["unknown field `priorityClas`", "was rejected"]);
    run(&installation, "status -n fleets").ends(0, &["has rejected its latest configuration", "priorityClas"]);
    let status = run(&installation, "status shop -n fleets -o json").json();
    assert_eq!(items(&status["configurationRejected"]).len(), 1);

    for (settings, binding, words) in [
        (json!({"panic": "no luck"}), stage.clone(), "no luck"),
        (json!({"priorityClass": "system-node-critical"}), stage, "the guard refused plugin mine"),
        (json!({"requireLabel": "team"}), json!({"validation": ["mine"]}), "the label team is missing"),
    ] {
        installation.configure(&with(settings, binding));
        run(&installation, WATCH).ends(1, &["error: fleets/shop: ", words, "is failing"]);
    }
    fleet.has_event("Warning PluginFailed");
    fleet.has_event("Warning GuardRefused");

    installation.configure(&with(json!({"priorityClass": "high"}), json!({"shadow": {"render": ["builtin", "mine"]}})));
    run(&installation, WATCH).ends(0, &["is finished: 1 of 1"]);
    fleet.status_where("the shadow", |status| status["shadows"][0]["state"] == "Disagrees");
    run(&installation, "status -A").ends(0, &["SHADOW", "mine (render)", "Disagrees", "priorityClassName"]);

    let saved = || installation.home.get("configmaps", Saved::CONFIG_MAP)?.context("there is no saved configuration");
    let before = saved().unwrap();
    installation.home.delete("configmaps", Saved::CONFIG_MAP).unwrap();
    eventually("the saved configuration to be written again", || {
        ensure!(saved()?["data"] == before["data"]);
        Ok(())
    });
    run(&installation, "rollout status").ends(0, &["is finished"]);
}
