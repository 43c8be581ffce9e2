//! Where members send their cells' changes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Egress, SecretKeyRef};
use crate::crd::{patterns, rules};

/// Change export.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::export()))]
pub struct Export {
    /// Bucket writes Parquet files. Kafka produces to a topic, and needs a celld built with Kafka support.
    #[serde(default)]
    pub sink: ExportSink,
    /// The Durable Object classes to export. When empty: all application classes, D1 and KV. Queues, Workflows and
    /// cron cells cannot be exported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 128), pattern(patterns::EXPORT_CLASS)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub classes: Vec<String>,
    /// Tables to leave out, each as Class.table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128), inner(length(max = 256), pattern(patterns::EXPORT_TABLE)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub exclude_tables: Vec<String>,
    /// A transaction larger than this is exported in bulk. When unset, celld uses 4 MiB.
    #[schemars(range(min = 1))]
    pub max_transaction_bytes: Option<i64>,
    /// The size at which a record is split. When unset, celld uses 1 MiB.
    #[schemars(range(min = 1))]
    pub max_record_bytes: Option<i64>,
    /// Memory for changes that wait to be sent, which the memory limit must cover. When unset, celld uses 256 MiB.
    #[schemars(range(min = 1))]
    pub queue_bytes: Option<i64>,
    /// Settings of the Bucket sink.
    pub bucket: Option<BucketSink>,
    /// Settings of the Kafka sink, which requires them.
    pub kafka: Option<KafkaSink>,
}

/// Where exported changes go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExportSink {
    /// Parquet files in a bucket.
    #[default]
    Bucket,
    /// A Kafka topic.
    Kafka,
}

/// Settings of the Bucket sink.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BucketSink {
    /// Another bucket, reached with the fleet's own endpoint and credentials. When unset, the fleet's bucket.
    #[schemars(length(min = 3, max = 63), pattern(patterns::BUCKET))]
    pub name: Option<String>,
    /// The longest wait between two files. When unset, celld uses 10 seconds.
    #[schemars(range(min = 1))]
    pub flush_milliseconds: Option<i64>,
    /// The size at which a file is written without waiting. When unset, celld uses 8 MiB.
    #[schemars(range(min = 1))]
    pub flush_bytes: Option<i64>,
    /// The age at which members delete exported files. When unset, they delete none.
    #[schemars(range(min = 1, max = 36_500))]
    pub retention_days: Option<i32>,
}

/// Settings of the Kafka sink.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaSink {
    /// Bootstrap servers, each as host:port.
    #[schemars(length(min = 1, max = 16), inner(length(max = 261), pattern(patterns::BROKER)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub brokers: Vec<String>,
    /// A topic that already exists. When unset, celld uses celld-changes.
    #[schemars(length(max = 249), pattern(patterns::TOPIC))]
    pub topic: Option<String>,
    /// How long a record is retried before it is dropped. When unset, celld uses 30 seconds.
    #[schemars(range(min = 1))]
    pub retry_milliseconds: Option<i64>,
    /// AwsMskIam signs in to Amazon MSK as the ServiceAccount's role, and needs celld v0.6.2-ewhauser.5 or later.
    /// When unset, None.
    pub auth: Option<KafkaAuth>,
    /// A Secret key with librdkafka properties. The whole Secret is mounted at /etc/celld/export, so a property can
    /// name another of its keys as a file.
    pub properties_secret_key_ref: Option<SecretKeyRef>,
    /// Where the brokers are, for the NetworkPolicy. A cidr may be a whole network.
    pub egress: Egress,
}

/// How members sign in to Kafka, beyond what the properties say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KafkaAuth {
    /// The properties alone decide.
    #[default]
    None,
    /// IAM authentication for Amazon MSK.
    AwsMskIam,
}
