//! Compares an answer with what a case expects. A field that the case does not mention may have any value.

use celld_manifest::path;
use serde_json::{Map, Value};

/// Under these keys, the expected text need only be part of the actual one.
const SUBSTRING_KEYS: [&str; 3] = ["message", "remedy", "error"];

/// Returns a message for each difference between the expected answer and the actual answer.
pub fn differences(expected: &Map<String, Value>, actual: &Value) -> Vec<String> {
    let expects_failure =
        ["error", "refused"].iter().any(|key| expected.get(*key).is_some_and(|value| !value.is_null()));
    match actual["error"].as_str() {
        Some(error) if !expects_failure => vec![error.to_owned()],
        _ => expected.iter().flat_map(|(key, value)| compare(key, value, &actual[key])).collect(),
    }
}

fn compare(field: &str, expected: &Value, actual: &Value) -> Vec<String> {
    let is_match = match (expected, actual) {
        (Value::Object(fields), Value::Object(_)) => {
            return fields
                .iter()
                .flat_map(|(key, value)| compare(&path::field(field, key), value, &actual[key]))
                .collect();
        }
        (Value::Array(wanted), Value::Null) => wanted.is_empty(),
        (Value::Array(wanted), Value::Array(found)) if !wanted.is_empty() => {
            return compare_entries(field, wanted, found);
        }
        (Value::String(part), Value::String(text))
            if path::segments(field).last().is_some_and(|key| SUBSTRING_KEYS.contains(key)) =>
        {
            text.contains(part)
        }
        (Value::Number(wanted), Value::Number(found)) => wanted.as_f64() == found.as_f64(),
        _ => expected == actual,
    };
    if is_match {
        Vec::new()
    } else {
        vec![format!("{field}: expected {}, got {}", display_value(expected), display_value(actual))]
    }
}

/// Matches each expected entry with a different actual entry, in any order. Extra actual entries are allowed, except in
/// `findings`.
fn compare_entries(field: &str, wanted: &[Value], found: &[Value]) -> Vec<String> {
    let mut unmatched: Vec<_> = found.iter().collect();
    let mut differences = Vec::new();
    // The most detailed entries are matched first, so that a less detailed entry does not take their match.
    let mut wanted: Vec<_> = wanted.iter().collect();
    wanted.sort_by_key(|wanted| std::cmp::Reverse(wanted.to_string().len()));
    for wanted in wanted {
        // An actual finding has every valid key, so an expected key that it lacks is misspelled.
        let has_keys = |found: &Value| {
            field != "findings"
                || wanted.as_object().into_iter().flat_map(Map::keys).all(|key| found.get(key).is_some())
        };
        match unmatched.iter().position(|found| has_keys(found) && compare(field, wanted, found).is_empty()) {
            Some(index) => {
                unmatched.remove(index);
            }
            None => differences.push(format!(
                "{field}: no entry is left that is like {} in {}",
                display_value(wanted),
                display_value(&found.into())
            )),
        }
    }
    if field == "findings" && differences.is_empty() {
        differences.extend(unmatched.iter().map(|found| format!("{field}: {} is not expected", display_value(found))));
    }
    differences
}

fn display_value(value: &Value) -> String {
    if value.is_null() { "nothing".to_owned() } else { celld_text::clean(&value.to_string(), 600) }
}
