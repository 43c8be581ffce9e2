//! The `specHash` of a reservation. One byte of difference here would lock every existing fleet out of its bucket.

use celld_api::{
    fleet::{BucketWorkload, FleetSpec, Previews, Provider},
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
const ENDPOINT: &Shape = shape!["url", "credentialsSecretName", "egress": EGRESS, "ca"];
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
    // The Go operator has none of these, nor an endpoint's `ca`. A spec without them keeps its hash.
    "provider", "azure", "credentials",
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
/// The hashed fields of a fleet's spec. Only older releases hashed `qualification` and `export`.
const SPEC: &Shape = shape![
    "bucketWorkload", "qualification", "profile", "replicas", "serviceAccountName",
    "storage": STORAGE,
    "placement": shape!["zones", "azCount", "mode"],
    "execution": EXECUTION, "lifecycle": LIFECYCLE, "env": ENV, "telemetry": TELEMETRY,
    "export": EXPORT,
];
/// The hashed fields that the Go operator also lets change, and keeps the first values of.
const TUNING: &Shape = shape!["execution": EXECUTION, "lifecycle": LIFECYCLE, "env": ENV, "telemetry": TELEMETRY];

/// The other hashed fields that may differ from their first values, as JSON pointers.
const SETTINGS: [&str; 5] = ["/serviceAccountName", "/storage/sizeGiB", "/storage/scratch", PLACEMENT, CLASS];
/// The pointer to the placement.
pub const PLACEMENT: &str = "/placement";
/// The pointer to the name of the StorageClass.
pub const CLASS: &str = "/storage/storageClassName";

const PREVIEWS: &Shape = shape![
    "seeding": shape!["executor", "sources": shape!["name", "fleetRef": shape!["namespace", "name", "uid"]]],
    "runtimeImage",
    "serviceAccountName",
    "storage": shape!["bucket", "region", "endpoint": ENDPOINT, "prefix", "provider", "azure", "credentials"],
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

/// Returns the `specHash` of a preview pool's reservation.
pub fn pool_hash(pool: &Previews) -> String {
    sha256(&encode(PREVIEWS, &json!(pool)))
}

/// Returns the hash of a seed's manifest. The manifest's entries must already be sorted.
pub fn manifest_hash(manifest: &SeedManifest) -> String {
    sha256(&encode(MANIFEST, &json!(manifest)))
}

/// A fleet's spec in the form that is hashed.
#[derive(Clone)]
pub struct HashedSpec {
    fields: Value,
    export: Value,
}

impl HashedSpec {
    /// Prepares a spec for hashing, with `initial_replicas` in place of its current count.
    pub fn new(spec: &FleetSpec, initial_replicas: i32) -> Self {
        let mut fields = json!(spec);
        fields["replicas"] = initial_replicas.into();
        if spec.bucket_workload != BucketWorkload::Ordered {
            fields["bucketWorkload"] = Value::Null;
        }
        if spec.storage.provider == Some(Provider::S3) {
            fields["storage"]["provider"] = Value::Null;
        }
        if let Some(deadline) = fields.pointer_mut("/storage/initialization/deadline")
            && let Some(time) = deadline.as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok())
        {
            *deadline = format!("{time:.0}").into();
        }
        Self { export: fields["export"].take(), fields }
    }

    /// Returns the `specHash` of this spec.
    pub fn hash(&self) -> String {
        sha256(&encode(SPEC, &self.fields))
    }

    /// Returns true if a stored hash is the hash of this spec. The form of Go release 0.0.2 is accepted too, and so is
    /// the form of 0.0.8 and 0.0.9.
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

    /// Returns the value of the annotation `reserved-tuning`, unless it is too large to store.
    pub fn tuning(&self) -> Option<String> {
        Some(encode(TUNING, &self.fields)).filter(|tuning| tuning.len() <= MAX_TUNING_BYTES)
    }

    /// Returns the value of the annotation `reserved-settings`, which maps JSON pointers into the spec to their values.
    pub fn settings(&self) -> String {
        let entries = SETTINGS.map(|pointer| (pointer, self.fields.pointer(pointer).cloned().unwrap_or_default()));
        entries.into_iter().collect::<Value>().to_string()
    }

    /// Returns the spec with the values of a stored `reserved-settings` annotation, or `None` if that is not valid. The
    /// fields in `fixed` keep their present values, so a change to one of them still changes the hash.
    pub fn with_settings(mut self, recorded: &str, fixed: &[&str]) -> Option<Self> {
        let recorded: Value = serde_json::from_str(recorded).ok()?;
        for pointer in SETTINGS.into_iter().filter(|pointer| !fixed.contains(pointer)) {
            let (parent, key) = pointer.rsplit_once('/')?;
            self.fields.pointer_mut(parent)?[key] = recorded.get(pointer)?.clone();
        }
        Some(self)
    }

    /// Returns the spec with its tuning fields taken from a stored `reserved-tuning` value, or `None` if that value is
    /// too large or not valid.
    pub fn with_tuning(mut self, recorded: &str) -> Option<Self> {
        if recorded.len() > MAX_TUNING_BYTES {
            return None;
        }
        let tuning: Value = serde_json::from_str(recorded).ok()?;
        // Encoding drops unknown keys, so a value that has an unknown key does not survive the round trip.
        if !tuning.is_object() || serde_json::from_str::<Value>(&encode(TUNING, &tuning)).ok()? != tuning {
            return None;
        }
        for (key, _) in TUNING.0 {
            self.fields[*key] = tuning[*key].clone();
        }
        Some(self)
    }
}
