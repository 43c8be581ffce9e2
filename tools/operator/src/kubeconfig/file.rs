//! Reads one kubeconfig file as leniently as kubectl does.

use std::{fs::File, path::Path};

use anyhow::{Result, anyhow};
use celld_manifest::ReadError;
use kube::config::Kubeconfig;
use serde_json::Value;

/// The fields that name a file, each with the list whose entries have it.
const PATHS: [(&str, &str); 4] = [
    ("clusters", "/cluster/certificate-authority"),
    ("users", "/user/client-certificate"),
    ("users", "/user/client-key"),
    ("users", "/user/tokenFile"),
];

/// Reads a file. Its paths are made relative to the working directory.
pub fn read(file: &Path) -> Result<Kubeconfig> {
    let documents = celld_manifest::read(File::open(file)?).map_err(|error| match error {
        ReadError::Malformed { line, .. } => anyhow!("line {line}: {error}"),
        error => error.into(),
    })?;
    let Some(mut config) = documents.into_iter().next().map(|document| document.value) else {
        return Ok(Kubeconfig::default());
    };
    remove_empty_fields(&mut config);
    for entry in entries(&mut config, "contexts") {
        // Only the context that is used needs a cluster.
        if let Some(context) = entry.get_mut("context").and_then(Value::as_object_mut) {
            context.entry("cluster").or_insert("".into());
        }
    }
    resolve_paths(&mut config, file.parent().unwrap_or(file));
    // The error's own message is left out, because it may quote a secret.
    celld_manifest::deserialize(config)
        .map_err(|error| anyhow!("the field {:?} is incomplete or has the wrong type; correct it", error.field))
}

/// kubectl takes an empty string or a null for a field that is not set. The variables of a credential plugin may be empty.
fn remove_empty_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, field| key == "value" || key == "name" || !(field.is_null() || field == ""));
            fields.values_mut().for_each(remove_empty_fields);
        }
        Value::Array(entries) => entries.iter_mut().for_each(remove_empty_fields),
        _ => {}
    }
}

fn resolve_paths(config: &mut Value, folder: &Path) {
    let resolve = |path: &mut String| *path = folder.join(&path).display().to_string();
    for (list, pointer) in PATHS {
        for entry in entries(config, list) {
            if let Some(Value::String(path)) = entry.pointer_mut(pointer) {
                resolve(path);
            }
        }
    }
    for entry in entries(config, "users") {
        // A command with no slash is looked up on the PATH.
        if let Some(Value::String(command)) = entry.pointer_mut("/user/exec/command")
            && command.contains('/')
        {
            resolve(command);
        }
    }
}

fn entries<'a>(config: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    config.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}
