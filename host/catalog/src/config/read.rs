//! Reads a configuration, and reports the line of any error in it.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use celld_manifest::{Ambiguity, FieldError, ReadError, path};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Config, Pems, check::check, ineffective};

/// Why a configuration cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    /// The configuration cannot be read. The fields are its origin and the cause.
    #[error("cannot read the configuration {0}: {1}")]
    Read(String, String),
    /// The configuration has an error.
    #[error("{origin}:{line}: {message}")]
    Invalid {
        /// The file or the ConfigMap that the configuration came from.
        origin: String,
        /// The line that has the error.
        line: u64,
        /// The field's path, what is wrong with the field, and how to fix it.
        message: String,
    },
}

/// A configuration as it was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfigText {
    /// The file or the ConfigMap that the text came from, as messages name it.
    pub origin: String,
    /// The folder that paths in the configuration are relative to.
    pub folder: PathBuf,
    /// The configuration as YAML text.
    pub text: String,
}

impl ConfigText {
    /// Reads a configuration file in UTF-8 or UTF-16.
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        let origin = file.display().to_string();
        let text = File::open(file).map_err(ReadError::from).and_then(celld_manifest::read_text);
        let text = text.map_err(|error| unreadable(&origin, &error))?;
        Ok(Self { origin, folder: file.parent().unwrap_or(file).to_owned(), text })
    }

    /// Parses and checks a new configuration. Paths in the result are relative to the working directory.
    pub fn parse(&self) -> Result<Config, ConfigError> {
        self.parse_as_successor_of(&Config::default())
    }

    /// Parses and checks a configuration that is to replace `in_force`. A value that has no effect is an error only if
    /// `in_force` does not have it too.
    pub fn parse_as_successor_of(&self, in_force: &Config) -> Result<Config, ConfigError> {
        self.parse_with(Pems::new(), Some(in_force))
    }

    /// Parses and checks a configuration that is already in force. A value that has no effect is not an error.
    pub fn parse_in_force(&self) -> Result<Config, ConfigError> {
        self.parse_with(Pems::new(), None)
    }

    /// A PEM file whose path is in `pems` is taken from there and is not read. `predecessor` is `None` if this
    /// configuration is the one in force.
    pub(crate) fn parse_with(&self, pems: Pems, predecessor: Option<&Config>) -> Result<Config, ConfigError> {
        let invalid = |line, message| ConfigError::Invalid { origin: self.origin.clone(), line, message };
        let documents = celld_manifest::read(self.text.as_bytes()).map_err(|error| unreadable(&self.origin, &error))?;
        let document = match documents.as_slice() {
            // A file that was truncated to nothing must not be taken to select the built-ins.
            [] => return Err(invalid(1, "the configuration is empty; write {} to use the built-ins alone".to_owned())),
            [document] => document,
            [_, second, ..] => {
                return Err(invalid(second.line(""), "a second document starts here; keep one".to_owned()));
            }
        };
        Config::build(document.value.clone(), &document.ambiguities(), &self.folder, pems, predecessor)
            .map_err(|error| invalid(document.line(&error.field), error.to_string()))
    }
}

fn unreadable(origin: &str, error: &ReadError) -> ConfigError {
    match error {
        ReadError::Malformed { line, .. } => {
            ConfigError::Invalid { origin: origin.to_owned(), line: *line, message: error.to_string() }
        }
        error => ConfigError::Read(origin.to_owned(), error.to_string()),
    }
}

impl Config {
    /// Reads and checks a configuration file.
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        ConfigText::read(file)?.parse()
    }

    /// Checks a document whose paths are relative to `folder`.
    pub fn from_value(value: Value, folder: &Path) -> Result<Self, FieldError> {
        Self::build(value, &[], folder, Pems::new(), Some(&Self::default()))
    }

    fn build(
        mut value: Value,
        ambiguities: &[Ambiguity],
        folder: &Path,
        pems: Pems,
        predecessor: Option<&Self>,
    ) -> Result<Self, FieldError> {
        // A section whose entries are all commented out is null.
        if let Some(sections) = value.as_object_mut() {
            let lists = ["plugins", "bindings", "sandbox", "registries", "pullSecrets", "rollout"];
            sections.retain(|key, section| !section.is_null() || !lists.contains(&key.as_str()));
        }
        let mut config = Self { pems, document: value.clone(), ..celld_manifest::deserialize(value)? };
        config.resolve(folder)?;
        check(&config)?;
        config.ineffective = ineffective::find(&config, ambiguities);
        if let Some(predecessor) = predecessor
            && let Some(new) = config.ineffective.iter().find(|value| !value.is_in(predecessor))
        {
            return Err(new.error.clone());
        }
        Ok(config)
    }

    /// Joins every path to `folder`, reads the PEM files, and lists the files that the configuration depends on.
    fn resolve(&mut self, folder: &Path) -> Result<(), FieldError> {
        let credentials =
            self.prometheus.iter_mut().flat_map(|server| server.ca_file.iter_mut().chain(&mut server.token_file));
        for file in self.plugins.values_mut().filter_map(|plugin| plugin.file.as_mut()).chain(credentials) {
            *file = folder.join(&file);
        }
        self.files = self.plugins.values().filter_map(|plugin| plugin.file.clone()).collect();
        let authorities = self.registries.iter_mut().filter_map(|(host, registry)| {
            Some((path::field(&path::field("registries", host), "ca"), registry.ca.as_mut()?))
        });
        let keys = self.signatures.iter_mut().flat_map(|signatures| &mut signatures.public_keys);
        for (field, pem) in authorities.chain(keys.map(|pem| ("signatures.publicKeys".to_owned(), pem))) {
            self.files.extend(pem.file(folder));
            pem.resolve(folder, &mut self.pems).map_err(|message| FieldError::new(field, message))?;
        }
        Ok(())
    }
}
