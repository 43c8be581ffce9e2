//! A validation plugin that checks a flat object against a schema in its settings.

use std::collections::BTreeMap;

use celld_sdk::{
    Result,
    validation::{Finding, Input, ValidationPolicy},
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Schema {
    required: Vec<String>,
    numbers: Vec<String>,
    choices: BTreeMap<String, Vec<Value>>,
    ranges: BTreeMap<String, (f64, f64)>,
    /// If the field of a key is above zero, the field that the value names must be set.
    needs: BTreeMap<String, String>,
    floors: Vec<Floor>,
}

/// `field` is at least `factor * times / over`.
#[derive(Deserialize)]
struct Floor {
    field: String,
    factor: f64,
    times: String,
    over: Option<String>,
}

impl ValidationPolicy for Schema {
    fn validate(&self, input: &Input) -> Result<Vec<Finding>> {
        let object: Value = serde_json::from_str(&input.object)?;
        let is_set = |field: &String| !object[field].is_null();
        let number = |field: &String| object[field].as_f64();
        let is_under = |floor: &Floor| {
            Some(
                number(&floor.field)?
                    < floor.factor * number(&floor.times)? / floor.over.as_ref().map_or(Some(1.0), number)?,
            )
        };
        let faults: [(&str, Vec<&String>); 6] = [
            ("required", self.required.iter().filter(|field| !is_set(field)).collect()),
            ("number", self.numbers.iter().filter(|field| is_set(field) && number(field).is_none()).collect()),
            (
                "choice",
                self.choices
                    .keys()
                    .filter(|field| is_set(field) && !self.choices[*field].contains(&object[field]))
                    .collect(),
            ),
            (
                "range",
                self.ranges
                    .iter()
                    .filter(|(field, (low, high))| number(field).is_some_and(|it| it < *low || it > *high))
                    .map(|(field, _)| field)
                    .collect(),
            ),
            (
                "needed",
                self.needs
                    .iter()
                    .filter(|(field, other)| number(field) > Some(0.0) && !is_set(other))
                    .map(|(_, other)| other)
                    .collect(),
            ),
            (
                "floor",
                self.floors.iter().filter(|floor| is_under(floor) == Some(true)).map(|floor| &floor.field).collect(),
            ),
        ];
        Ok(faults
            .iter()
            .flat_map(|(rule, fields)| fields.iter().map(|field| Finding::error(field, rule, rule, "")))
            .collect())
    }
}

celld_sdk::export_validation!(Schema);
