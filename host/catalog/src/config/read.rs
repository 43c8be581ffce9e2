//! Reads a configuration file, and says on which line it is wrong.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use celld_manifest::{ReadError, nearest, path};
use celld_sandbox::{Bytes, EngineLimits, Role};
use serde_json::Value;
use serde_path_to_error::Segment;

use super::{Binding, Config, PluginConfig};
use crate::BUILTIN;

/// Why a configuration file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// It cannot be read.
    #[error("cannot read the configuration {0}: {1}")]
    Read(PathBuf, ReadError),
    /// It has a fault.
    #[error("{file}:{line}: {message}")]
    Invalid {
        /// The file.
        file: PathBuf,
        /// The line of the fault.
        line: u64,
        /// The field, the fault and the remedy.
        message: String,
    },
}

/// A field, and what is wrong with it.
type Fault = (String, String);

impl Config {
    /// Reads and checks a file. Paths in the result are relative to the working directory.
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        let invalid = |line, message| ConfigError::Invalid { file: file.to_owned(), line, message };
        let documents = File::open(file).map_err(ReadError::from).and_then(celld_manifest::read);
        let documents = documents.map_err(|error| match error {
            ReadError::Malformed { line, .. } => invalid(line, error.to_string()),
            error => ConfigError::Read(file.to_owned(), error),
        })?;
        let document = match documents.as_slice() {
            // A file that was cut to nothing must not read as a choice of the built-ins.
            [] => return Err(invalid(1, "the configuration is empty; write {} to use the built-ins alone".to_owned())),
            [document] => document,
            [_, second, ..] => {
                return Err(invalid(second.line(""), "a second document starts here; keep one".to_owned()));
            }
        };
        let mut config = parse(document.value.clone()).map_err(|(field, message)| {
            invalid(document.line(&field), if field.is_empty() { message } else { format!("{field}: {message}") })
        })?;
        let credentials =
            config.prometheus.iter_mut().flat_map(|server| server.ca_file.iter_mut().chain(&mut server.token_file));
        for named in config.plugins.values_mut().filter_map(|plugin| plugin.file.as_mut()).chain(credentials) {
            *named = file.parent().unwrap_or(file).join(&named);
        }
        Ok(config)
    }
}

fn parse(mut value: Value) -> Result<Config, Fault> {
    // A section whose entries are all commented out is null.
    if let Some(sections) = value.as_object_mut() {
        sections
            .retain(|key, section| !section.is_null() || !matches!(key.as_str(), "plugins" | "bindings" | "sandbox"));
    }
    let config: Config = serde_path_to_error::deserialize(value).map_err(|error| {
        let field = error.path().iter().fold(String::new(), |parent, segment| match segment {
            Segment::Seq { index } => path::entry(&parent, index),
            other => path::field(&parent, &other.to_string()),
        });
        (field, reword(&error.inner().to_string()))
    })?;
    for (name, plugin) in &config.plugins {
        check_plugin(name, plugin).map_err(|message| (path::field("plugins", name), message.to_owned()))?;
    }
    for (index, binding) in config.bindings.iter().enumerate() {
        check_binding(&config, binding).map_err(|(field, message)| (format!("bindings[{index}].{field}"), message))?;
    }
    if let Some(fault) =
        config.prometheus.as_ref().and_then(|server| celld_api::address::HttpUrl::parse(&server.url).err())
    {
        return Err((
            "prometheus.url".to_owned(),
            format!("the URL {fault}; write it like http://prometheus.monitoring.svc:9090"),
        ));
    }
    let EngineLimits { stack, memory_budget } = config.sandbox.limits();
    let (least, most, share) = (Bytes::kib(64), EngineLimits::MAX_STACK, EngineLimits::BUILTIN_SHARE);
    if !(least..=most).contains(&stack) {
        return Err(("sandbox.stack".to_owned(), format!("{stack} is out of range; use from {least} to {most}")));
    }
    if memory_budget < share {
        return Err(("sandbox.memoryBudget".to_owned(), format!("the built-ins alone are given {share}; use more")));
    }
    Ok(config)
}

/// Serde lists the known keys after an unknown one, each between backticks.
fn reword(error: &str) -> String {
    let Some(rest) = error.strip_prefix("unknown field ") else {
        return error.replace("expected a sequence", "expected a list; write [a, b]");
    };
    let mut names = rest.split('`').skip(1).step_by(2);
    let (unknown, known) = (names.next().unwrap_or_default(), names.collect::<Vec<_>>());
    match nearest(unknown, known.iter().copied()) {
        Some(near) => format!("unknown key; did you mean {near}?"),
        None => format!("unknown key; the keys here are {}", known.join(", ")),
    }
}

fn check_plugin(name: &str, plugin: &PluginConfig) -> Result<(), &'static str> {
    let sources = [plugin.file.is_some(), plugin.builtin.is_some(), plugin.oci.is_some(), plugin.config_map.is_some()];
    if name == BUILTIN {
        Err("this name is taken by the built-in plugins; choose another")
    } else if !(1..=63).contains(&name.len()) || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
    {
        Err("this cannot name a plugin; use up to 63 letters, digits, dashes, dots and underscores")
    } else if sources.iter().filter(|is_set| **is_set).count() != 1 {
        Err("a plugin needs one source; set exactly one of file, builtin, oci and configMap")
    } else if plugin.oci.as_ref().is_some_and(|reference| !reference.contains("@sha256:")) {
        Err("a tag can move; name the manifest digest, as in registry/repository@sha256:...")
    } else if plugin.signals.len() > 16 {
        Err("there are more than 16 signals; combine some in one query")
    } else if plugin.config_map.is_some() && plugin.digest.is_none() {
        Err("a ConfigMap can be edited; add the digest of the uncompressed component")
    } else {
        Ok(())
    }
}

fn check_binding(config: &Config, binding: &Binding) -> Result<(), Fault> {
    if binding.render.as_ref().is_some_and(Vec::is_empty) {
        return Err(("render".to_owned(), "the pipeline is empty; write [builtin], or leave the key out".to_owned()));
    }
    if binding.selector.namespaces.as_ref().is_some_and(Vec::is_empty) {
        return Err((
            "match.namespaces".to_owned(),
            "this matches no fleet; name a namespace, or leave the key out".to_owned(),
        ));
    }
    let roles = [Role::Render, Role::Capacity, Role::Healing, Role::Validation];
    let bound = roles.into_iter().flat_map(|role| binding.names(role).iter().map(move |name| (role.to_string(), name)));
    let shadows = binding.shadow.iter().flat_map(|shadow| {
        shadow.render.iter().chain(&shadow.capacity).chain(&shadow.healing).chain(&shadow.validation)
    });
    let known = || config.plugins.keys().map(String::as_str).chain([BUILTIN]);
    let mut names = bound.chain(shadows.map(|name| ("shadow".to_owned(), name)));
    let Some((field, name)) = names.find(|(_, name)| known().all(|known| known != *name)) else { return Ok(()) };
    let remedy = nearest(name, known())
        .map_or_else(|| "add it under plugins".to_owned(), |near| format!("did you mean {near}?"));
    Err((field, format!("there is no plugin {name:?}; {remedy}")))
}
