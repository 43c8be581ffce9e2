//! Writes the configuration that uses one plugin.

use celld_catalog::BUILTIN;
use celld_sandbox::Role;
use serde_json::{Value, json};

use crate::output::yaml;

/// Returns a complete configuration as YAML, which ends with `other_sections`. Its binding matches only fleets that
/// have the label `policy: <name>`.
pub fn to_yaml(
    name: &str,
    plugin: &Value,
    roles: &[Role],
    other_sections: Vec<(&str, Value)>,
) -> anyhow::Result<String> {
    let name = format!("{name:.63}");
    let name = match name.trim_matches(['-', '.', '_']) {
        "" | BUILTIN => "custom",
        name => name,
    };
    let mut binding = json!({"match": {"labels": {"policy": name}}});
    for role in roles {
        binding[role.to_string()] = match role {
            Role::Render => json!([BUILTIN, name]),
            Role::Validation => json!([name]),
            Role::Capacity | Role::Healing => json!(name),
        };
    }
    let sections = [("plugins", json!({name: plugin})), ("bindings", json!([binding]))];
    let sections = sections.into_iter().chain(other_sections).map(|(key, section)| yaml(&json!({key: section})));
    Ok(sections.collect::<Result<_, _>>()?)
}
