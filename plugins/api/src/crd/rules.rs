//! The CEL rules in the schemas. Each message reads "fault; remedy".

use serde::Serialize;

use crate::{env, names};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    #[serde(rename = "rule")]
    expression: String,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    field_path: String,
}

/// Builds a rule whose refusal points at `field`, relative to the object that carries the rule.
fn rule(field: &str, expression: &str, message: &str) -> Rule {
    Rule { expression: expression.to_owned(), message: message.to_owned(), field_path: field.to_owned() }
}

pub fn fleet() -> Vec<Rule> {
    vec![rule(
        ".metadata.name",
        "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",
        "the name is too long or is not a DNS label; use up to 40 lower-case letters, digits and dashes",
    )]
}

/// Returns an expression that is true if each of these optional fields of `parent` is as it was, set or unset.
fn are_unchanged(parent: &str, fields: &[&str]) -> String {
    let is_unchanged = |field: &&str| {
        let new = format!("self{parent}.{field}");
        let old = format!("oldSelf{parent}.{field}");
        format!("(has({new}) ? has({old}) && {new} == {old} : !has({old}))")
    };
    fields.iter().map(is_unchanged).collect::<Vec<_>>().join(" && ")
}

/// Returns the rules that say what may change after a fleet is created.
fn spec_changes() -> Vec<Rule> {
    const STORE_FIELDS: [&str; 10] = [
        "provider",
        "bucket",
        "prefix",
        "region",
        "endpoint",
        "azure",
        "credentials",
        "storageClassName",
        "previewFleetRef",
        "initialization",
    ];
    let pool_fields = are_unchanged(".previews", &["storage", "serviceAccountName", "seeding"]);
    vec![
        rule(
            ".previews",
            &format!("!has(oldSelf.previews) || (has(self.previews) && {pool_fields})"),
            "a pool cannot be removed, and its storage, serviceAccountName and seeding cannot change; restore the earlier value",
        ),
        rule(
            ".profile",
            "self.profile == oldSelf.profile",
            "profile cannot change after creation; restore the earlier value, or create another fleet",
        ),
        rule(
            ".bucketWorkload",
            "self.bucketWorkload == oldSelf.bucketWorkload",
            "bucketWorkload cannot change after creation; restore the earlier value, or create another fleet",
        ),
        rule(
            ".storage",
            &are_unchanged(".storage", &STORE_FIELDS),
            "only sizeGiB and scratch can change in storage; restore the earlier value. For another storageClassName, delete the fleet, create it again and run `celld-operator rebind`",
        ),
        rule(
            ".storage.sizeGiB",
            "self.profile == 'Bucket' || self.storage.sizeGiB >= oldSelf.storage.sizeGiB",
            "a volume cannot shrink; restore the earlier value, or delete the fleet, create it again and run `celld-operator rebind`",
        ),
        rule(
            ".placement",
            &format!("self.profile == 'Bucket' || {}", are_unchanged("", &["placement"])),
            "the placement of a PersistentFleet cannot change, because its volumes stay in their zones; restore the earlier value, or delete the fleet, create it again and run `celld-operator rebind`",
        ),
    ]
}

