//! The objects that a fleet should have, once the guard has passed them.

use std::collections::BTreeMap;

use celld_api::fleet::Part;
use serde_json::Value;

use crate::{
    difference::{Change, Difference, between},
    fingerprint::Fingerprint,
    policy_error::PolicyError,
};

/// Objects that the guard has passed.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// Each as a whole manifest.
    pub objects: BTreeMap<Part, Value>,
    /// Why the routing objects were refused, if they were. They are then left out, and hold up no other.
    pub routing_error: Option<PolicyError>,
    prints: BTreeMap<Part, Fingerprint>,
}

impl Rendered {
    pub fn new(objects: BTreeMap<Part, Value>, routing_error: Option<PolicyError>) -> Self {
        let prints = objects.iter().map(|(part, object)| (*part, Fingerprint::desired(object))).collect();
        Self { objects, routing_error, prints }
    }

    /// An object with its fingerprint.
    pub fn get(&self, part: Part) -> Option<(&Value, Fingerprint)> {
        self.objects.get(&part).zip(self.prints.get(&part).copied())
    }

    pub fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        self.prints.values().copied()
    }
}

/// Lists the fields in which two renderings differ.
pub fn changes_between(before: &Rendered, after: &Rendered) -> Vec<Change> {
    let of_part = |part: celld_api::fleet::Part| {
        let own = move |found: Difference<'_>| Change {
            field: found.field(part.key()),
            before: found.before.cloned(),
            after: found.after.cloned(),
        };
        between(before.objects.get(&part), after.objects.get(&part)).into_iter().map(own)
    };
    celld_api::fleet::Part::ALL.into_iter().flat_map(of_part).collect()
}
