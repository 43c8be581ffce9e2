//! Outside measurements for capacity plugins.

use std::{path::PathBuf, str::FromStr};

use celld_api::CelldFleet;
use serde::Deserialize;

use super::limits::InvalidValue;

/// The server that evaluates signals.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Prometheus {
    /// Its base URL.
    pub url: String,
    /// The certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A file with a bearer token.
    pub token_file: Option<PathBuf>,
}

/// A PromQL query, in which `$namespace` and `$fleet` stand for a fleet's. Either may be in braces.
#[derive(Clone, Debug, serde_with::DeserializeFromStr)]
pub struct Query(String);

impl Query {
    /// The query for one fleet. Its names may hold nothing that could end a string or mean something in a pattern.
    pub fn for_fleet(&self, fleet: &CelldFleet) -> Result<String, InvalidValue> {
        let is_plain = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        if !is_plain(fleet.namespace()) || !is_plain(fleet.name()) {
            return Err(InvalidValue("the fleet's name cannot be put into a query".to_owned()));
        }
        let filled = |query: String, (name, value)| {
            query.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
        };
        Ok([("namespace", fleet.namespace()), ("fleet", fleet.name())].into_iter().fold(self.0.clone(), filled))
    }
}

impl FromStr for Query {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let mut quote = None;
        let mut characters = text.char_indices();
        while let Some((index, character)) = characters.next() {
            match (character, quote) {
                ('\\', Some('"' | '\'')) => drop(characters.next()),
                ('"' | '\'' | '`', None) => quote = Some(character),
                ('$', _) => {
                    let name = text[index + 1..]
                        .trim_start_matches('{')
                        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                        .next()
                        .unwrap_or_default();
                    let is_known = matches!(name, "namespace" | "fleet");
                    // Outside a string, a name such as `a-b` would be read as part of the expression.
                    if is_known && quote.is_none() {
                        return Err(InvalidValue(format!(
                            "${name} stands outside a string; use it in a label's value, as in {{a=\"${name}\"}}"
                        )));
                    }
                    if !is_known && name.starts_with(|c: char| !c.is_ascii_digit()) {
                        return Err(InvalidValue(format!("${name} is not a placeholder; use $namespace or $fleet")));
                    }
                }
                _ if quote == Some(character) => quote = None,
                _ => {}
            }
        }
        if text.trim().is_empty() {
            Err(InvalidValue("the query is empty; write one in PromQL".to_owned()))
        } else {
            Ok(Self(text.to_owned()))
        }
    }
}
