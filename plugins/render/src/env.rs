//! The environment variables that configure celld. Their order is part of the Pod template.

use celld_sdk::{
    api::{
        CelldFleet,
        fleet::{Export, ExportSink, KafkaAuth, Lifecycle, Profile, Sampler, Telemetry},
        names::{APPLICATION_PORT, PEER_PORT},
    },
    k8s::api::core::v1::{EnvVar, EnvVarSource, ObjectFieldSelector, SecretKeySelector},
    render::Input,
};

use crate::pod::{DATA_DIRECTORY, KAFKA_DIRECTORY};

pub fn variables(input: &Input) -> Vec<EnvVar> {
    let fleet = &input.fleet;
    let spec = &fleet.spec;
    let mut env = Env::default();
    env.runtime(fleet);
    env.store(input);
    for variable in &spec.env {
        match &variable.secret_key_ref {
            Some(secret) => env.secret(&variable.name, &secret.name, &secret.key),
            None => env.set(&variable.name, variable.value.as_deref().unwrap_or_default()),
        }
    }
    if let Some(telemetry) = &spec.telemetry {
        env.telemetry(fleet, telemetry);
    }
    if let Some(export) = &spec.export {
        env.export(export);
    }
    env.0
}

#[derive(Default)]
struct Env(Vec<EnvVar>);

impl Env {
    fn runtime(&mut self, fleet: &CelldFleet) {
        let spec = &fleet.spec;
        // A member with a disk keeps its name and address across Pods. A Bucket member gets new ones with each Pod.
        let (node, host, durability) = match spec.profile {
            Profile::Bucket => ("metadata.uid", "$(POD_IP)".to_owned(), "bucket"),
            Profile::PersistentFleet => {
                let host = format!("$(CELLD_NODE).{}.{}.svc", fleet.peer_service_name(), fleet.namespace());
                ("metadata.name", host, "fleet")
            }
        };
        let shutdown = spec.lifecycle.as_ref().and_then(|lifecycle| lifecycle.shutdown_seconds);
        self.field("POD_IP", "status.podIP");
        self.field("CELLD_NODE", node);
        self.set("CELLD_ADVERTISE", &format!("{host}:{PEER_PORT}"));
        self.set("CELLD_BUCKET", &spec.storage.url());
        self.set("AWS_REGION", &spec.storage.region);
        self.set("CELLD_DURABILITY", durability);
        self.set("CELLD_ADDR", &format!("0.0.0.0:{APPLICATION_PORT}"));
        self.set("CELLD_INTERNAL_ADDR", &format!("0.0.0.0:{PEER_PORT}"));
        self.set("CELLD_WATCH", DATA_DIRECTORY);
        self.set("CELLD_TTL_MS", "10000");
        let shutdown_ms = i64::from(shutdown.unwrap_or(Lifecycle::SHUTDOWN_SECONDS)) * 1000;
        self.set("CELLD_SHUTDOWN_TOTAL_MS", &shutdown_ms.to_string());
        self.set("CELLD_TOKIO_THREADS", "2");
        if let Some(execution) = &spec.execution {
            self.optional("CELLD_MAX_RESIDENT_CELLS", execution.max_resident_cells);
            self.optional("CELLD_IDLE_EVICT_S", execution.idle_evict_seconds);
        }
    }

    fn store(&mut self, input: &Input) {
        if let Some(endpoint) = &input.fleet.spec.storage.endpoint {
            self.set("S3_ENDPOINT", &endpoint.url);
            self.optional("AWS_ALLOW_HTTP", endpoint.url.starts_with("http://").then_some("true"));
            self.secret("AWS_ACCESS_KEY_ID", &endpoint.credentials_secret_name, "accessKeyId");
            self.secret("AWS_SECRET_ACCESS_KEY", &endpoint.credentials_secret_name, "secretAccessKey");
        } else if input.operator.local_test {
            self.set("S3_ENDPOINT", "http://minio.celld-test-store.svc:9000");
            self.set("AWS_ALLOW_HTTP", "true");
            self.set("AWS_ACCESS_KEY_ID", "qualification");
            self.set("AWS_SECRET_ACCESS_KEY", "qualification-only");
        }
    }

