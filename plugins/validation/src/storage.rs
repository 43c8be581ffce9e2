//! Checks the bucket, the disks and the zones.

use celld_sdk::api::fleet::{BucketWorkload, FleetSpec, Profile, Storage};

use crate::{
    network,
    report::{Report, Rule},
    runtime::BELOW_REQUEST,
    syntax,
};

const BUCKET_ONLY: Rule =
    Rule("profile.bucketOnly", "this applies to the Bucket profile only", "remove it, or use profile Bucket");
const STORAGE_CLASS: Rule = Rule(
    "storage.class",
    "storageClassName does not fit the profile",
    "set it for PersistentFleet and leave it out for Bucket",
);
const POOL_ONLY: Rule = Rule(
    "storage.poolOnly",
    "this applies only to a fleet in a preview pool",
    "remove it, or set both prefix and previewFleetRef",
);
const SEED_TARGET: Rule = Rule("storage.seedTarget", "the seed is addressed to another place", "set it to {expected}");
const SHARED_BUCKET: Rule =
    Rule("previews.sharedBucket", "the previews need a bucket to themselves", "use separate buckets");
const AZ_COUNT: Rule =
    Rule("placement.azCount", "azCount differs from the number of zones", "set it to the length of zones");
pub const EMPTY_ZONE: Rule =
    Rule("placement.emptyZone", "a zone would have no member", "raise this to azCount or more");
const FOREIGN_ZONE: Rule = Rule(
    "placement.foreignZone",
    "{zone} is not a zone of {region}",
    "write the region and one letter, such as {region}a",
);
const REORDERED: Rule = Rule(
    "placement.reordered",
    "the zones change their order, which the fleet's reservation records",
    "keep the order that the fleet was created with, or it reports StorageScopeConflict",
);

pub fn check(report: &mut Report, spec: &FleetSpec, old: Option<&FleetSpec>) {
    let storage = &spec.storage;
    let bucket_profile = spec.profile == Profile::Bucket;
    report.syntax("spec.storage.bucket", &storage.bucket, &syntax::BUCKET);
    report.syntax("spec.storage.region", &storage.region, &syntax::REGION);
    report.range("spec.storage.sizeGiB", Some(storage.size_gib), 1..=16384);
    report.optional("spec.storage.storageClassName", storage.storage_class_name.as_ref(), &syntax::SUBDOMAIN);
    report.require(
        bucket_profile == storage.storage_class_name.is_none(),
        "spec.storage.storageClassName",
        &STORAGE_CLASS,
    );
    report.require(
        bucket_profile || (storage.prefix.is_none() && storage.scratch.is_none()),
        "spec.storage",
        &BUCKET_ONLY,
    );
    report.require(
        bucket_profile || spec.bucket_workload != BucketWorkload::Ordered,
        "spec.bucketWorkload",
        &BUCKET_ONLY,
    );
    if let Some(scratch) = &storage.scratch {
        let request = report.quantity("spec.storage.scratch.request", &scratch.request);
        let limit = report.quantity("spec.storage.scratch.limit", &scratch.limit);
        if request.zip(limit).is_some_and(|(request, limit)| limit < request) {
            let params = [("limit", scratch.limit.as_str()), ("request", &scratch.request)];
            report.error("spec.storage.scratch.limit", &BELOW_REQUEST, &params);
        }
    }
    if let Some(previews) = &spec.previews {
        let exported_to = spec.export.as_ref().and_then(|export| export.bucket.as_ref()?.name.as_ref());
        report.require(previews.storage.bucket != storage.bucket, "spec.previews.storage.bucket", &SHARED_BUCKET);
        report.require(exported_to != Some(&previews.storage.bucket), "spec.export.bucket.name", &SHARED_BUCKET);
    }
    check_pool(report, storage);
    check_placement(report, spec, old);
}

fn check_pool(report: &mut Report, storage: &Storage) {
    let pool = storage.preview_fleet_ref.as_ref();
    report.require(storage.prefix.is_some() == pool.is_some(), "spec.storage.prefix", &POOL_ONLY);
    report.optional("spec.storage.prefix", storage.prefix.as_ref(), &syntax::DNS_LABEL);
    report.optional("spec.storage.previewFleetRef.name", pool.map(|pool| &pool.name), &syntax::SUBDOMAIN);
    if let Some(endpoint) = &storage.endpoint {
        report.require(pool.is_some(), "spec.storage.endpoint", &POOL_ONLY);
        network::check_endpoint(report, endpoint);
    }
    let Some(seed) = &storage.initialization else { return };
    let Some(pool) = pool else { return report.error("spec.storage.initialization", &POOL_ONLY, &[]) };
    if seed.target.preview_fleet_ref != *pool {
        let field = "spec.storage.initialization.target.previewFleetRef";
        report.error(field, &SEED_TARGET, &[("expected", "spec.storage.previewFleetRef")]);
    }
    if seed.target.storage_url != storage.url() {
        report.error("spec.storage.initialization.target.storageURL", &SEED_TARGET, &[("expected", &storage.url())]);
    }
}

fn check_placement(report: &mut Report, spec: &FleetSpec, old: Option<&FleetSpec>) {
    let zones = &spec.placement.zones;
    let region = &spec.storage.region;
    report.unique_list("spec.placement.zones", zones, 1..=6);
    report.require(usize::try_from(spec.placement.az_count) == Ok(zones.len()), "spec.placement.azCount", &AZ_COUNT);
    report.require(spec.replicas >= spec.placement.az_count, "spec.replicas", &EMPTY_ZONE);
    for (index, zone) in zones.iter().enumerate() {
        if !matches!(zone.strip_prefix(region).map(str::as_bytes), Some([b'a'..=b'z'])) {
            report.error(
                &format!("spec.placement.zones[{index}]"),
                &FOREIGN_ZONE,
                &[("zone", zone), ("region", region)],
            );
        }
    }
    // The CRD compares the zones as a set, so it allows a change of order.
    let reordered =
        |old: &[String]| old != zones && old.len() == zones.len() && old.iter().all(|zone| zones.contains(zone));
    if old.is_some_and(|old| reordered(&old.placement.zones)) {
        report.warning("spec.placement.zones", &REORDERED, &[]);
    }
}
