//! Loads the cases of `guard_cases.yaml`, each of which breaks one rule of the render guard.

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub rule: String,
    /// The end of the field that the refusal names.
    pub field: String,
    /// The settings of the configurable guest.
    pub does: Value,
    /// True if the case needs a Deployment fleet instead of a PersistentFleet.
    #[serde(default)]
    pub deployment: bool,
}

pub fn all() -> Vec<Case> {
    let text = include_str!("guard_cases.yaml")
        .replace("POD", "/spec/template/spec")
        .replace("CELLD/", "/spec/template/spec/containers/0/");
    serde_saphyr::from_str(&text).unwrap()
}

/// Adds a plugin that follows the built-in for fleets labelled `plugin: <name>`.
pub fn bind(config: &mut Value, name: &str, plugin: Value) {
    config["plugins"][name] = json!({"file": "configurable.wasm"});
    config["plugins"][name].as_object_mut().unwrap().extend(plugin.as_object().unwrap().clone());
    let mut bindings = super::items(&config["bindings"]).to_vec();
    bindings.push(json!({"match": {"labels": {"plugin": name}}, "render": ["builtin", name]}));
    config["bindings"] = bindings.into();
}

/// Binds every case. Cases that break a fixed rule are granted everything, which must not help them.
pub fn bind_all(config: &mut Value) {
    for case in all() {
        let everything = ["workload", "service", "peerService", "networkPolicy", "disruptionBudget"];
        let allow = if case.rule == "allow-list" { &[][..] } else { &everything };
        bind(config, &case.name, json!({"settings": case.does, "allow": allow}));
    }
}

impl Case {
    /// Returns true if the message names this case's plugin, rule and field.
    pub fn is_named_in(&self, message: &str) -> bool {
        message.contains(&format!("plugin {} under the rule {},", self.name, self.rule))
            && message.contains(&format!("{}: ", self.field))
    }
}
