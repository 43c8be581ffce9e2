//! Checks the addresses of the services that members call, and the egress rules that allow those calls.

use std::net::IpAddr;

use celld_sdk::api::{
    address::{Cidr, HttpUrl},
    fleet::{Egress, EgressRule, FleetSpec, Sampler},
};

use crate::{
    report::{Report, Rule},
    syntax,
};

const BAD_URL: Rule = Rule("url.invalid", "the URL {fault}", "write it like https://host:port");
const SAMPLER_ARG: Rule = Rule(
    "telemetry.samplerArg",
    "samplerArg does not fit the sampler",
    "set it for traceidratio and parentbased_traceidratio, and for no other",
);
const ONE_DESTINATION: Rule =
    Rule("egress.destination", "the rule needs one destination", "set either cidr or podLabels");
const STRAY_NAMESPACE: Rule =
    Rule("egress.namespace", "a namespace means nothing beside a cidr", "remove it, or use podLabels");
const BAD_CIDR: Rule =
    Rule("egress.cidr", "\"{cidr}\" is not an address with a prefix length", "write it like 10.0.0.5/32");
const NOT_SINGLE: Rule =
    Rule("egress.notSingle", "{cidr} covers more than one address", "use /32 for IPv4 or /128 for IPv6");
const OTHER_HOST: Rule = Rule("egress.otherHost", "the URL's host, {host}, is not in {cidr}", "make the two agree");
const HOST_BITS: Rule =
    Rule("egress.hostBits", "{cidr} has bits set after its prefix", "write the first address of the network");

/// The addresses that the `cidr` of an egress rule may cover.
#[derive(Clone, Copy)]
pub enum CidrScope<'a> {
    /// The CIDR must be the single address of a server. The value is the host of the server's URL, if the URL is valid.
    Server(Option<&'a str>),
    /// The CIDR may be a whole network. The value is the host of the URL of a server in it, if there is one.
    Network(Option<&'a str>),
}

pub fn check_telemetry(report: &mut Report, spec: &FleetSpec) {
    let Some(telemetry) = &spec.telemetry else { return };
    let url = check_url(report, "spec.telemetry.collectorURL", &telemetry.collector_url);
    check_egress(report, "spec.telemetry.egress", &telemetry.egress, CidrScope::Server(url.map(|url| url.host)));
    let takes_ratio = telemetry.sampler.is_some_and(Sampler::takes_ratio);
    report.require(takes_ratio == telemetry.sampler_arg.is_some(), "spec.telemetry.samplerArg", &SAMPLER_ARG);
    report.optional("spec.telemetry.samplerArg", telemetry.sampler_arg.as_ref(), &syntax::RATIO);
    report.range("spec.telemetry.flushMilliseconds", telemetry.flush_milliseconds, 1..=i64::MAX);
    report.range("spec.telemetry.flushBytes", telemetry.flush_bytes, 1..=i64::MAX);
    if let Some(headers) = &telemetry.headers_secret_key_ref {
        report.secret("spec.telemetry.headersSecretKeyRef", &headers.name, &headers.key);
    }
}

pub fn check_egress_rules(report: &mut Report, field: &str, rules: &[EgressRule]) {
    for (index, rule) in rules.iter().enumerate() {
        check_egress(report, &format!("{field}[{index}].to"), &rule.to, CidrScope::Network(None));
        // A rule with no ports would open every port.
        report.count(&format!("{field}[{index}].ports"), rule.ports.len(), 1..=16);
    }
}

pub fn check_url<'a>(report: &mut Report, field: &str, url: &'a str) -> Option<HttpUrl<'a>> {
    // The finding leaves out the URL, because the URL may hold a password.
    HttpUrl::parse(url).inspect_err(|fault| report.error(field, &BAD_URL, &[("fault", fault)])).ok()
}

pub fn check_egress(report: &mut Report, field: &str, egress: &Egress, scope: CidrScope<'_>) {
    let namespace = egress.namespace.as_ref().filter(|namespace| !namespace.is_empty());
    match (&egress.cidr, &egress.pod_labels) {
        (Some(cidr), None) => {
            report.require(namespace.is_none(), &format!("{field}.namespace"), &STRAY_NAMESPACE);
            check_cidr(report, &format!("{field}.cidr"), cidr, scope);
        }
        (None, Some(labels)) if !labels.is_empty() => {
            report.labels(&format!("{field}.podLabels"), labels);
            report.optional(&format!("{field}.namespace"), namespace, &syntax::DNS_LABEL);
        }
        _ => report.error(field, &ONE_DESTINATION, &[]),
    }
}

pub fn check_cidr(report: &mut Report, field: &str, text: &str, scope: CidrScope<'_>) {
    let params = [("cidr", text)];
    match (Cidr::parse(text), scope) {
        (None, _) => report.error(field, &BAD_CIDR, &params),
        (Some(cidr), CidrScope::Network(_)) if !cidr.is_network() => report.error(field, &HOST_BITS, &params),
        (Some(cidr), CidrScope::Server(_)) if !cidr.is_single() => report.error(field, &NOT_SINGLE, &params),
        (Some(cidr), CidrScope::Server(Some(host)) | CidrScope::Network(Some(host)))
            if host.parse::<IpAddr>().is_ok_and(|host| !cidr.contains(host)) =>
        {
            report.error(field, &OTHER_HOST, &[("cidr", text), ("host", host)]);
        }
        _ => {}
    }
}
