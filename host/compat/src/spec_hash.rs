//! The `specHash` of a reservation. One byte of difference here would lock every existing fleet out of its bucket.

use celld_api::{
    fleet::{BucketWorkload, FleetSpec, Previews},
    reservation::SeedManifest,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::go_json::{PLAIN, Shape, encode};

macro_rules! shape {
    ($($key:literal $(: $shape:expr)?),* $(,)?) => { &Shape(&[$(($key, shape!(@value $($shape)?))),*]) };
    (@value) => { PLAIN };
    (@value $shape:expr) => { $shape };
}

const SECRET: &Shape = shape!["name", "key"];
const EGRESS: &Shape = shape!["cidr", "podLabels", "namespace"];
const POOL: &Shape = shape!["name", "uid"];
const ENDPOINT: &Shape = shape!["url", "credentialsSecretName", "egress": EGRESS];
const SCRATCH: &Shape = shape!["request", "limit"];
const INITIALIZATION: &Shape = shape![
    "executor",
    "sourceFleet": shape!["namespace", "name", "uid"],
    "target": shape!["previewName", "previewUID", "fleetName", "previewFleetRef": POOL, "storageURL"],
    "selection": shape!["source", "objects": shape!["class", "id"], "alarms"],
    "deadline",
];
const STORAGE: &Shape = shape![
    "initialization": INITIALIZATION,
    "prefix",
    "previewFleetRef": POOL,
    "endpoint": ENDPOINT,
    "scratch": SCRATCH,
    "bucket", "region", "storageClassName", "sizeGiB",
];
const EXECUTION: &Shape =
    shape!["cpuRequest", "cpuLimit", "memoryRequest", "memoryLimit", "maxResidentCells", "idleEvictSeconds"];
const LIFECYCLE: &Shape = shape!["shutdownSeconds", "terminationGraceSeconds"];
const ENV: &Shape = shape!["name", "value", "secretKeyRef": SECRET];
const TELEMETRY: &Shape = shape![
    "collectorURL", "egress": EGRESS, "sampler", "samplerArg", "flushMilliseconds", "flushBytes", "headersSecretKeyRef": SECRET,
];
const EXPORT: &Shape = shape![
    "sink", "classes", "excludeTables", "maxTransactionBytes", "maxRecordBytes", "queueBytes",
    "bucket": shape!["name", "flushMilliseconds", "flushBytes", "retentionDays"],
    "kafka": shape!["brokers", "topic", "retryMilliseconds", "propertiesSecretKeyRef": SECRET, "egress": EGRESS],
];
/// `qualification` and `export` are there only in the forms of older releases.
const SPEC: &Shape = shape![
    "bucketWorkload", "qualification", "profile", "replicas", "serviceAccountName",
    "storage": STORAGE,
    "placement": shape!["zones", "azCount", "mode"],
    "execution": EXECUTION, "lifecycle": LIFECYCLE, "env": ENV, "telemetry": TELEMETRY,
    "export": EXPORT,
];
/// The hashed fields that may change after creation.
const TUNING: &Shape = shape!["execution": EXECUTION, "lifecycle": LIFECYCLE, "env": ENV, "telemetry": TELEMETRY];

const PREVIEWS: &Shape = shape![
    "seeding": shape!["executor", "sources": shape!["name", "fleetRef": shape!["namespace", "name", "uid"]]],
    "runtimeImage",
    "serviceAccountName",
    "storage": shape!["bucket", "region", "endpoint": ENDPOINT],
    "zone",
    "routing": shape![
        "baseDomain",
        "scheme",
        "source": shape!["namespace", "podLabels"],
        "gateway": shape!["name", "namespace", "sectionName"],
        "ingress": shape!["className", "tlsSecretName", "annotations"],
    ],
    "execution": EXECUTION,
    "scratch": SCRATCH,
];
const MANIFEST: &Shape = shape!["objects": shape!["class", "id", "snapshotID", "sourceVersion", "digest"]];
const MAX_TUNING_BYTES: usize = 65_536;

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub fn pool_hash(pool: &Previews) -> String {
    sha256(&encode(PREVIEWS, &json!(pool)))
}

/// Of a manifest whose entries are sorted.
pub fn manifest_hash(manifest: &SeedManifest) -> String {
    sha256(&encode(MANIFEST, &json!(manifest)))
}

/// A spec as it goes into the hash.
#[derive(Clone)]
pub struct HashedSpec {
    fields: Value,
    export: Value,
}

impl HashedSpec {
    pub fn new(spec: &FleetSpec, initial_replicas: i32) -> Self {
        let mut fields = json!(spec);
        fields["replicas"] = initial_replicas.into();
        if spec.bucket_workload != BucketWorkload::Ordered {
            fields["bucketWorkload"] = Value::Null;
        }
        if let Some(deadline) = fields.pointer_mut("/storage/initialization/deadline")
            && let Some(time) = deadline.as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok())
        {
            *deadline = format!("{time:.0}").into();
        }
        Self { export: fields["export"].take(), fields }
    }

    pub fn hash(&self) -> String {
        sha256(&encode(SPEC, &self.fields))
    }

    /// Also accepts the form of Go release 0.0.2, and that of 0.0.8 and 0.0.9.
    pub fn matches(&self, hash: &str) -> bool {
        let with = |key: &str, value: Value| {
            let mut older = self.clone();
            older.fields[key] = value;
            older.hash()
        };
        self.hash() == hash
            || with("qualification", "Experimental".into()) == hash
            || with("export", self.export.clone()) == hash
    }

    /// The value of `reserved-tuning`, unless it is too large to store.
    pub fn tuning(&self) -> Option<String> {
        Some(encode(TUNING, &self.fields)).filter(|tuning| tuning.len() <= MAX_TUNING_BYTES)
    }

    /// The spec with the recorded tuning, unless the record is unusable.
    pub fn with_tuning(mut self, recorded: &str) -> Option<Self> {
        let tuning: Value = serde_json::from_str(Some(recorded).filter(|text| text.len() <= MAX_TUNING_BYTES)?).ok()?;
        // Encoding drops unknown keys, so a record with one does not come back the same.
        if !tuning.is_object() || serde_json::from_str::<Value>(&encode(TUNING, &tuning)).ok()? != tuning {
            return None;
        }
        for (key, _) in TUNING.0 {
            self.fields[*key] = tuning[*key].clone();
        }
        Some(self)
    }
}
