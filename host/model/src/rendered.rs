//! The objects that a fleet should have.

use std::collections::BTreeMap;

use celld_api::fleet::Part;
use serde_json::Value;

use crate::{
    difference::{Change, between},
    fingerprint::Fingerprint,
    policy_error::PolicyError,
};

/// The rendered objects of a fleet, after the guard has accepted them.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// The full manifest of each object.
    pub objects: BTreeMap<Part, Value>,
    /// Why the routing objects were refused, if they were. Refused routing objects are left out, and do not block the
    /// other objects.
    pub routing_error: Option<PolicyError>,
    fingerprints: BTreeMap<Part, Fingerprint>,
}

impl Rendered {
    /// Takes the accepted objects, and computes the fingerprint of each.
    pub fn new(objects: BTreeMap<Part, Value>, routing_error: Option<PolicyError>) -> Self {
        let fingerprints = objects.iter().map(|(part, object)| (*part, Fingerprint::desired(object))).collect();
        Self { objects, routing_error, fingerprints }
    }

    /// Returns one object with its fingerprint.
    pub fn get(&self, part: Part) -> Option<(&Value, Fingerprint)> {
        self.objects.get(&part).zip(self.fingerprints.get(&part).copied())
    }

    /// Returns the fingerprints of all objects, in the order of their parts.
    pub fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        self.fingerprints.values().copied()
    }
}

/// Lists the fields in which two renderings differ.
pub fn changes_between(before: &Rendered, after: &Rendered) -> Vec<Change> {
    let mut changes = Vec::new();
    for part in Part::ALL {
        for difference in between(before.objects.get(&part), after.objects.get(&part)) {
            changes.push(Change {
                field: difference.field(part.key()),
                before: difference.before.cloned(),
                after: difference.after.cloned(),
            });
        }
    }
    changes
}
