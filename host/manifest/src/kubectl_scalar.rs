//! Tells what kubectl makes of a key or a value that has no quotes. A test compares this with the real kubectl.

use serde_json::Value;

use crate::tree::number;

const TRUE: [&str; 11] = ["y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"];
const FALSE: [&str; 11] = ["n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"];
const NULL: [&str; 5] = ["", "~", "null", "Null", "NULL"];
const NOT_FINITE: [&str; 12] =
    [".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF"];

/// Returns false for what every YAML reader takes for text.
pub fn could_be_non_text(written: &str) -> bool {
    let is_word = TRUE.iter().chain(&FALSE).chain(&NULL).any(|word| word.eq_ignore_ascii_case(written));
    let is_like_number = written.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
        && written.contains(|c: char| c.is_ascii_alphanumeric())
        && written.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
    is_word || is_like_number
}

/// Returns the value that kubectl sends, or `None` if kubectl refuses it.
pub fn read(written: &str) -> Option<Value> {
    if NOT_FINITE.contains(&written) {
        return None;
    }
    if NULL.contains(&written) {
        return Some(Value::Null);
    }
    if TRUE.contains(&written) || FALSE.contains(&written) {
        return Some(TRUE.contains(&written).into());
    }
    let digits = written.replace('_', "");
    let float = digits.parse::<f64>().ok().filter(|float| float.is_finite());
    Some(integer(&digits).or(float.map(number)).unwrap_or_else(|| written.into()))
}

fn integer(digits: &str) -> Option<Value> {
    let lower_case = digits.to_ascii_lowercase();
    let unsigned = lower_case.strip_prefix(['+', '-']).unwrap_or(&lower_case);
    let (radix, magnitude) = match unsigned.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0o", rest)) => (8, rest),
        Some(("0b", rest)) => (2, rest),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if magnitude.starts_with(['+', '-']) {
        return None;
    }
    let sign = if digits.starts_with('-') { "-" } else { "" };
    i64::from_str_radix(&format!("{sign}{magnitude}"), radix).ok().map(Value::from)
}