pub fn spec() -> Vec<Rule> {
    let mut rules = spec_changes();
    let has_no_zones = "!has(self.placement) || !has(self.placement.zones)";
    rules.extend([
        rule(
            ".previews.storage.bucket",
            // Validation compares the prefixes and the stores. A pool with `credentialsSecretName` may have the reservation
            // name of an AWS bucket, wherever its own bucket is.
            &format!(
                "!has(self.previews) || self.previews.storage.bucket != self.storage.bucket || (has(self.storage.prefix) && has(self.previews.storage.prefix)) || {} || (has(self.previews.storage.endpoint) ? !has(self.previews.storage.endpoint.credentialsSecretName) : {})",
                is_other_store("self.storage"),
                is_other_store("self.previews.storage"),
            ),
            "previews would share the fleet's own bucket; give them another bucket, or give both a prefix",
        ),
        rule(
            ".export.bucket.name",
            "!has(self.previews) || !has(self.export) || !has(self.export.bucket) || !has(self.export.bucket.name) || self.export.bucket.name != self.previews.storage.bucket",
            "the export would be written to the bucket of the previews; name another bucket",
        ),
        rule(
            ".storage",
            "self.profile == 'Bucket' || (!has(self.storage.previewFleetRef) && !has(self.storage.scratch))",
            "previewFleetRef and scratch apply to the Bucket profile only; remove them, or use profile Bucket",
        ),
        rule(
            ".bucketWorkload",
            "self.bucketWorkload != 'Ordered' || self.profile == 'Bucket'",
            "Ordered is a layout of the Bucket profile; remove bucketWorkload, or use profile Bucket",
        ),
        rule(
            ".placement.azCount",
            "!has(self.placement) || !has(self.placement.azCount) || (has(self.placement.zones) && self.placement.azCount == size(self.placement.zones))",
            "azCount differs from the number of zones; leave it out, or set it to the length of zones",
        ),
        rule(
            ".replicas",
            &format!("{has_no_zones} || self.replicas >= size(self.placement.zones)"),
            "there are fewer replicas than zones; raise replicas to the number of zones or more",
        ),
        rule(
            ".storage.storageClassName",
            "self.profile == 'PersistentFleet' ? has(self.storage.storageClassName) && size(self.storage.storageClassName) > 0 : !has(self.storage.storageClassName)",
            "storageClassName does not fit the profile; set it for PersistentFleet and leave it out for Bucket",
        ),
        rule(
            ".placement.zones",
            &format!("{has_no_zones} || {} || self.placement.zones.all(z, {})", has_no_aws_region(), is_in_region("z")),
            "a zone is outside storage.region; name zones of the bucket's AWS region, such as us-east-1a",
        ),
        rule(
            ".capacity.minReplicas",
            &format!("!has(self.capacity) || {has_no_zones} || self.capacity.minReplicas >= size(self.placement.zones)"),
            "minReplicas would leave a zone empty; raise it to the number of zones or more",
        ),
    ]);
    rules
}

/// Returns an expression that is true if the store at this path is not plain AWS S3.
fn is_other_store(path: &str) -> String {
    format!("has({path}.endpoint) || (has({path}.provider) && {path}.provider != 'S3')")
}

/// Returns an expression that is true if `self.storage` has no AWS region to compare zones with.
fn has_no_aws_region() -> String {
    format!("{} || !has(self.storage.region)", is_other_store("self.storage"))
}

/// Returns an expression that is true for the region and one letter, and for a Local Zone such as `us-east-1-bos-1a`.
fn is_in_region(zone: &str) -> String {
    let region = "self.storage.region";
    format!(
        "{zone}.startsWith({region} + '-') || ({zone}.startsWith({region}) && size({zone}) == size({region}) + 1 && {zone}.matches('.*[a-z]$'))"
    )
}

pub fn pod_annotations() -> Vec<Rule> {
    let prefix = names::PREFIX;
    let native = names::ISTIO_NATIVE_SIDECAR;
    let ranges = names::ISTIO_EXCLUDED_RANGES;
    vec![
        rule(
            "",
            "self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !k.matches('^[^/]{254}'))",
            "a key is not a valid annotation name; write name or domain/name, with at most 63 characters in the name",
        ),
        rule(
            "",
            &format!("self.all(k, !k.startsWith('{prefix}') && k != '{native}' && k != '{ranges}')"),
            &format!("a key belongs to the operator; remove {native}, {ranges} and keys under {prefix}"),
        ),
        annotation_values(),
    ]
}

pub fn ingress_annotations() -> Vec<Rule> {
    let prefix = names::PREFIX;
    vec![
        rule(
            "",
            &format!("self.all(k, !k.startsWith('{prefix}'))"),
            &format!("a key belongs to the operator; remove keys under {prefix}"),
        ),
        rule(
            "",
            "!('kubernetes.io/ingress.class' in self)",
            "kubernetes.io/ingress.class competes with className; remove the annotation",
        ),
        annotation_values(),
    ]
}

