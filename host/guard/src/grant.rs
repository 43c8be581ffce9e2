//! An entry of a render plugin's `allow` list.

use std::str::FromStr;

use celld_api::fleet::Part;
use celld_manifest::path;

/// Trusts a plugin with one field and everything under it, such as
/// `workload.spec.template.spec.containers[celld].lifecycle`. A `*` stands for any one key or name.
#[derive(Clone, Debug, PartialEq, Eq, serde_with::DeserializeFromStr)]
pub struct Grant(Vec<String>);

impl Grant {
    /// Whether the field with these path segments is within the grant.
    pub fn covers(&self, field: &[&str]) -> bool {
        self.0.len() <= field.len()
            && self.0.iter().zip(field).all(|(granted, segment)| granted == "*" || granted == segment)
    }
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let segments = path::segments(text);
        let objects = Part::ALL.map(Part::key);
        if !segments.first().is_some_and(|first| objects.contains(first)) || segments.contains(&"") {
            return Err(format!(
                "{text:?} is not a field path; copy the one in the guard's refusal, which starts with one of {}",
                objects.join(", ")
            ));
        }
        Ok(Self(segments.into_iter().map(str::to_owned).collect()))
    }
}
