//! Checks the disks, and the fleet's place in a preview pool.

use celld_sdk::api::{
    CelldFleet,
    fleet::{BucketWorkload, Profile, Storage},
};

use crate::{
    report::{Report, Rule},
    runtime::BELOW_REQUEST,
    store, syntax,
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
const SHARED_BUCKET: Rule = Rule(
    "previews.sharedBucket",
    "the previews need a bucket or a prefix to themselves",
    "use separate buckets, or prefixes that do not overlap",
);

pub fn check(report: &mut Report, fleet: &CelldFleet) {
    let spec = &fleet.spec;
    let storage = &spec.storage;
    let bucket_profile = spec.profile == Profile::Bucket;
    store::check(report, "spec.storage", storage.store(), &spec.egress);
    report.range("spec.storage.sizeGiB", Some(storage.size_gib), 1..=16384);
    report.optional("spec.storage.storageClassName", storage.storage_class_name.as_ref(), &syntax::SUBDOMAIN);
    report.require(
        bucket_profile == storage.storage_class_name.is_none(),
        "spec.storage.storageClassName",
        &STORAGE_CLASS,
    );
    report.require(
        bucket_profile || (storage.preview_fleet_ref.is_none() && storage.scratch.is_none()),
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
        let overlaps = previews.storage.store().location(fleet.namespace()).overlaps(&fleet.location());
        report.require(!overlaps, "spec.previews.storage.bucket", &SHARED_BUCKET);
        report.require(exported_to != Some(&previews.storage.bucket), "spec.export.bucket.name", &SHARED_BUCKET);
    }
    check_pool(report, storage);
}

fn check_pool(report: &mut Report, storage: &Storage) {
    let pool = storage.preview_fleet_ref.as_ref();
    report.require(storage.prefix.is_some() || pool.is_none(), "spec.storage.previewFleetRef", &POOL_ONLY);
    report.optional("spec.storage.previewFleetRef.name", pool.map(|pool| &pool.name), &syntax::SUBDOMAIN);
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