/// Limits each value in bytes. The schema also limits it in characters, which keeps this rule within the cost budget.
fn annotation_values() -> Rule {
    rule("", "self.all(k, size(bytes(self[k])) <= 4096)", "a value is too long; keep each within 4096 bytes")
}

pub fn capacity() -> Vec<Rule> {
    vec![
        rule(
            ".minReplicas",
            "self.minReplicas <= self.maxReplicas",
            "minReplicas is above maxReplicas, which defaults to 10; lower the one or raise the other",
        ),
        rule(
            "",
            "self.cpuLowMillicores < self.cpuHighMillicores && self.memoryLowMiB < self.memoryHighMiB",
            "a low threshold reaches its high threshold; keep cpuLowMillicores under cpuHighMillicores and memoryLowMiB under memoryHighMiB",
        ),
        rule(
            "",
            "self.minWindowSeconds <= self.maxWindowSeconds && self.sampleIntervalSeconds <= self.maxAgeSeconds",
            "every sample would be ignored; keep minWindowSeconds within maxWindowSeconds and sampleIntervalSeconds within maxAgeSeconds",
        ),
    ]
}

pub fn env_var() -> Vec<Rule> {
    let names = env::RESERVED_NAMES.map(|name| format!("'{name}'")).join(", ");
    let prefixes = env::RESERVED_PREFIXES.map(|prefix| format!("!self.name.startsWith('{prefix}')")).join(" && ");
    vec![
        rule(
            "",
            "has(self.value) != has(self.secretKeyRef)",
            "the variable needs one source; set either value or secretKeyRef",
        ),
        rule(
            ".name",
            &format!("!(self.name in [{names}]) && {prefixes}"),
            "the operator reserves this variable; remove it, and use execution, lifecycle, telemetry or export where they cover it",
        ),
    ]
}

pub fn execution() -> Vec<Rule> {
    ["cpu", "memory"]
        .map(|kind| {
            rule(
                &format!(".{kind}Limit"),
                &format!(
                    "!has(self.{kind}Limit) || !has(self.{kind}Request) || quantity(self.{kind}Limit).compareTo(quantity(self.{kind}Request)) >= 0"
                ),
                &format!("{kind}Limit is below {kind}Request; raise the limit or lower the request"),
            )
        })
        .into()
}

pub fn lifecycle() -> Vec<Rule> {
    vec![
        rule(
            ".terminationGraceSeconds",
            "!has(self.shutdownSeconds) || !has(self.terminationGraceSeconds) || self.shutdownSeconds + 5 <= self.terminationGraceSeconds",
            "the grace period could cut the shutdown short; make it at least shutdownSeconds plus 5",
        ),
        rule(
            ".terminationGraceSeconds",
            "!has(self.shutdownSeconds) || has(self.terminationGraceSeconds) || self.shutdownSeconds + 5 <= 30",
            "the default grace period of 30 covers a shutdown of 25 at most; set terminationGraceSeconds to shutdownSeconds plus 5 or more",
        ),
        rule(
            ".terminationGraceSeconds",
            "has(self.shutdownSeconds) || !has(self.terminationGraceSeconds) || self.terminationGraceSeconds >= 25",
            "the default shutdown of 20 needs a grace period of 25; raise terminationGraceSeconds, or set a lower shutdownSeconds",
        ),
    ]
}

pub fn export() -> Vec<Rule> {
    vec![
        rule(
            ".sink",
            "self.sink == 'Kafka' ? has(self.kafka) && !has(self.bucket) : !has(self.kafka)",
            "the settings do not fit the sink; give sink Kafka a kafka block and no bucket block, and sink Bucket no kafka block",
        ),
        rule(
            ".maxRecordBytes",
            "!has(self.maxRecordBytes) || !has(self.queueBytes) || self.maxRecordBytes <= self.queueBytes",
            "one record could overflow the queue; keep maxRecordBytes within queueBytes",
        ),
    ]
}

pub fn egress() -> Vec<Rule> {
    vec![rule(
        "",
        "has(self.cidr) != has(self.podLabels)",
        "the rule needs one destination; set either cidr or podLabels",
    )]
}

