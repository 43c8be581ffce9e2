//! The objects that a fleet should have.

use std::{collections::BTreeMap, fmt};

use celld_api::fleet::Part;
use celld_manifest::path;
use serde_json::Value;

use crate::{
    additions::{can_have_additions, remove_additions},
    difference::{Change, Difference, between},
    fingerprint::Fingerprint,
    policy_error::PolicyError,
    violation::Violation,
};

/// The rendered objects of a fleet, after the guard has accepted them.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// The full manifest of each object.
    pub objects: BTreeMap<Part, Value>,
    /// Why the routing objects were refused, if they were. Refused routing objects are left out, and do not block the
    /// other objects.
    pub routing_error: Option<PolicyError>,
    /// The rules that the objects break, but only with values that the fleet already runs with.
    pub warning: Option<GuardWarning>,
    fingerprints: BTreeMap<Part, Fingerprint>,
}

/// A broken rule that the guard lets pass, because refusing it would block a running fleet and change nothing.
#[derive(Clone, Debug)]
pub struct GuardWarning {
    /// The name of the plugin that breaks the rule.
    pub plugin: String,
    /// The rule, and the fields that break it.
    pub violation: Violation,
}

impl fmt::Display for GuardWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "this is allowed only because the fleet already has the value; a new fleet would be refused under {}",
            self.violation
        )
    }
}

impl Rendered {
    /// Takes the accepted objects, and computes the fingerprint of each.
    pub fn new(objects: BTreeMap<Part, Value>, routing_error: Option<PolicyError>) -> Self {
        let fingerprints = objects.iter().map(|(part, object)| (*part, Fingerprint::desired(object))).collect();
        Self { objects, routing_error, warning: None, fingerprints }
    }

    /// Returns one object with its fingerprint.
    pub fn get(&self, part: Part) -> Option<(&Value, Fingerprint)> {
        self.objects.get(&part).zip(self.fingerprints.get(&part).copied())
    }

    /// Returns a digest of all the objects.
    pub fn digest(&self) -> String {
        digest_of(&self.fingerprints)
    }

    /// Returns the digest that these objects would have without their [additions](crate::additions). That is the digest
    /// that a fleet has recorded for them if it has not had the additions yet.
    pub fn digest_without_additions(&self) -> String {
        let workload = self.objects.get(&Part::Workload);
        let has_disks = workload.is_some_and(|workload| workload["spec"].get("volumeClaimTemplates").is_some());
        let mut fingerprints = self.fingerprints.clone();
        for (part, object) in self.objects.iter().filter(|(part, _)| can_have_additions(**part, has_disks)) {
            let mut object = object.clone();
            remove_additions(&mut object["spec"]);
            fingerprints.insert(*part, Fingerprint::desired(&object));
        }
        digest_of(&fingerprints)
    }
}

fn digest_of(fingerprints: &BTreeMap<Part, Fingerprint>) -> String {
    let fingerprints: Vec<_> = fingerprints.values().map(|fingerprint| fingerprint.short()).collect();
    Fingerprint::of(&fingerprints).short()
}

/// Lists the fields in which two renderings differ. A list that gains or loses entries has one change for each entry.
pub fn changes_between(before: &Rendered, after: &Rendered) -> Vec<Change> {
    let mut changes = Vec::new();
    for part in Part::ALL {
        for difference in between(before.objects.get(&part), after.objects.get(&part)) {
            let field = difference.field(part.key());
            let by_entry = entry_changes(&field, &difference);
            if by_entry.is_empty() {
                changes.push(Change { field, before: difference.before.cloned(), after: difference.after.cloned() });
            } else {
                changes.extend(by_entry);
            }
        }
    }
    changes
}

/// Lists the entries that leave a list, and then those that join it. The result is empty if the values are not lists,
/// or differ only in their order.
fn entry_changes(field: &str, difference: &Difference<'_>) -> Vec<Change> {
    let entries = |value: Option<&Value>| value.map_or(Some(Vec::new()), |value| value.as_array().cloned());
    let (Some(before), Some(after)) = (entries(difference.before), entries(difference.after)) else {
        return Vec::new();
    };
    let mut changes = Vec::new();
    for (index, entry) in before.iter().enumerate().filter(|(_, entry)| !after.contains(entry)) {
        changes.push(Change { field: path::entry(field, index), before: Some(entry.clone()), after: None });
    }
    for (index, entry) in after.iter().enumerate().filter(|(_, entry)| !before.contains(entry)) {
        changes.push(Change { field: path::entry(field, index), before: None, after: Some(entry.clone()) });
    }
    changes
}
