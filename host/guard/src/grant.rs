//! An entry of a render plugin's `allow` list.

use std::str::FromStr;

use celld_api::fleet::Part;
use celld_manifest::path;

/// Trusts a plugin with one field and everything under it, such as
/// `workload.spec.template.spec.containers[celld].lifecycle`. A `*` stands for any one key or name.
#[derive(Clone, Debug, PartialEq, Eq, serde_with::DeserializeFromStr)]
pub struct Grant(Vec<String>);

/// An entry of an `allow` list that does not start with one of a fleet's objects, or has an empty segment.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a field path; copy the one in the guard's refusal, which starts with one of {objects}", objects = Part::ALL.map(Part::key).join(", "))]
pub struct InvalidGrant(String);

impl Grant {
    /// Returns true if the field with these path segments is within the grant.
    pub fn covers(&self, field: &[&str]) -> bool {
        self.0.len() <= field.len()
            && self.0.iter().zip(field).all(|(granted, segment)| granted == "*" || granted == segment)
    }
}

impl FromStr for Grant {
    type Err = InvalidGrant;

    fn from_str(text: &str) -> Result<Self, InvalidGrant> {
        let segments = path::segments(text);
        let objects = Part::ALL.map(Part::key);
        if !segments.first().is_some_and(|first| objects.contains(first)) || segments.contains(&"") {
            return Err(InvalidGrant(text.to_owned()));
        }
        Ok(Self(segments.into_iter().map(str::to_owned).collect()))
    }
}
