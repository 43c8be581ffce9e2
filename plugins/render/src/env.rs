//! The environment variables that configure celld. Their order is part of the Pod template.

use celld_sdk::{
    api::{
        CelldFleet,
        fleet::{Export, ExportSink, KafkaAuth, Lifecycle, Profile, Provider, Sampler, Telemetry},
        names::{APPLICATION_PORT, PEER_PORT},
    },
    k8s::api::core::v1::{EnvVar, EnvVarSource, ObjectFieldSelector, SecretKeySelector},
    render::Input,
};

use crate::{
    pod::{DATA_DIRECTORY, KAFKA_DIRECTORY},
    store,
};

pub fn variables(input: &Input) -> Vec<EnvVar> {
    let fleet = &input.fleet;
    let spec = &fleet.spec;
    let mut env = Env::default();
    env.runtime(input);
    store::add_variables(&mut env, input);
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
pub struct Env(Vec<EnvVar>);

impl Env {
    fn runtime(&mut self, input: &Input) {
        let fleet = &input.fleet;
        let spec = &fleet.spec;
        let (pod_address, every_address) =
            if input.is_ipv6 { ("[$(POD_IP)]", "[::]") } else { ("$(POD_IP)", "0.0.0.0") };
        // A member with a disk keeps its name and address across Pods. A Bucket member gets new ones with each Pod.
        let (node, host, durability) = match spec.profile {
            Profile::Bucket => ("metadata.uid", pod_address.to_owned(), "bucket"),
            Profile::PersistentFleet => {
                let host = format!("$(CELLD_NODE).{}.{}.svc", fleet.peer_service_name(), fleet.namespace());
                ("metadata.name", host, "fleet")
            }
        };
        let shutdown = spec.lifecycle.as_ref().and_then(|lifecycle| lifecycle.shutdown_seconds);
        let lease = spec.lifecycle.as_ref().and_then(|lifecycle| lifecycle.lease_seconds);
        self.field("POD_IP", "status.podIP");
        self.field("CELLD_NODE", node);
        self.set("CELLD_ADVERTISE", &format!("{host}:{PEER_PORT}"));
        self.set("CELLD_BUCKET", &spec.storage.url());
        if spec.storage.store().provider == Provider::S3 && !spec.storage.region.is_empty() {
            self.set("AWS_REGION", &spec.storage.region);
        }
        self.set("CELLD_DURABILITY", durability);
        self.set("CELLD_ADDR", &format!("{every_address}:{APPLICATION_PORT}"));
        self.set("CELLD_INTERNAL_ADDR", &format!("{every_address}:{PEER_PORT}"));
        self.set("CELLD_WATCH", DATA_DIRECTORY);
        let lease_ms = i64::from(lease.unwrap_or(Lifecycle::LEASE_SECONDS)) * 1000;
        self.set("CELLD_TTL_MS", &lease_ms.to_string());
        let shutdown_ms = i64::from(shutdown.unwrap_or(Lifecycle::SHUTDOWN_SECONDS)) * 1000;
        self.set("CELLD_SHUTDOWN_TOTAL_MS", &shutdown_ms.to_string());
        self.set("CELLD_TOKIO_THREADS", "2");
        if let Some(execution) = &spec.execution {
            self.optional("CELLD_MAX_RESIDENT_CELLS", execution.max_resident_cells);
            self.optional("CELLD_IDLE_EVICT_S", execution.idle_evict_seconds);
        }
        // celld refuses to advertise an address that looks public, since its peer port has no authentication. The
        // NetworkPolicy closes that port, whatever the address is.
        if spec.profile == Profile::Bucket && input.has_public_pod_addresses {
            self.set("CELLD_UNSAFE_PUBLIC_ADVERTISE", "1");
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

    pub fn set(&mut self, name: &str, value: &str) {
        // The API server stores an empty value as no value.
        let value = (!value.is_empty()).then(|| value.to_owned());
        self.0.push(EnvVar { name: name.to_owned(), value, value_from: None });
    }

    pub fn optional(&mut self, name: &str, value: Option<impl ToString>) {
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

    pub fn secret(&mut self, name: &str, secret: &str, key: &str) {
        self.select_secret(name, SecretKeySelector { name: secret.to_owned(), key: key.to_owned(), optional: None });
    }

    /// Reads the variable from the Secret's key of the same name.
    pub fn secret_of_same_name(&mut self, name: &str, secret: &str) {
        self.secret(name, secret, name);
    }

    /// Like [`Self::secret_of_same_name`], but the member also starts if the Secret lacks the key.
    pub fn optional_secret_of_same_name(&mut self, name: &str, secret: &str) {
        let selector = SecretKeySelector { name: secret.to_owned(), key: name.to_owned(), optional: Some(true) };
        self.select_secret(name, selector);
    }

    fn select_secret(&mut self, name: &str, selector: SecretKeySelector) {
        self.source(name, EnvVarSource { secret_key_ref: Some(selector), ..Default::default() });
    }

    fn source(&mut self, name: &str, source: EnvVarSource) {
        self.0.push(EnvVar { name: name.to_owned(), value: None, value_from: Some(source) });
    }
}
