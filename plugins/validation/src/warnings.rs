//! Warns about fleets that would run, but not do what their author meant. These findings are not errors, because
//! earlier operators accept such fleets.

use celld_sdk::api::{
    Quantity,
    fleet::{Capacity, CapacityMode, Execution, Export, FleetSpec, Profile},
};

use crate::report::{Report, Rule};

const UNREACHABLE: Rule = Rule(
    "capacity.unreachable",
    "a member cannot reach this threshold under its limit of {limit}, so the threshold never causes a scale-out",
    "lower the threshold, or raise the limit",
);
const NO_ROOM: Rule = Rule(
    "capacity.noRoom",
    "minReplicas and maxReplicas are equal, so the policy can change nothing",
    "raise maxReplicas, or remove spec.capacity",
);
const OUTSIDE_BOUNDS: Rule = Rule(
    "capacity.replicasOutside",
    "replicas is outside minReplicas and maxReplicas, and the fleet starts at replicas all the same",
    "use a count from {min} to {max}",
);
const TIGHT_SAMPLES: Rule = Rule(
    "capacity.tightSamples",
    "any delay makes the gap between two samples longer than maxAgeSeconds, so the stabilization time starts again",
    "keep maxAgeSeconds above sampleIntervalSeconds",
);
const LARGE_QUEUE: Rule = Rule(
    "export.queueOverMemory",
    "a full export queue of {queue} bytes does not fit the memory limit of {limit}",
    "lower queueBytes, or raise memoryLimit",
);
const RECORD_OVER_QUEUE: Rule = Rule(
    "export.recordOverQueue",
    "with celld's default for the field that is not set, one record of {record} bytes is larger than the queue of {queue}",
    "keep maxRecordBytes within queueBytes",
);
const IDLE_EXCLUSION: Rule = Rule(
    "export.idleExclusion",
    "the class of {table} is not exported anyway",
    "correct its spelling, or add it to classes",
);
const NO_UNIT: Rule = Rule("quantity.noUnit", "{value} means that many {unit}", "add a unit, as in {example}");
const LITERAL_SECRET: Rule = Rule(
    "env.literalSecret",
    "{name} looks like a credential, and anyone who can read the fleet can read it",
    "use secretKeyRef",
);
const NO_READY_GATE: Rule = Rule(
    "env.noReadyGate",
    "a member then turns Ready before the fleet has recovered, and a rolling restart goes on to the next member too soon",
    "remove it, or use a value above 0",
);
const NO_FOLLOWER: Rule = Rule(
    "replicas.noFollower",
    "with one member, no other disk holds a copy of its writes",
    "run two or more, or use profile Bucket",
);
const OTHER_NAMESPACE: Rule = Rule(
    "egress.otherNamespace",
    "{host} is in the namespace {namespace}, which this rule does not let members reach",
    "set egress.namespace to {namespace}",
);

/// The usual endings of the name of a variable that holds a credential.
const CREDENTIAL_ENDINGS: [&str; 17] = [
    "_APIKEY",
    "_AUTH",
    "_CONNECTION_STRING",
    "_CREDENTIAL",
    "_CREDENTIALS",
    "_DSN",
    "_KEY",
    "_KEYS",
    "_PASS",
    "_PASSPHRASE",
    "_PASSWD",
    "_PASSWORD",
    "_PWD",
    "_SECRET",
    "_SECRETS",
    "_TOKEN",
    "_TOKENS",
];

const MIB: i128 = 1 << 20;
/// celld's default for `spec.export.queueBytes`.
const DEFAULT_QUEUE_BYTES: i64 = 256 << 20;
/// celld's default for `spec.export.maxRecordBytes`.
const DEFAULT_RECORD_BYTES: i64 = 1 << 20;
/// A CPU amount of this many cores or more probably lacks its unit, as with `250` for `250m`.
const MANY_CORES: i128 = 100;

pub fn check(report: &mut Report, spec: &FleetSpec, fleet_namespace: &str) {
    let execution = spec.execution.clone().unwrap_or_default();
    let memory = execution.memory_limit.as_deref().unwrap_or(Execution::MEMORY_LIMIT);
    check_units(report, &execution);
    if let Some(policy) = spec.capacity.as_ref().filter(|policy| policy.mode != CapacityMode::External) {
        check_capacity(report, spec.replicas, policy, execution.cpu_limit.as_deref(), memory);
    }
    if let Some(export) = &spec.export {
        check_export(report, export, memory);
    }
    if spec.profile == Profile::PersistentFleet && spec.replicas == 1 {
        report.warning("spec.replicas", &NO_FOLLOWER, &[]);
    }
    check_env(report, spec);
    check_egress_namespaces(report, spec, fleet_namespace);
}

fn check_env(report: &mut Report, spec: &FleetSpec) {
    for (index, variable) in spec.env.iter().enumerate() {
        if looks_like_credential(&variable.name) && variable.value.as_ref().is_some_and(|value| !value.is_empty()) {
            report.warning(&format!("spec.env[{index}].value"), &LITERAL_SECRET, &[("name", &variable.name)]);
        }
        if variable.name == "CELLD_READY_FLEET_GATE_MS" && variable.value.as_deref() == Some("0") {
            report.warning(&format!("spec.env[{index}].value"), &NO_READY_GATE, &[]);
        }
    }
}

