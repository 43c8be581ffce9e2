//! Reads a component that is to be published, and writes the configuration that uses it.

use std::path::Path;

use anyhow::Context;
use celld_catalog::{BUILTIN, ComponentDigest, source};
use celld_sandbox::{Bytes, ComponentInfo, Limits, Role};
use serde_json::{Map, Value, json};

use crate::output::yaml;

/// A plugin's WebAssembly component, read from a file.
pub struct Component {
    pub bytes: Vec<u8>,
    pub info: ComponentInfo,
    pub digest: ComponentDigest,
}

impl Component {
    /// Reads a component. Fails if no operator of this version could run it.
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let bytes = source::read_file(file, MAX_COMPONENT_SIZE)?;
        let info = ComponentInfo::read(&bytes).and_then(|info| info.check().map(|()| info));
        let info = info.with_context(|| format!("{} is not a plugin", file.display()))?;
        Ok(Self { digest: ComponentDigest::of(&bytes), bytes, info })
    }

    /// Returns a complete configuration as YAML, with `extra_sections` at its top level. Its binding matches only
    /// fleets that have the label `policy: <name>`.
    pub fn configuration(
        &self,
        name: &str,
        mut plugin: Value,
        extra_sections: Map<String, Value>,
    ) -> anyhow::Result<String> {
        let name = format!("{name:.63}");
        let name = match name.trim_matches(['-', '.', '_']) {
            "" | BUILTIN => "custom",
            name => name,
        };
        if self.bytes.len() > Limits::default().module.0 {
            plugin["limits"] = json!({"module": format!("{}Mi", self.bytes.len().div_ceil(1 << 20))});
        }
        let mut binding = json!({"match": {"labels": {"policy": name}}});
        for role in self.info.roles() {
            binding[role.to_string()] = match role {
                Role::Render => json!([BUILTIN, name]),
                Role::Validation => json!([name]),
                Role::Capacity | Role::Healing => json!(name),
            };
        }
        let sections = [("plugins".to_owned(), json!({name: plugin})), ("bindings".to_owned(), json!([binding]))];
        Ok(sections
            .into_iter()
            .chain(extra_sections)
            .map(|(key, section)| yaml(&json!({key: section})))
            .collect::<Result<_, _>>()?)
    }
}

/// The largest component that these commands read. The operator's own limit is set for each plugin.
pub const MAX_COMPONENT_SIZE: Bytes = Bytes::mib(256);