    fn telemetry(&mut self, fleet: &CelldFleet, telemetry: &Telemetry) {
        let namespace = fleet.namespace();
        let name = fleet.name();
        self.set("CELLD_OTEL", &telemetry.collector_url);
        self.field("POD_NAME", "metadata.name");
        self.set(
            "OTEL_RESOURCE_ATTRIBUTES",
            &format!("k8s.namespace.name={namespace},k8s.pod.name=$(POD_NAME),celld.fleet.name={name}"),
        );
        self.optional("OTEL_TRACES_SAMPLER", telemetry.sampler.map(Sampler::name));
        self.optional("OTEL_TRACES_SAMPLER_ARG", telemetry.sampler_arg.as_deref());
        self.optional("CELLD_OTEL_FLUSH_MS", telemetry.flush_milliseconds);
        self.optional("CELLD_OTEL_FLUSH_BYTES", telemetry.flush_bytes);
        if let Some(headers) = &telemetry.headers_secret_key_ref {
            self.secret("OTEL_EXPORTER_OTLP_HEADERS", &headers.name, &headers.key);
        }
    }

    fn export(&mut self, export: &Export) {
        self.set("CELLD_EXPORT", "1");
        self.list("CELLD_EXPORT_CLASSES", &export.classes);
        self.list("CELLD_EXPORT_TABLES", &export.exclude_tables);
        self.optional("CELLD_EXPORT_MAX_TX_BYTES", export.max_transaction_bytes);
        self.optional("CELLD_EXPORT_MAX_RECORD_BYTES", export.max_record_bytes);
        self.optional("CELLD_EXPORT_QUEUE_BYTES", export.queue_bytes);
        self.set("CELLD_EXPORT_SINK", if export.sink == ExportSink::Kafka { "kafka" } else { "bucket" });
        if let Some(bucket) = &export.bucket {
            self.optional("CELLD_EXPORT_BUCKET", bucket.name.as_deref());
            self.optional("CELLD_EXPORT_FLUSH_MS", bucket.flush_milliseconds);
            self.optional("CELLD_EXPORT_FLUSH_BYTES", bucket.flush_bytes);
            self.optional("CELLD_EXPORT_RETENTION", bucket.retention_days.map(|days| format!("{days}d")));
        }
        if let Some(kafka) = &export.kafka {
            let properties = kafka.properties_secret_key_ref.as_ref();
            self.list("CELLD_EXPORT_KAFKA_BROKERS", &kafka.brokers);
            self.optional("CELLD_EXPORT_TOPIC", kafka.topic.as_deref());
            self.optional("CELLD_EXPORT_RETRY_MS", kafka.retry_milliseconds);
            self.optional(
                "CELLD_EXPORT_KAFKA_PROPERTIES",
                properties.map(|secret| format!("{KAFKA_DIRECTORY}/{}", secret.key)),
            );
            self.optional(
                "CELLD_EXPORT_KAFKA_AUTH",
                (kafka.auth == Some(KafkaAuth::AwsMskIam)).then_some("aws-msk-iam"),
            );
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        // The API server stores an empty value as no value.
        let value = (!value.is_empty()).then(|| value.to_owned());
        self.0.push(EnvVar { name: name.to_owned(), value, value_from: None });
    }

    fn optional(&mut self, name: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.set(name, &value.to_string());
        }
    }

    fn list(&mut self, name: &str, values: &[String]) {
        self.optional(name, (!values.is_empty()).then(|| values.join(",")));
    }

    fn field(&mut self, name: &str, path: &str) {
        let field = ObjectFieldSelector { field_path: path.to_owned(), api_version: None };
        self.source(name, EnvVarSource { field_ref: Some(field), ..Default::default() });
    }

    fn secret(&mut self, name: &str, secret: &str, key: &str) {
        let secret = SecretKeySelector { name: secret.to_owned(), key: key.to_owned(), optional: None };
        self.source(name, EnvVarSource { secret_key_ref: Some(secret), ..Default::default() });
    }

    fn source(&mut self, name: &str, source: EnvVarSource) {
        self.0.push(EnvVar { name: name.to_owned(), value: None, value_from: Some(source) });
    }
}
