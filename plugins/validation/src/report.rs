//! Collects findings, and provides the checks that many fields share.

use std::{collections::BTreeMap, ops::RangeInclusive};

use celld_sdk::{
    api::Quantity,
    validation::{Finding, Severity},
};

use crate::syntax::{self, Syntax};

/// A rule holds a finding's stable key, its message and its remedy. `{name}` in the message or the remedy stands for a
/// parameter.
pub struct Rule(pub &'static str, pub &'static str, pub &'static str);

const OUT_OF_RANGE: Rule = Rule("value.outOfRange", "{value} is out of range", "use a number from {min} to {max}");
const WRONG_COUNT: Rule = Rule("list.count", "there are {count} entries", "give from {min} to {max}");
const DUPLICATE: Rule = Rule("list.duplicate", "\"{value}\" is listed twice", "remove one");
const TOO_LONG: Rule = Rule("value.tooLong", "the value has {length} bytes", "keep it within {max} bytes");
const MALFORMED: Rule = Rule("value.malformed", "\"{value}\" is not {kind}", "use {form}");
const NOT_A_QUANTITY: Rule = Rule(
    "quantity.invalid",
    "Kubernetes cannot read \"{value}\" as a quantity",
    "write it like 250m or 512Mi; Ki is a unit, and K is not",
);
const NOT_POSITIVE: Rule = Rule("quantity.notPositive", "\"{value}\" is not above zero", "ask for a positive amount");

pub struct Report {
    /// The prefix of every finding's key.
    key_prefix: &'static str,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn new(key_prefix: &'static str) -> Self {
        Self { key_prefix, findings: Vec::new() }
    }

    pub fn error(&mut self, field: &str, rule: &Rule, params: &[(&str, &str)]) {
        self.add(Severity::Error, field, rule, params);
    }

    pub fn warning(&mut self, field: &str, rule: &Rule, params: &[(&str, &str)]) {
        self.add(Severity::Warning, field, rule, params);
    }

    /// Adds an error unless `holds` is true.
    pub fn require(&mut self, holds: bool, field: &str, rule: &Rule) {
        if !holds {
            self.error(field, rule, &[]);
        }
    }

    pub fn range<N: Into<i64>>(&mut self, field: &str, value: Option<N>, range: RangeInclusive<i64>) {
        if let Some(value) = value.map(Into::into).filter(|value| !range.contains(value)) {
            let [value, min, max] = [value, *range.start(), *range.end()].map(|number| number.to_string());
            self.error(field, &OUT_OF_RANGE, &[("value", &value), ("min", &min), ("max", &max)]);
        }
    }

    pub fn count(&mut self, field: &str, count: usize, range: RangeInclusive<usize>) {
        if !range.contains(&count) {
            let [count, min, max] = [count, *range.start(), *range.end()].map(|number| number.to_string());
            self.error(field, &WRONG_COUNT, &[("count", &count), ("min", &min), ("max", &max)]);
        }
    }

    /// Checks the length of a list, and that no entry repeats.
    pub fn unique_list<T: AsRef<str>>(&mut self, field: &str, values: &[T], range: RangeInclusive<usize>) {
        self.count(field, values.len(), range);
        for (index, value) in values.iter().map(AsRef::as_ref).enumerate() {
            if values[..index].iter().any(|earlier| earlier.as_ref() == value) {
                self.error(&format!("{field}[{index}]"), &DUPLICATE, &[("value", value)]);
            }
        }
    }

    /// Checks the length of a value in bytes. The CRD counts characters instead.
    pub fn length(&mut self, field: &str, value: &str, max: usize) {
        if value.len() > max {
            self.error(field, &TOO_LONG, &[("length", &value.len().to_string()), ("max", &max.to_string())]);
        }
    }

    pub fn syntax(&mut self, field: &str, value: &str, syntax: &Syntax) {
        if !(syntax.accepts)(value) {
            self.error(field, &MALFORMED, &[("value", value), ("kind", syntax.kind), ("form", syntax.form)]);
        }
    }

    pub fn optional(&mut self, field: &str, value: Option<&String>, syntax: &Syntax) {
        if let Some(value) = value {
            self.syntax(field, value, syntax);
        }
    }

    pub fn secret(&mut self, field: &str, name: &str, key: &str) {
        self.syntax(&format!("{field}.name"), name, &syntax::SUBDOMAIN);
        self.syntax(&format!("{field}.key"), key, &syntax::SECRET_KEY);
    }

    pub fn labels(&mut self, field: &str, labels: &BTreeMap<String, String>) {
        for (key, value) in labels {
            let field = format!("{field}[{key}]");
            self.syntax(&field, key, &syntax::QUALIFIED_NAME);
            self.syntax(&field, value, &syntax::LABEL_VALUE);
        }
    }

    /// Checks that the value is a positive quantity, and returns the quantity if so.
    pub fn quantity(&mut self, field: &str, value: &str) -> Option<Quantity> {
        let rule = match value.parse::<Quantity>() {
            Ok(amount) if amount.is_positive() => return Some(amount),
            Ok(_) => NOT_POSITIVE,
            Err(_) => NOT_A_QUANTITY,
        };
        self.error(field, &rule, &[("value", value)]);
        None
    }

    pub fn add(&mut self, severity: Severity, field: &str, Rule(key, fault, remedy): &Rule, params: &[(&str, &str)]) {
        self.findings.push(Finding {
            severity,
            field: field.to_owned(),
            key: format!("{}.{key}", self.key_prefix),
            params: params.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
            message: fill(fault, params),
            remedy: fill(remedy, params),
        });
    }
}

/// Replaces each `{name}` in a template. Inserted values are not scanned again, so braces in a user's value stay text.
fn fill(template: &str, params: &[(&str, &str)]) -> String {
    let piece = |(index, text): (usize, _)| match params.iter().find(|(name, _)| index % 2 == 1 && *name == text) {
        Some((_, value)) => *value,
        None => text,
    };
    template.split(['{', '}']).enumerate().map(piece).collect()
}