fn looks_like_credential(name: &str) -> bool {
    CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.ends_with("_PUBLIC_KEY")
}

/// Warns if a collector, a broker or the store is a Service in a namespace that its egress rule does not allow.
fn check_egress_namespaces(report: &mut Report, spec: &FleetSpec, fleet_namespace: &str) {
    let collector =
        spec.telemetry.iter().map(|telemetry| ("spec.telemetry.egress", &telemetry.collector_url, &telemetry.egress));
    let kafka = spec.export.iter().filter_map(|export| export.kafka.as_ref());
    let brokers =
        kafka.flat_map(|kafka| kafka.brokers.iter().map(|broker| ("spec.export.kafka.egress", broker, &kafka.egress)));
    let endpoint = spec.storage.endpoint.iter().filter(|endpoint| !endpoint.egress.is_absent());
    let store = endpoint.map(|endpoint| ("spec.storage.endpoint.egress", &endpoint.url, &endpoint.egress));
    for (field, address, egress) in collector.chain(brokers).chain(store) {
        let host = address.rsplit("//").next().and_then(|rest| rest.split([':', '/']).next()).unwrap_or_default();
        let namespace =
            host.trim_end_matches(".cluster.local").strip_suffix(".svc").and_then(|name| name.rsplit('.').next());
        let allowed = egress.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(fleet_namespace);
        if let Some(namespace) = namespace
            && egress.cidr.is_none()
            && allowed != namespace
        {
            report.warning(
                &format!("{field}.namespace"),
                &OTHER_NAMESPACE,
                &[("host", host), ("namespace", namespace)],
            );
        }
    }
}

fn positive_quantity(text: &str) -> Option<Quantity> {
    text.parse().ok().filter(|amount: &Quantity| amount.is_positive())
}

fn check_units(report: &mut Report, execution: &Execution) {
    for (name, value) in [("cpuRequest", &execution.cpu_request), ("cpuLimit", &execution.cpu_limit)] {
        if let Some(value) = value.as_ref().filter(|value| {
            !value.ends_with('m') && positive_quantity(value).is_some_and(|cores| cores.units() >= MANY_CORES)
        }) {
            report.warning(
                &format!("spec.execution.{name}"),
                &NO_UNIT,
                &[("value", value), ("unit", "cores"), ("example", "250m")],
            );
        }
    }
    for (name, value) in [("memoryRequest", &execution.memory_request), ("memoryLimit", &execution.memory_limit)] {
        if let Some(value) =
            value.as_ref().filter(|value| value.parse::<i128>().is_ok_and(|bytes| (1..MIB).contains(&bytes)))
        {
            report.warning(
                &format!("spec.execution.{name}"),
                &NO_UNIT,
                &[("value", value), ("unit", "bytes"), ("example", "512Mi")],
            );
        }
    }
}

fn check_capacity(report: &mut Report, replicas: i32, policy: &Capacity, cpu: Option<&str>, memory: &str) {
    if let Some(limit) = cpu.filter(|limit| {
        positive_quantity(limit).is_some_and(|limit| limit.millis() < policy.cpu_high_millicores.into())
    }) {
        report.warning("spec.capacity.cpuHighMillicores", &UNREACHABLE, &[("limit", limit)]);
    }
    if positive_quantity(memory).is_some_and(|limit| limit.units() <= i128::from(policy.memory_high_mib) * MIB) {
        report.warning("spec.capacity.memoryHighMiB", &UNREACHABLE, &[("limit", memory)]);
    }
    let min = policy.min_replicas;
    let max = policy.max_replicas;
    if min == max && policy.mode != CapacityMode::Shadow {
        report.warning("spec.capacity.maxReplicas", &NO_ROOM, &[]);
    }
    if min <= max && !(min..=max).contains(&replicas) {
        report.warning("spec.replicas", &OUTSIDE_BOUNDS, &[("min", &min.to_string()), ("max", &max.to_string())]);
    }
    if policy.sample_interval_seconds == policy.max_age_seconds {
        report.warning("spec.capacity.maxAgeSeconds", &TIGHT_SAMPLES, &[]);
    }
}

fn check_export(report: &mut Report, export: &Export, memory: &str) {
    let queue = export.queue_bytes.unwrap_or(DEFAULT_QUEUE_BYTES);
    let record = export.max_record_bytes.unwrap_or(DEFAULT_RECORD_BYTES);
    if positive_quantity(memory).is_some_and(|limit| limit.units() <= queue.into()) {
        report.warning("spec.export.queueBytes", &LARGE_QUEUE, &[("queue", &queue.to_string()), ("limit", memory)]);
    }
    // If both fields are set, the CRD and `export::check` report this as an error.
    if record > queue && export.queue_bytes.and(export.max_record_bytes).is_none() {
        report.warning(
            "spec.export.queueBytes",
            &RECORD_OVER_QUEUE,
            &[("record", &record.to_string()), ("queue", &queue.to_string())],
        );
    }
    if export.classes.is_empty() {
        return;
    }
    for (index, table) in export.exclude_tables.iter().enumerate() {
        if !export
            .classes
            .iter()
            .any(|class| table.strip_prefix(class.as_str()).is_some_and(|rest| rest.starts_with('.')))
        {
            report.warning(&format!("spec.export.excludeTables[{index}]"), &IDLE_EXCLUSION, &[("table", table)]);
        }
    }
}