pub fn telemetry() -> Vec<Rule> {
    vec![rule(
        ".samplerArg",
        "has(self.sampler) && (self.sampler == 'traceidratio' || self.sampler == 'parentbased_traceidratio') ? has(self.samplerArg) : !has(self.samplerArg)",
        "samplerArg does not fit the sampler; set it for traceidratio and parentbased_traceidratio, and for no other",
    )]
}

pub fn routing() -> Vec<Rule> {
    vec![rule("", "has(self.gateway) != has(self.ingress)", "a route needs one kind; set either gateway or ingress")]
}

pub fn routing_source() -> Vec<Rule> {
    vec![rule(
        "",
        "has(self.__namespace__) == has(self.podLabels) && (has(self.podLabels) || has(self.cidrs))",
        "the source selects nothing; set both namespace and podLabels for proxy Pods, or cidrs for a load balancer",
    )]
}

pub fn preview_routing() -> Vec<Rule> {
    let mut rules = routing();
    rules.push(rule(
        ".ingress.tlsSecretName",
        "self.scheme != 'https' || !has(self.ingress) || has(self.ingress.tlsSecretName)",
        "an https Ingress has no certificate; set tlsSecretName, or use scheme http",
    ));
    rules
}

pub fn previews() -> Vec<Rule> {
    vec![rule(
        ".zone",
        &format!("!has(self.zone) || {} || {}", has_no_aws_region(), is_in_region("self.zone")),
        "the zone is outside storage.region; name a zone of the bucket's AWS region, such as us-east-1a",
    )]
}

pub fn scratch() -> Vec<Rule> {
    vec![
        rule(
            ".limit",
            "quantity(self.limit).compareTo(quantity(self.request)) >= 0",
            "the limit is below the request; raise the limit or lower the request",
        ),
        rule(
            ".request",
            "quantity(self.request).compareTo(quantity('0')) > 0",
            "the request is zero; ask for some space, such as 64Mi",
        ),
    ]
}

/// Returns the rules that a fleet's `storage` and a pool's `storage` share.
pub fn store() -> Vec<Rule> {
    vec![
        rule(
            ".region",
            &format!("has(self.region) || {}", is_other_store("self")),
            "AWS S3 needs a region; set region, or for another store set endpoint or provider",
        ),
        rule(
            ".endpoint",
            "!has(self.endpoint) || !has(self.provider) || self.provider == 'S3'",
            "celld takes an endpoint only for the provider S3; remove endpoint",
        ),
        rule(
            ".azure",
            "has(self.azure) == (has(self.provider) && self.provider == 'Azure')",
            "azure does not fit the provider; set azure.accountName for the provider Azure, and for no other",
        ),
        rule(
            ".credentials",
            "!has(self.credentials) || !has(self.endpoint) || !has(self.endpoint.credentialsSecretName)",
            "two Secrets are named; remove either credentials or endpoint.credentialsSecretName",
        ),
    ]
}

pub fn storage() -> Vec<Rule> {
    let mut rules = store();
    rules.extend([
        rule(
            ".prefix",
            "has(self.prefix) || !has(self.previewFleetRef)",
            "a fleet in a preview pool needs a prefix; set prefix, or remove previewFleetRef",
        ),
        rule(
            ".initialization",
            "!has(self.initialization) || has(self.previewFleetRef)",
            "only a fleet in a preview pool can be seeded; remove initialization, or set previewFleetRef",
        ),
    ]);
    rules
}

pub fn endpoint() -> Vec<Rule> {
    vec![rule(
        ".ca",
        "!has(self.ca) || self.url.startsWith('https://')",
        "a CA has no effect on an http URL; use https, or remove ca",
    )]
}

pub fn certificate_authority() -> Vec<Rule> {
    vec![rule(
        "",
        "has(self.configMapName) != has(self.secretName)",
        "the certificates need one source; set either configMapName or secretName",
    )]
}

