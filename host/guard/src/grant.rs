//! An entry of a render plugin's `allow` list.

use std::str::FromStr;

use celld_api::fleet::{Kind, Part};
use celld_manifest::path;

use crate::fields::{self, UnknownField};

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

    /// Checks that an object of the grant's kind can have a field at the grant's path.
    pub fn check_can_match(&self) -> Result<(), UnknownField> {
        let Some((object, path)) = self.0.split_first() else { return Ok(()) };
        let mut faults = Vec::new();
        for kind in Part::ALL.into_iter().filter(|part| part.key() == object).flat_map(kinds_of) {
            match fields::check_path(kind.name, path) {
                Ok(()) => return Ok(()),
                Err(fault) => faults.push(fault),
            }
        }
        faults.into_iter().max_by_key(UnknownField::has_suggestion).map_or(Ok(()), Err)
    }
}

fn kinds_of(part: Part) -> Vec<Kind> {
    match part {
        Part::Workload => vec![Kind::DEPLOYMENT, Kind::STATEFUL_SET],
        Part::Service | Part::PeerService => vec![Kind::SERVICE],
        Part::NetworkPolicy | Part::RoutingPolicy => vec![Kind::NETWORK_POLICY],
        Part::DisruptionBudget => vec![Kind::DISRUPTION_BUDGET],
        Part::HttpRoute => vec![Kind::HTTP_ROUTE],
        Part::Ingress => vec![Kind::INGRESS],
        Part::AuthorizationPolicy => vec![Kind::AUTHORIZATION_POLICY],
        Part::PeerAuthentication => vec![Kind::PEER_AUTHENTICATION],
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
