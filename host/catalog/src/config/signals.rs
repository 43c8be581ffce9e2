//! Configures signals, which are measurements from Prometheus for capacity plugins.

use std::str::FromStr;

use celld_api::CelldFleet;

use super::limits::InvalidValue;

/// A PromQL query in which `$namespace` and `$fleet` stand for a fleet's namespace and name. They may also be written
/// as `${namespace}` and `${fleet}`.
#[derive(Clone, Debug, PartialEq, Eq, serde_with::DeserializeFromStr)]
pub struct Query(String);

impl Query {
    /// Returns the query for one fleet. Fails if the fleet's namespace or name has a character that could end a string
    /// or have a meaning in a regular expression.
    pub fn for_fleet(&self, fleet: &CelldFleet) -> Result<String, InvalidValue> {
        let is_safe = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        if !is_safe(fleet.namespace()) || !is_safe(fleet.name()) {
            return Err(InvalidValue("the fleet's name cannot be put into a query".to_owned()));
        }
        let mut query = self.0.clone();
        for (name, value) in [("namespace", fleet.namespace()), ("fleet", fleet.name())] {
            query = query.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value);
        }
        Ok(query)
    }
}

impl FromStr for Query {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let mut quote = None;
        let mut characters = text.char_indices();
        while let Some((index, character)) = characters.next() {
            match (character, quote) {
                ('\\', Some('"' | '\'')) => {
                    // Skip the escaped character.
                    characters.next();
                }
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
