//! Checks the rules of a configuration that its types do not express.

use celld_manifest::{FieldError, nearest, path};
use celld_registry::Reference;
use celld_sandbox::{Bytes, EngineLimits, Role};

use super::{Binding, Config, PluginConfig, Rollout};
use crate::{BUILTIN, NamedBuiltin};

const NO_NAMESPACE: &str = "this matches no fleet; name a namespace, or leave the key out";

/// Returns true if a ConfigMap or a Secret can have this name.
pub fn is_object_name(name: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_alphanumeric)
            && label.ends_with(is_alphanumeric)
            && label.chars().all(|c| is_alphanumeric(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// Refuses a null `match.namespaces` or `signatures`. A key is null when its last entry is commented out. If these keys
/// were then read as absent, the selector would match every fleet and unsigned code would be trusted.
fn check_null_keys(config: &Config) -> Result<(), FieldError> {
    let is_null = |field: &String| {
        config
            .document
            .pointer(&format!("/{}", path::segments(field).join("/")))
            .is_some_and(serde_json::Value::is_null)
    };
    let bindings = (0..config.bindings.len()).map(|index| format!("bindings[{index}].match.namespaces"));
    let waves = (0..config.rollout.waves.len()).map(|index| format!("rollout.waves[{index}].match.namespaces"));
    match bindings.chain(waves).chain(["signatures".to_owned()]).find(is_null) {
        Some(field) => Err(FieldError::new(field, "this key has no value; give it one, or leave the key out")),
        None => Ok(()),
    }
}

pub fn check(config: &Config) -> Result<(), FieldError> {
    check_null_keys(config)?;
    for (name, plugin) in &config.plugins {
        check_plugin(name, plugin).map_err(|message| FieldError::new(path::field("plugins", name), message))?;
    }
    for (index, binding) in config.bindings.iter().enumerate() {
        check_binding(config, binding).map_err(|error| error.within(&path::entry("bindings", index)))?;
    }
    if let Some(fault) =
        config.prometheus.as_ref().and_then(|server| celld_api::address::HttpUrl::parse(&server.url).err())
    {
        return Err(FieldError::new(
            "prometheus.url",
            format!("the URL {fault}; write it like http://prometheus.monitoring.svc:9090"),
        ));
    }
    if let Some(Err(fault)) = config.prometheus.as_ref().map(celld_prometheus::Server::header_map) {
        return Err(FieldError::new("prometheus.headers", fault.to_string()));
    }
    let EngineLimits { stack, memory_budget } = config.sandbox.limits();
    let least = Bytes::kib(64);
    let most = EngineLimits::MAX_STACK;
    let share = EngineLimits::BUILTIN_SHARE;
    if !(least..=most).contains(&stack) {
        return Err(FieldError::new("sandbox.stack", format!("{stack} is out of range; use from {least} to {most}")));
    }
    if memory_budget < share {
        return Err(FieldError::new(
            "sandbox.memoryBudget",
            format!("the built-ins alone are given {share}; use more"),
        ));
    }
    check_waves(&config.rollout)?;
    check_registries(config)
}

fn check_waves(rollout: &Rollout) -> Result<(), FieldError> {
    for (index, wave) in rollout.waves.iter().enumerate() {
        let earlier = &rollout.waves[..index];
        let name = &wave.name;
        let fault =
            |field: &str, message: &str| Err(FieldError::new(format!("rollout.waves[{index}].{field}"), message));
        if !is_valid_name(name) {
            return fault(
                "name",
                "this cannot name a wave; use up to 63 letters, digits, dashes, dots and underscores",
            );
        } else if name == Rollout::LAST_WAVE || earlier.iter().any(|other| other.name == *name) {
            return fault("name", "another wave has this name; choose a different one");
        } else if wave.selector.namespaces.as_ref().is_some_and(Vec::is_empty) {
            return fault("match.namespaces", NO_NAMESPACE);
        }
    }
    Ok(())
}

fn is_valid_name(name: &str) -> bool {
    (1..=63).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
}

fn check_registries(config: &Config) -> Result<(), FieldError> {
    let fault = |field: &str, message: &str| Err(FieldError::new(field, message));
    if let Some(host) = config.registries.keys().find(|host| !Reference::is_host(host) || **host != host.to_lowercase())
    {
        fault(
            &path::field("registries", host),
            "this is not a host; write it in lower case, with no scheme or path, as in registry.example.com:5000",
        )
    } else if !config.pull_secrets.iter().all(|name| is_object_name(name)) {
        fault("pullSecrets", "an entry cannot name a Secret; list the names of Secrets in the operator's namespace")
    } else if config.signatures.as_ref().is_some_and(|signatures| signatures.keys().is_none()) {
        fault(
            "signatures.publicKeys",
            "this needs one or more PEM public keys; give the cosign.pub that `cosign generate-key-pair` wrote",
        )
    } else {
        Ok(())
    }
}

fn check_plugin(name: &str, plugin: &PluginConfig) -> Result<(), &'static str> {
    let sources = [plugin.file.is_some(), plugin.builtin.is_some(), plugin.oci.is_some(), plugin.config_map.is_some()];
    if name == BUILTIN {
        Err("this name is taken by the built-in plugins; choose another")
    } else if !is_valid_name(name) {
        Err("this cannot name a plugin; use up to 63 letters, digits, dashes, dots and underscores")
    } else if sources.iter().filter(|is_set| **is_set).count() != 1 {
        Err("a plugin needs one source; set exactly one of file, builtin, oci and configMap")
    } else if plugin.oci.as_ref().is_some_and(|reference| reference.digest.is_none()) {
        Err("a tag can move; name the manifest digest, as in registry/repository@sha256:...")
    } else if plugin.config_map.as_ref().is_some_and(|source| !is_object_name(&source.name)) {
        Err("configMap.name cannot name a ConfigMap; use lower-case letters, digits, dashes and dots")
    } else if plugin.builtin.is_some() && plugin.digest.is_some() {
        Err("a built-in changes with the operator; leave the digest out")
    } else if plugin.signals.len() > 16 {
        Err("there are more than 16 signals; combine some in one query")
    } else if plugin.config_map.is_some() && plugin.digest.is_none() {
        Err("a ConfigMap can be edited; add the digest of the uncompressed component")
    } else {
        Ok(())
    }
}

fn check_binding(config: &Config, binding: &Binding) -> Result<(), FieldError> {
    if binding.render.as_ref().is_some_and(Vec::is_empty) {
        return Err(FieldError::new("render", "the pipeline is empty; write [builtin], or leave the key out"));
    }
    if binding.selector.namespaces.as_ref().is_some_and(Vec::is_empty) {
        return Err(FieldError::new("match.namespaces", NO_NAMESPACE));
    }
    let bound =
        Role::ALL.into_iter().flat_map(|role| binding.names(role).iter().map(move |name| (role.to_string(), name)));
    let shadows = binding.shadow.iter().flat_map(|shadow| {
        shadow.render.iter().chain(&shadow.capacity).chain(&shadow.healing).chain(&shadow.validation)
    });
    let known = || config.plugins.keys().map(String::as_str).chain([BUILTIN]);
    let mut names = bound.chain(shadows.map(|name| ("shadow".to_owned(), name)));
    let Some((field, name)) = names.find(|(_, name)| known().all(|known| known != *name)) else { return Ok(()) };
    let remedy = match nearest(name, known()) {
        _ if serde_json::from_value::<NamedBuiltin>(name.as_str().into()).is_ok() => {
            format!("add `{name}: {{builtin: {name}}}` under plugins")
        }
        Some(near) => format!("did you mean {near}?"),
        None => "add it under plugins".to_owned(),
    };
    Err(FieldError::new(field, format!("there is no plugin {name:?}; {remedy}")))
}
