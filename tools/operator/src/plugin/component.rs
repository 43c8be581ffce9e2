//! Reads a component that is to be published.

use std::path::Path;

use anyhow::{Context, Result, bail};
use celld_catalog::{ComponentDigest, source};
use celld_sandbox::{Bytes, ComponentInfo, EngineLimits, Limits, LoadError};
use serde_json::{Value, json};

use super::{
    configuration,
    measure::{self, LoadCheck, RequiredLimits},
};

/// The largest component that these commands read. The operator's own limit is set for each plugin.
pub const MAX_COMPONENT_SIZE: Bytes = Bytes::mib(256);

/// A plugin's WebAssembly component, read from a file.
pub struct Component {
    pub bytes: Vec<u8>,
    pub info: ComponentInfo,
    pub digest: ComponentDigest,
    /// The limits that the component needs, if the defaults are too low.
    pub needs: Option<RequiredLimits>,
}

impl Component {
    /// Reads and compiles a component. Fails if no operator of this version could run it.
    pub fn read(file: &Path) -> Result<Self> {
        let not_a_plugin = || format!("{} is not a plugin", file.display());
        let bytes = source::read_file(file, MAX_COMPONENT_SIZE)?;
        let info = ComponentInfo::read(&bytes).and_then(|info| info.check().map(|()| info));
        let info = info.with_context(not_a_plugin)?;
        let needs = match measure::check_load(&bytes, Limits::default(), EngineLimits::default())? {
            LoadCheck { module: None, problem: Some(LoadError::Limit(limit)), .. } => {
                bail!("{} exceeds even the highest limits that are tried: {limit}", file.display())
            }
            LoadCheck { module: None, problem: Some(problem), .. } => return Err(problem).with_context(not_a_plugin),
            LoadCheck { needs, .. } => needs,
        };
        Ok(Self { digest: ComponentDigest::of(&bytes), bytes, info, needs })
    }

    /// Returns a complete configuration as YAML. `plugin` is the plugin's entry without its limits.
    pub fn configuration(&self, name: &str, mut plugin: Value, mut sections: Vec<(&str, Value)>) -> Result<String> {
        let mut comment = String::new();
        if let Some(needs) = &self.needs {
            plugin["limits"] = json!(needs.limits);
            sections.extend(needs.sandbox().map(|sandbox| ("sandbox", sandbox)));
            comment = needs.operator_memory_comment();
        }
        Ok(configuration::to_yaml(name, &plugin, &self.info.roles(), sections)? + &comment)
    }
}
