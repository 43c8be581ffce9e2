//! Finds the values of a configuration that cannot have the effect that their author meant.
//!
//! Each is an error in a new configuration. If the configuration in force already has the same value, it is only a
//! warning, so that such a configuration still loads.

use celld_manifest::{Ambiguity, FieldError, path};
use celld_registry::PublicKey;
use serde_json::{Value, json};

use super::{Config, Selector, check::is_object_name};

const NO_VALUE: &str = "this key has no value; give it one, or leave the key out";

/// One value that has no effect.
#[derive(Clone, Debug)]
pub struct Ineffective {
    /// The field, and what is wrong with it.
    pub error: FieldError,
    /// Identifies the value in another version of the configuration, where its list may have other entries.
    identity: Value,
}

impl Ineffective {
    pub(crate) fn new(field: String, message: impl Into<String>, identity: Value) -> Self {
        Self { error: FieldError::new(field, message), identity }
    }

    /// Returns true if this configuration has the same value.
    pub(super) fn is_in(&self, config: &Config) -> bool {
        config.ineffective.iter().any(|other| other.identity == self.identity)
    }
}

pub fn find(config: &Config, ambiguities: &[Ambiguity]) -> Vec<Ineffective> {
    let mut found = Vec::new();
    // Helm may read this file for the operator while `plan` reads it directly, and the two could disagree.
    for Ambiguity { field, cause, .. } in ambiguities {
        let identity = json!([path::segments(field).last(), cause.to_string()]);
        found.push(Ineffective::new(field.clone(), format!("{cause}; {}", cause.remedy()), identity));
    }
    for (name, plugin) in &config.plugins {
        for (index, grant) in plugin.allow.iter().enumerate() {
            if let Err(unknown) = grant.check_can_match() {
                found.push(Ineffective::new(
                    path::entry(&path::field(&path::field("plugins", name), "allow"), index),
                    format!("this grant can match nothing, because {unknown}; copy the path from the guard's refusal"),
                    json!([name, config.document["plugins"][name]["allow"][index]]),
                ));
            }
        }
    }
    for index in 0..config.bindings.len() {
        let binding = &config.document["bindings"][index];
        for (parent, mapping) in [("", binding), ("shadow", &binding["shadow"])] {
            for (key, _) in mapping.as_object().into_iter().flatten().filter(|(_, value)| value.is_null()) {
                let key = path::field(parent, key);
                let identity = json!([key, binding["match"]]);
                found.push(Ineffective::new(format!("bindings[{index}].{key}"), NO_VALUE, identity));
            }
        }
    }
    for (index, pem) in config.signatures.iter().flat_map(|signatures| &signatures.public_keys).enumerate() {
        if PublicKey::from_pem(&pem.0).is_some_and(|keys| !keys.iter().all(PublicKey::can_verify)) {
            let message = "no signature can be verified with a key of this type or size; use ECDSA P-256, as `cosign \
                generate-key-pair` does, or P-384, or RSA of 2,048 to 8,192 bits";
            found.push(Ineffective::new(path::entry("signatures.publicKeys", index), message, json!(pem.0)));
        }
    }
    for (field, selector) in config.selectors() {
        check_selector(&field, selector, &mut found);
    }
    for (field, names) in config.consent.namespace_lists() {
        check_namespaces(&field, names, &mut found);
    }
    found
}

fn check_namespaces(field: &str, names: &[String], found: &mut Vec<Ineffective>) {
    for (index, name) in names.iter().enumerate() {
        if !can_match_a_namespace(name) {
            let message = format!(
                "no namespace can be called {name:?}; give one name for each entry, of lower-case letters, digits and \
                dashes, with * for any run of them"
            );
            found.push(Ineffective::new(format!("{field}[{index}]"), message, json!(name)));
        }
    }
}

fn check_selector(field: &str, selector: &Selector, found: &mut Vec<Ineffective>) {
    check_namespaces(&format!("{field}.namespaces"), selector.namespaces.as_deref().unwrap_or_default(), found);
    for (list, labels) in [("labels", &selector.labels), ("namespaceLabels", &selector.namespace_labels)] {
        for (key, value) in labels.iter().filter(|(key, value)| !can_be_a_label(key, value)) {
            let message = format!(
                "no object can have the label {key:?} with the value {value:?}; use up to 63 letters, digits, dashes, \
                dots and underscores, and no pattern"
            );
            found.push(Ineffective::new(path::field(&format!("{field}.{list}"), key), message, json!({key: value})));
        }
    }
}

fn can_match_a_namespace(pattern: &str) -> bool {
    pattern.replace('*', "").len() <= 63 && !pattern.contains('.') && is_object_name(&pattern.replace('*', "a"))
}

fn can_be_a_label(key: &str, value: &str) -> bool {
    let is_name = |text: &str| {
        text.len() <= 63
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.ends_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_key = match key.split_once('/') {
        Some((prefix, name)) => is_object_name(prefix) && is_name(name),
        None => is_name(key),
    };
    is_key && (value.is_empty() || is_name(value))
}
