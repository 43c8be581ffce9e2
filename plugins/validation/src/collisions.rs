//! Finds fleets that need the same keys in a bucket, or the same name for an object.

use celld_sdk::api::CelldFleet;

use crate::report::{Report, Rule};

const COLLISION: Rule = Rule(
    "name.collision",
    "this fleet and the fleet {other} both need the {kind} {name}",
    "give one of them another name",
);
const ROUTING_COLLISION: Rule = Rule(
    "name.routingCollision",
    "the fleet {owner} cannot have routing while the fleet {name} exists, since both would need the NetworkPolicy {name}",
    "give one of them another name",
);

const SHARED_BUCKET: Rule = Rule(
    "storage.sharedBucket",
    "the fleet {namespace}/{other} names this bucket too, and only the first to be created gets it",
    "give each fleet its own bucket, or its own prefix",
);
const SHARED_BUCKET_ELSEWHERE: Rule = Rule(
    SHARED_BUCKET.0,
    "a fleet in another namespace names this bucket too, and only the first to be created gets it",
    SHARED_BUCKET.2,
);

pub fn check(report: &mut Report, fleet: &CelldFleet, related: &[CelldFleet]) {
    // The webhook shows a fleet of another namespace only if it overlaps, and leaves out its name.
    match related.iter().find(|other| other.name().is_empty() || other.location().overlaps(&fleet.location())) {
        Some(other) if other.name().is_empty() => report.warning("spec.storage.bucket", &SHARED_BUCKET_ELSEWHERE, &[]),
        Some(other) => {
            let params = [("namespace", other.namespace()), ("other", other.name())];
            report.warning("spec.storage.bucket", &SHARED_BUCKET, &params);
        }
        None => {}
    }
    for other in related.iter().filter(|other| other.namespace() == fleet.namespace()) {
        let (short, long) = if fleet.name().len() < other.name().len() { (fleet, other) } else { (other, fleet) };
        let (kind, field) = if long.name() == short.peer_service_name() {
            ("Service", "metadata.name")
        } else if long.name() == short.routing_name() {
            ("NetworkPolicy", if short.name() == fleet.name() { "spec.routing" } else { "metadata.name" })
        } else {
            continue;
        };
        if kind == "NetworkPolicy" && short.spec.routing.is_none() {
            report.warning("metadata.name", &ROUTING_COLLISION, &[("owner", short.name()), ("name", long.name())]);
            continue;
        }
        let params = [("other", other.name()), ("kind", kind), ("name", long.name())];
        // Routing can be added to the older fleet later, and that must not take down the other fleet if it already
        // runs.
        let keeps_its_policy = kind == "NetworkPolicy" && is_provisioned(long);
        let loses = if keeps_its_policy { fleet.name() == short.name() } else { rank(fleet) > rank(other) };
        if loses {
            report.error(field, &COLLISION, &params);
        } else {
            report.warning(field, &COLLISION, &params);
        }
    }
}

pub fn is_provisioned(fleet: &CelldFleet) -> bool {
    fleet.status.as_ref().is_some_and(|status| status.reservation.is_some())
}

/// Returns a sort key. The fleet with the lower key keeps a contested name, so a new fleet never blocks a running
/// fleet.
fn rank(fleet: &CelldFleet) -> (bool, i64, usize) {
    let created = fleet.metadata.creation_timestamp.as_ref().map_or(i64::MAX, |time| time.0.as_second());
    (!is_provisioned(fleet), created, fleet.name().len())
}
