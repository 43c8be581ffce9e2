//! Tests the plugins that ship in the program, and `plugin list`.

use std::{collections::BTreeSet, fs, path::Path};

use celld_catalog::{
    LoadTimeouts, Loader,
    config::{Config, ConfigMapSource},
    source::{Cache, ObjectError, Puller, SourceProvider},
};
use celld_registry::{Credential, Reference};
use celld_sandbox::{Bytes, Compiler, Role};
use celld_testbed::repository;
use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::support::{Folder, fleet, items, rendered, text, yaml};

fn listed() -> Vec<Value> {
    items(&Folder::new().run("plugin list -o json").json()).to_vec()
}

#[test]
fn every_example_ships_and_passes_its_cases() {
    let examples = repository().join("plugins/examples").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let examples: Vec<_> = examples.filter(|path| path.is_dir()).collect();
    assert_eq!(examples.len(), 6);
    for example in examples {
        let mut cases = yaml(&fs::read_to_string(example.join("cases.yaml")).unwrap());
        cases["plugin"]["builtin"] = json!(example.file_name().unwrap().to_str());
        let folder = Folder::new();
        folder.write("cases.json", cases.to_string());
        folder.run("plugin test cases.json").ends(0, &[" passed, 0 failed"]);
    }
}

#[test]
fn the_list_has_every_plugin_with_its_own_settings_and_a_configuration_that_loads() {
    let schema = Config::schema();
    let in_schema = items(&schema["definitions"]["NamedBuiltin"]["oneOf"]).iter().map(|variant| &variant["const"]);
    let listed = listed();
    assert!(in_schema.eq(listed.iter().map(|plugin| &plugin["name"])));

    let folder = Folder::new();
    for plugin in &listed {
        let name = text(&plugin["name"]);
        let mut fleet = fleet("fleets", "shop", json!({"capacity": {}}));
        fleet["metadata"]["labels"] = json!({"policy": name, "team": "web"});
        folder.write("fleet.json", fleet.to_string());
        folder.write("config.yaml", folder.run(&format!("plugin list {name}")).out);
        folder.run("render -f fleet.json --config config.yaml").ends(0, &[]);

        // A plugin that is given an unknown setting names the ones that it has.
        let suite = |settings: &Value| {
            let case = json!({"settings": settings, "expect": {"error": "does not accept its settings"}});
            let suite = json!({"role": plugin["role"], "plugin": {"builtin": name}, "cases": [case]});
            folder.write("cases.json", suite.to_string());
            folder.run("plugin test cases.json -o json").json()["cases"][0].clone()
        };
        let refusal = suite(&json!({"zzz": {}}));
        let (_, known) = text(&refusal["actual"]["error"]).split_once("zzz").unwrap();
        let filler = ["", "expected", "use", "one", "of", "or", "there", "are", "no", "fields"];
        let known: BTreeSet<_> =
            known.split(|c: char| !c.is_alphabetic()).filter(|word| !filler.contains(word)).collect();
        assert_eq!(known, items(&plugin["settings"]).iter().map(|setting| text(&setting["name"])).collect(), "{name}");

        let required = items(&plugin["settings"]).iter().filter(|setting| setting["required"] == true);
        for setting in required {
            let mut settings = plugin["example"]["settings"].clone();
            settings.as_object_mut().unwrap().remove(text(&setting["name"])).unwrap();
            assert_eq!(suite(&settings)["passed"], true, "{name} {setting}");
        }
    }
    folder.run("plugin list").ends(0, &["placement (render)", "weekdayFloor", "Required."]);
    folder.run("plugin list placment").ends(2, &["name one of placement, patch"]);
}

#[test]
fn helm_values_alone_give_a_fleet_a_toleration_and_the_guard_still_holds() {
    let render = |settings: Value| {
        let plugins = json!({"pool": {"builtin": "placement", "settings": settings}});
        let objects =
            rendered(json!({"policies": {"plugins": plugins, "bindings": [{"render": ["builtin", "pool"]}]}}));
        let folder = Folder::new();
        folder.write("config.yaml", objects.iter().find_map(|object| object["data"]["config.yaml"].as_str()).unwrap());
        folder.pipe("render -f - --config config.yaml", &fleet("fleets", "shop", json!({})).to_string())
    };
    render(json!({"tolerations": [{"key": "spot", "operator": "Exists"}]})).ends(0, &["key: spot"]);
    render(json!({"nodeSelector": {"kubernetes.io/hostname": "a"}})).ends(1, &["the guard refused plugin pool"]);
}

#[test]
fn a_wrong_name_or_role_says_what_to_write() {
    let folder = Folder::new();
    for (config, expected) in [
        ("plugins: {a: {builtin: placment}}", "placement"),
        ("bindings: [{render: [builtin, placement]}]", "add `placement: {builtin: placement}` under plugins"),
        (
            "{plugins: {a: {builtin: house-rules}}, bindings: [{render: [builtin, a]}]}",
            "does not export the render role",
        ),
    ] {
        folder.write("config.yaml", config);
        folder
            .pipe("render -f - --config config.yaml", &fleet("fleets", "shop", json!({})).to_string())
            .ends(2, &[expected]);
    }
}

struct NoSources;

impl SourceProvider for NoSources {
    fn config_map<'a>(&'a self, _: &'a ConfigMapSource) -> BoxFuture<'a, Result<Vec<u8>, ObjectError>> {
        unreachable!()
    }

    fn credentials<'a>(
        &'a self,
        _: &'a Reference,
        _: &'a [String],
    ) -> BoxFuture<'a, (Vec<Credential>, Option<String>)> {
        unreachable!()
    }
}

#[test]
fn only_a_plugin_that_is_bound_is_compiled() {
    // With this compiler, every attempt to compile is a failure that the catalog lists.
    let compiler = Compiler { program: "/no/compiler".into(), arguments: Vec::new() };
    let loader =
        Loader::new(compiler, Puller::new(Cache { folder: None, size: Bytes(0) }, std::sync::Arc::new(NoSources)));
    let plugins: Value =
        listed().into_iter().map(|plugin| (text(&plugin["name"]).to_owned(), plugin["example"].clone())).collect();
    let config = json!({"plugins": plugins, "bindings": [{"validation": ["house-rules"]}]});
    let load = loader.load(Config::from_value(config, Path::new("")).unwrap(), &Role::ALL, LoadTimeouts::NONE);
    let catalog = tokio::runtime::Runtime::new().unwrap().block_on(load).unwrap();
    assert_eq!(catalog.failures().map(|(name, _)| name).collect::<Vec<_>>(), ["house-rules"]);
    assert_eq!(catalog.policies().count(), Role::ALL.len() + 1);
}
