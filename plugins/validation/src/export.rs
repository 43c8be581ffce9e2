//! Checks `spec.export` and its two sinks, Bucket and Kafka.

use celld_sdk::api::{
    address::host_and_port,
    fleet::{ExportSink, FleetSpec, KafkaSink},
};

use crate::{
    network::{self, CidrScope},
    report::{Report, Rule},
    store, syntax,
};

const WRONG_SINK: Rule = Rule(
    "export.sink",
    "the settings do not fit the sink",
    "give sink Kafka a kafka block and no bucket block, and sink Bucket no kafka block",
);
const RECORD_TOO_LARGE: Rule =
    Rule("export.recordSize", "one record could overflow the queue", "keep maxRecordBytes within queueBytes");
const SYSTEM_CLASS: Rule = Rule(
    "export.systemClass",
    "celld never exports {class}, a Queue, Workflow or cron class",
    "remove it from the list",
);
const BAD_BROKER: Rule =
    Rule("export.broker", "the broker \"{broker}\" {fault}", "write host:port, with an IPv6 address in brackets");

pub fn check(report: &mut Report, spec: &FleetSpec) {
    let Some(export) = &spec.export else { return };
    let fits = match export.sink {
        ExportSink::Kafka => export.kafka.is_some() && export.bucket.is_none(),
        ExportSink::Bucket => export.kafka.is_none(),
    };
    report.require(fits, "spec.export.sink", &WRONG_SINK);

    report.unique_list("spec.export.classes", &export.classes, 0..=64);
    for (index, class) in export.classes.iter().enumerate() {
        let field = format!("spec.export.classes[{index}]");
        report.syntax(&field, class, &syntax::EXPORT_CLASS);
        let is_cron = class.rsplit_once('.').is_some_and(|(_, last)| last == "cron");
        if class == "__Queue" || class == "__Workflow" || class.starts_with("__Workflow.") || is_cron {
            report.error(&field, &SYSTEM_CLASS, &[("class", class)]);
        }
    }
    report.unique_list("spec.export.excludeTables", &export.exclude_tables, 0..=128);
    for (index, table) in export.exclude_tables.iter().enumerate() {
        report.syntax(&format!("spec.export.excludeTables[{index}]"), table, &syntax::EXPORT_TABLE);
    }

    report.range("spec.export.maxTransactionBytes", export.max_transaction_bytes, 1..=i64::MAX);
    report.range("spec.export.maxRecordBytes", export.max_record_bytes, 1..=i64::MAX);
    report.range("spec.export.queueBytes", export.queue_bytes, 1..=i64::MAX);
    let fits = export.max_record_bytes.zip(export.queue_bytes).is_none_or(|(record, queue)| record <= queue);
    report.require(fits, "spec.export.maxRecordBytes", &RECORD_TOO_LARGE);

    if let Some(bucket) = &export.bucket {
        report.optional("spec.export.bucket.name", bucket.name.as_ref(), store::bucket_syntax(spec.storage.store()));
        report.range("spec.export.bucket.flushMilliseconds", bucket.flush_milliseconds, 1..=i64::MAX);
        report.range("spec.export.bucket.flushBytes", bucket.flush_bytes, 1..=i64::MAX);
        report.range("spec.export.bucket.retentionDays", bucket.retention_days, 1..=36500);
    }
    if let Some(kafka) = &export.kafka {
        check_kafka(report, kafka);
    }
}

fn check_kafka(report: &mut Report, kafka: &KafkaSink) {
    report.unique_list("spec.export.kafka.brokers", &kafka.brokers, 1..=16);
    for (index, broker) in kafka.brokers.iter().enumerate() {
        let field = format!("spec.export.kafka.brokers[{index}]");
        report.length(&field, broker, 261);
        let fault =
            if syntax::is_list_entry(broker) { host_and_port(broker).err() } else { Some("has a comma or a space") };
        if let Some(fault) = fault {
            report.error(&field, &BAD_BROKER, &[("broker", broker), ("fault", fault)]);
        }
    }
    report.optional("spec.export.kafka.topic", kafka.topic.as_ref(), &syntax::TOPIC);
    report.range("spec.export.kafka.retryMilliseconds", kafka.retry_milliseconds, 1..=i64::MAX);
    if let Some(secret) = &kafka.properties_secret_key_ref {
        report.secret("spec.export.kafka.propertiesSecretKeyRef", &secret.name, &secret.key);
    }
    network::check_egress(report, "spec.export.kafka.egress", &kafka.egress, CidrScope::Network(None));
}
