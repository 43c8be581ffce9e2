//! Where members send their cells' changes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Egress, SecretKeyRef};
use crate::crd::{patterns, rules};

/// Streams the cells' SQLite changes to a bucket or to Kafka.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::export()))]
pub struct Export {
    /// sink selects where changes go. Bucket writes Parquet files. Kafka produces to a topic, and needs a celld that
    /// was built with Kafka support.
    #[serde(default)]
    pub sink: ExportSink,
    /// classes lists the Durable Object classes to export. By default celld exports all application classes, D1 and KV.
    /// Queues, Workflows and cron cells cannot be exported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 128), pattern(patterns::EXPORT_CLASS)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub classes: Vec<String>,
    /// excludeTables lists the tables to leave out of the export, each as Class.table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128), inner(length(max = 256), pattern(patterns::EXPORT_TABLE)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub exclude_tables: Vec<String>,
    /// maxTransactionBytes is the size above which a transaction is exported in bulk. celld's default is 4 MiB.
    #[schemars(range(min = 1))]
    pub max_transaction_bytes: Option<i64>,
    /// maxRecordBytes is the size at which an exported record is split. celld's default is 1 MiB.
    #[schemars(range(min = 1))]
    pub max_record_bytes: Option<i64>,
    /// queueBytes is the memory for changes that wait to be exported, which the member's memory limit must cover.
    /// celld's default is 256 MiB.
    #[schemars(range(min = 1))]
    pub queue_bytes: Option<i64>,
    /// bucket configures the Bucket sink.
    pub bucket: Option<BucketSink>,
    /// kafka configures the Kafka sink, and is required if sink is Kafka.
    pub kafka: Option<KafkaSink>,
}

/// Selects where exported changes go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExportSink {
    /// Members write Parquet files to a bucket.
    #[default]
    Bucket,
    /// Members produce to a Kafka topic.
    Kafka,
}

/// Configures the Bucket sink.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BucketSink {
    /// name is the bucket to export to, which members reach with the fleet's own endpoint and credentials. The default
    /// is the fleet's bucket.
    #[schemars(length(min = 3, max = 222), pattern(patterns::BUCKET))]
    pub name: Option<String>,
    /// flushMilliseconds is the longest wait between two exported files. celld's default is 10 seconds.
    #[schemars(range(min = 1))]
    pub flush_milliseconds: Option<i64>,
    /// flushBytes is the size at which an exported file is written without waiting. celld's default is 8 MiB.
    #[schemars(range(min = 1))]
    pub flush_bytes: Option<i64>,
    /// retentionDays is the age at which members delete exported files. By default the files are kept.
    #[schemars(range(min = 1, max = 36_500))]
    pub retention_days: Option<i32>,
}

/// Configures the Kafka sink.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaSink {
    /// brokers lists Kafka's bootstrap servers, each as host:port.
    #[schemars(length(min = 1, max = 16), inner(length(max = 261), pattern(patterns::BROKER)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub brokers: Vec<String>,
    /// topic names an existing Kafka topic. celld's default is celld-changes.
    #[schemars(length(max = 249), pattern(patterns::TOPIC))]
    pub topic: Option<String>,
    /// retryMilliseconds is how long a record is retried before it is dropped. celld's default is 30 seconds.
    #[schemars(range(min = 1))]
    pub retry_milliseconds: Option<i64>,
    /// auth selects how members authenticate to Kafka. None, the default, leaves that to the librdkafka properties.
    /// AwsMskIam uses the ServiceAccount's IAM role with Amazon MSK, and needs celld v0.6.2-ewhauser.5 or later.
    pub auth: Option<KafkaAuth>,
    /// propertiesSecretKeyRef selects a Secret key that holds librdkafka properties. The whole Secret is mounted at
    /// /etc/celld/export, so a property can name another of its keys as a file.
    pub properties_secret_key_ref: Option<SecretKeyRef>,
    /// egress lets members reach the brokers through the NetworkPolicy. A cidr may be a whole network.
    pub egress: Egress,
}

/// Selects how members authenticate to Kafka.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KafkaAuth {
    /// Only the librdkafka properties configure authentication.
    #[default]
    None,
    /// Members use IAM authentication for Amazon MSK.
    AwsMskIam,
}
