//! A component that is to be shipped, and the configuration that puts it in force.

use std::path::Path;

use anyhow::Context;
use celld_catalog::{BUILTIN, ComponentDigest, source};
use celld_sandbox::{Bytes, Limits, Role, Shape};
use serde_json::{Map, Value, json};

use crate::output::yaml;

pub struct Shipment {
    pub bytes: Vec<u8>,
    pub shape: Shape,
    pub digest: ComponentDigest,
}

impl Shipment {
    /// Fails for a file that no operator of this version could run.
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let bytes = source::read_file(file, LARGEST)?;
        let shape = Shape::read(&bytes).and_then(|shape| shape.check().map(|()| shape));
        let shape = shape.with_context(|| format!("{} is not a plugin", file.display()))?;
        Ok(Self { digest: ComponentDigest::of(&bytes), bytes, shape })
    }

    /// A whole configuration, with `rest` at its top level. Its binding reaches only fleets that ask for it by label.
    pub fn configuration(&self, name: &str, mut plugin: Value, rest: Map<String, Value>) -> anyhow::Result<String> {
        let name = format!("{name:.63}");
        let name = match name.trim_matches(['-', '.', '_']) {
            "" | BUILTIN => "custom",
            name => name,
        };
        if self.bytes.len() > Limits::default().module.0 {
            plugin["limits"] = json!({"module": format!("{}Mi", self.bytes.len().div_ceil(1 << 20))});
        }
        let mut binding = json!({"match": {"labels": {"policy": name}}});
        for role in self.shape.roles() {
            binding[role.to_string()] = match role {
                Role::Render => json!([BUILTIN, name]),
                Role::Validation => json!([name]),
                Role::Capacity | Role::Healing => json!(name),
            };
        }
        let sections = [("plugins".to_owned(), json!({name: plugin})), ("bindings".to_owned(), json!([binding]))];
        Ok(sections
            .into_iter()
            .chain(rest)
            .map(|(key, section)| yaml(&json!({key: section})))
            .collect::<Result<_, _>>()?)
    }
}

/// The largest component that these commands read. The operator's own limit is set for each plugin.
pub const LARGEST: Bytes = Bytes::mib(256);
