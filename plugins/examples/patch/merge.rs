//! Applies a strategic merge patch to one of a fleet's objects.
//!
//! It differs from `kubectl patch` in three ways. A new entry goes at the end of its list, because the guard refuses a
//! change of order. A list may have the entry `$patch: append`. And the lists in [`ACCESS_RULES`] need a directive.

use celld_sdk::Result;
use serde_json::{Map, Value};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";

/// Kubernetes replaces these lists whole. A patch that was meant to add one rule would then cut the members off from
/// their store and from each other.
const ACCESS_RULES: [&str; 4] = [
    "networkPolicy.spec.egress",
    "networkPolicy.spec.ingress",
    "routingPolicy.spec.ingress",
    "authorizationPolicy.spec.rules",
];

/// Applies `patch` to the value at `location`, such as `workload.spec`.
pub fn apply(target: &mut Value, patch: &Value, location: &str) -> Result<()> {
    *target = match patch {
        Value::Object(fields) => merge_object(target.take(), fields, location)?.into(),
        Value::Array(entries) => merge_list(target.take(), entries, location)?.into(),
        scalar => scalar.clone(),
    };
    Ok(())
}

fn merge_object(target: Value, patch: &Map<String, Value>, location: &str) -> Result<Map<String, Value>> {
    let has_access_rules = ACCESS_RULES.iter().any(|rules| rules.starts_with(&format!("{location}.")));
    if (has_access_rules || !location.contains('.')) && patch.keys().any(|key| key.starts_with('$')) {
        return Err(format!("{location}: a directive here would remove too much; put it on the field to remove").into());
    }
    let mut fields = match (target, patch.get(DIRECTIVE)) {
        (Value::Object(fields), None) => fields,
        (_, None) => Map::new(),
        (_, Some(directive)) if directive == "replace" => Map::new(),
        (_, Some(directive)) if directive == "delete" => return Ok(Map::new()),
        (_, Some(other)) => return Err(format!("{location}: $patch is {other}; use replace or delete").into()),
    };
    if let Some(kept) = patch.get(RETAIN_KEYS) {
        let kept =
            kept.as_array().ok_or_else(|| format!("{location}: $retainKeys is not a list; list the keys to keep"))?;
        fields.retain(|key, _| kept.iter().any(|kept| kept == key));
    }
    for (key, value) in patch.iter().filter(|(key, _)| ![DIRECTIVE, RETAIN_KEYS].contains(&key.as_str())) {
        let location = format!("{location}.{key}");
        if key.starts_with('$') {
            return Err(format!("{location}: this directive is not supported; use $patch or $retainKeys").into());
        }
        if value.is_null() {
            if ACCESS_RULES.contains(&location.as_str()) {
                return Err(needs_directive(&location));
            }
            fields.remove(key);
        } else {
            apply(fields.entry(key).or_insert(Value::Null), value, &location)?;
        }
    }
    Ok(fields)
}

fn merge_list(target: Value, patch: &[Value], location: &str) -> Result<Vec<Value>> {
    let is_directive = |entry: &&Value| entry.as_object().is_some_and(|fields| fields.keys().eq([DIRECTIVE]));
    let (directives, entries): (Vec<_>, Vec<_>) = patch.iter().partition(is_directive);
    let key = merge_key(location);
    let keeps_existing = match directives.as_slice() {
        [] if ACCESS_RULES.contains(&location) => return Err(needs_directive(location)),
        [] => key.is_some(),
        [only] if only[DIRECTIVE] == "append" => true,
        [only] if only[DIRECTIVE] == "replace" => false,
        _ => return Err(format!("{location}: a list takes one entry {{$patch: append}} or {{$patch: replace}}").into()),
    };
    let mut list = match target {
        Value::Array(existing) if keeps_existing => existing,
        _ => Vec::new(),
    };
    // Entries of the patch are never merged with each other. Two new ports may have one number, for TCP and for UDP.
    let mut added = Vec::new();
    for entry in entries {
        match key {
            Some(key) => added.extend(merge_entry(&mut list, entry, key, location)?),
            None if entry.get(DIRECTIVE).is_some() => {
                let remedy = "write $patch as an entry of its own, with append or replace";
                return Err(
                    format!("{location}: the entries of this list have no key to find them by; {remedy}").into()
                );
            }
            None => added.push(entry.clone()),
        }
    }
    list.extend(added);
    Ok(list)
}

/// Merges `patch` into the entry that has the same value under `key`. If there is none, returns the entry to add.
fn merge_entry(list: &mut Vec<Value>, patch: &Value, key: &str, location: &str) -> Result<Option<Value>> {
    let identity = &patch[key];
    if identity.is_null() {
        return Err(format!("{location}: an entry has no {key}; add it, as entries are merged by their {key}").into());
    }
    if patch[DIRECTIVE] == "delete" {
        list.retain(|entry| entry[key] != *identity);
        return Ok(None);
    }
    let name = identity.as_str().map_or_else(|| identity.to_string(), str::to_owned);
    let location = format!("{location}[{name}]");
    if let Some(existing) = list.iter_mut().find(|entry| entry[key] == *identity) {
        apply(existing, patch, &location)?;
        return Ok(None);
    }
    let mut new = Value::Null;
    apply(&mut new, patch, &location)?;
    Ok(Some(new))
}

/// Returns the field by which Kubernetes merges the entries of this list, or `None` if it replaces the list.
fn merge_key(location: &str) -> Option<&'static str> {
    if ["service.spec.ports", "peerService.spec.ports"].contains(&location) {
        return Some("port");
    }
    let (_, field) = location.strip_prefix("workload.spec.template.")?.rsplit_once('.')?;
    match field {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "schedulingGates"
        | "resourceClaims" => Some("name"),
        "ports" => Some("containerPort"),
        "volumeMounts" => Some("mountPath"),
        "volumeDevices" => Some("devicePath"),
        "hostAliases" => Some("ip"),
        "topologySpreadConstraints" => Some("topologyKey"),
        _ => None,
    }
}

fn needs_directive(location: &str) -> celld_sdk::Error {
    let cause = "this would remove the rules that the members need";
    let remedy = "add {$patch: append} as an entry of its own to keep them, or {$patch: replace} to remove them";
    format!("{location}: {cause}; {remedy}").into()
}