pub fn preview() -> Vec<Rule> {
    vec![
        rule(
            ".fleetRef",
            "self.fleetRef == oldSelf.fleetRef",
            "preview fleet reference is immutable; create another preview",
        ),
        rule(
            ".ttlSeconds",
            "!has(oldSelf.ttlSeconds) || (has(self.ttlSeconds) ? self.ttlSeconds >= oldSelf.ttlSeconds : oldSelf.ttlSeconds == 86400)",
            "ttlSeconds is immutable, except that it may be raised; to end the preview sooner, delete it",
        ),
        rule(
            "",
            "has(self.seed) == has(oldSelf.seed) && (!has(self.seed) || self.seed == oldSelf.seed)",
            "preview seed selection is fixed at creation; create another preview",
        ),
    ]
}

pub fn preview_policy() -> Vec<Rule> {
    vec![rule(".metadata.name", "self.metadata.name == 'default'", "a namespace has one policy; name it default")]
}

pub fn reservation_spec() -> Vec<Rule> {
    vec![rule(
        "",
        "self == oldSelf || size(oldSelf.fleetUID) == 0",
        "storage reservations cannot be transferred or changed; restore the earlier spec",
    )]
}

/// Returns the rules for a seed's status. They are on the whole object, so that they also see a status being added or
/// removed.
pub fn reservation() -> Vec<Rule> {
    let has = |object: &str, field: &str| format!("(has({object}.status) && has({object}.status.{field}))");
    let phase =
        |object: &str, phases: &str| format!("({} && {object}.status.phase in [{phases}])", has(object, "phase"));
    let canceled = |object: &str| format!("({} && {object}.status.canceled)", has(object, "canceled"));
    let terminal = "'Succeeded', 'Failed', 'Canceled'";

    let mut rules = vec![rule(
        ".status",
        &format!("!{} || (has(self.status) && self.status == oldSelf.status)", phase("oldSelf", terminal)),
        "the seed has ended and its status is frozen; create another preview to try again",
    )];
    rules.extend(["manifest", "targetFleetUID", "executorID"].map(|field| {
        rule(
            &format!(".status.{field}"),
            &format!(
                "!{} || ({} && self.status.{field} == oldSelf.status.{field})",
                has("oldSelf", field),
                has("self", field)
            ),
            &format!("{field} is written once; keep the earlier value"),
        )
    }));
    rules.extend([
        rule(
            ".status.canceled",
            &format!("!{} || {}", canceled("oldSelf"), canceled("self")),
            "a cancellation is final; keep canceled true",
        ),
        rule(
            ".status.phase",
            &format!(
                "!{} || {} || (!{} && !{})",
                phase("self", "'Running'"),
                phase("oldSelf", "'Running'"),
                canceled("self"),
                phase("oldSelf", terminal)
            ),
            "a seed that is canceled or has ended cannot be claimed; leave it alone",
        ),
        rule(
            ".status.phase",
            &format!("!{} || {}", phase("oldSelf", "'Running'"), phase("self", &format!("'Running', {terminal}"))),
            "a claim cannot be given back; end it as Succeeded, Failed or Canceled",
        ),
        rule(
            ".status.phase",
            &format!(
                "!{} || (has(self.status.executorID) && has(self.status.targetFleetUID))",
                phase("self", "'Running', 'Succeeded'")
            ),
            "the claim names no executor or no target; set executorID and targetFleetUID",
        ),
        rule(
            ".status.phase",
            &format!(
                "!{} || (has(self.status.manifest) && !{} && {})",
                phase("self", "'Succeeded'"),
                canceled("self"),
                phase("oldSelf", "'Running', 'Succeeded'")
            ),
            "only a running seed with a manifest and no cancellation can succeed; claim it and publish the manifest first",
        ),
        rule(
            ".status.targetFleetUID",
            &format!("!{} || self.status.targetFleetUID == self.spec.fleetUID", has("self", "targetFleetUID")),
            "the target is not the reservation's fleet; use spec.fleetUID",
        ),
        rule(
            ".status.phase",
            &format!("!{} || has(self.spec.initialization)", has("self", "phase")),
            "this reservation asks for no seed; leave phase unset",
        ),
    ]);
    rules
}
