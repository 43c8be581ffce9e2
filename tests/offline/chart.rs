//! Tests the chart as Helm renders it.

use celld_testbed::{chart, output, repository};
use serde_json::{Value, json};

use crate::support::{Folder, assert_has, items, rendered, text, yaml};

fn titles(objects: &[Value]) -> Vec<String> {
    let mut titles: Vec<_> = objects
        .iter()
        .map(|object| {
            format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]).replace(chart::NAME, "N"))
        })
        .collect();
    titles.sort();
    titles
}

pub fn only(objects: &[Value], kind: &str) -> Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap().clone()
}

#[test]
fn every_value_of_the_go_operators_chart_is_taken_and_its_names_are_kept() {
    let objects = rendered(yaml(&format!(
        "{{replicaCount: 3, image: {{repository: example.com/o, tag: t, digest: 'sha256:{}', pullPolicy: Always}}, imagePullSecrets: [{{name: p}}],
        networkPolicyEnforced: true, memberReplacementDelay: 1h30m, fleetNamespaces: ['42'], launcherImage: x, serviceAccount: {{annotations: {{a: b}}}},
        podAnnotations: {{c: d}}, podLabels: {{sidecar.istio.io/inject: 'true'}}, resources: {{limits: {{memory: 1Gi}}}}, nodeSelector: {{e: f}},
        tolerations: [{{key: g}}], affinity: {{nodeAffinity: {{}}}}, webhook: {{enabled: false}}, crds: {{enabled: false}},
        metrics: {{enabled: true, port: 9000, serviceMonitor: {{enabled: true, labels: {{h: i}}, interval: 1m}}, prometheusRule: {{enabled: true, labels: {{j: k}}}}}}}}",
        "a".repeat(64)
    )));
    let expected = "ClusterRole N, ClusterRole N-admin, ClusterRole N-edit, ClusterRole N-view, ClusterRoleBinding N, ConfigMap N-policies, Deployment N, FlowSchema N, PodDisruptionBudget N, PrometheusRule N, Role N-fleet, \
        Role N-leader, RoleBinding N-fleet, RoleBinding N-leader, Service N-metrics, ServiceAccount N, ServiceMonitor N";
    assert_eq!(titles(&objects).join(", "), expected);
    assert!(objects.iter().any(|object| object["metadata"]["namespace"] == "42"));
    let spec = &only(&objects, "Deployment")["spec"];
    let (pod, container) = (&spec["template"]["spec"], &spec["template"]["spec"]["containers"][0]);
    assert_eq!(
        spec["selector"]["matchLabels"],
        json!({"app.kubernetes.io/name": "celld-operator", "app.kubernetes.io/instance": "celld"})
    );
    let flags = [
        "--operator-namespace=celld-system",
        "--operator-service-account=celld-celld-operator",
        "--network-policy-enforced=true",
        "--member-replacement-delay=1h30m",
        "--metrics-bind-address=:9000",
    ];
    assert_eq!(items(&container["args"])[..5], flags);
    assert_has(text(&container["image"]), &["example.com/o@sha256:aaa"]);
    assert_eq!(
        json!([
            spec["replicas"],
            pod["imagePullSecrets"],
            pod["nodeSelector"],
            pod["tolerations"],
            pod["affinity"],
            spec["template"]["metadata"]["annotations"]
        ]),
        json!([3, [{"name": "p"}], {"e": "f"}, [{"key": "g"}], {"nodeAffinity": {}}, {"c": "d"}])
    );
    assert_eq!(
        [
            &spec["template"]["metadata"]["labels"]["sidecar.istio.io/inject"],
            &container["resources"]["limits"]["memory"]
        ],
        ["true", "1Gi"]
    );
    assert_eq!(
        only(&objects, "ServiceMonitor")["spec"]["endpoints"][0],
        json!({"port": "metrics", "interval": "1m", "honorLabels": true})
    );
}

#[test]
fn it_renders_alike_each_time_and_policies_touch_no_pod() {
    let policies = json!({
        "plugins": {"a": {"builtin": "healing", "limits": {"fuel": 200_000_000}, "settings": {"text": "{{ .Release.Name }}\n---\nno"}}},
        "pullSecrets": ["one"],
    });
    let values = json!({"policies": policies, "pluginPullSecrets": ["two"], "registries": {"r.example.com": {"ca": "-----BEGIN CERTIFICATE-----\nAA==\n"}}});
    let (plain, configured) = (rendered(json!({})), rendered(values.clone()));
    assert_eq!(configured, rendered(values));
    assert_eq!(
        plain,
        rendered(yaml(
            "{image: {tag: null}, networkPolicy: null, commonLabels: null, policies: null, podLabels: null, fleetNamespaces: null, registries: null, env: null}"
        ))
    );
    assert_eq!(only(&plain, "Deployment"), only(&configured, "Deployment"));
    assert!(only(&plain, "Secret").get("data").is_none() && !json!(plain).to_string().contains("caBundle"));

    let folder = Folder::new();
    let read = |objects: &[Value]| {
        celld_catalog::config::Config::read(
            &folder.write("config.yaml", text(&only(objects, "ConfigMap")["data"]["config.yaml"])),
        )
        .unwrap()
    };
    let config = read(&configured);
    assert_eq!(
        (config.pull_secrets, config.plugins["a"].settings.as_ref()),
        (vec!["one".into(), "two".into()], Some(&policies["plugins"]["a"]["settings"]))
    );
    assert!(config.registries["r.example.com"].ca.is_some() && read(&plain).plugins.is_empty());
    assert_has(&only(&configured, "Role").to_string(), &[r#"["one","two"]"#]);
}

#[test]
fn the_crds_are_this_versions_and_nothing_deletes_them() {
    let objects = rendered(json!({}));
    let definitions: Vec<_> = objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition").collect();
    let mut generated = celld_api::crd::all();
    generated.sort_by_key(|(file, _)| *file);
    assert!(definitions.iter().map(|crd| &crd["spec"]).eq(generated.iter().map(|(_, crd)| &crd["spec"])));
    let kept =
        json!({"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false"});
    assert!(definitions.iter().all(|crd| crd["metadata"]["annotations"] == kept));
    let about = yaml(&std::fs::read_to_string(repository().join("charts/celld-operator/Chart.yaml")).unwrap());
    assert_eq!([&about["version"], &about["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
fn the_grant_for_all_namespaces_and_cert_manager_take_the_place_of_their_alternatives() {
    let objects =
        rendered(json!({"allNamespaces": true, "fleetNamespaces": ["a"], "webhook": {"certMode": "cert-manager"}}));
    let all = titles(&objects).join(", ");
    assert_has(
        &all,
        &["Certificate N-webhook", "ClusterRole N-fleet", "ClusterRoleBinding N-fleet", "Issuer N-webhook"],
    );
    assert!(!all.contains(" Role N-fleet") && !all.contains("Secret"));
    assert!(!json!(objects).to_string().contains("validatingwebhookconfigurations"));
    let secret = format!("--webhook-secret={}", text(&only(&objects, "Certificate")["spec"]["secretName"]));
    assert_has(&only(&objects, "Deployment").to_string(), &[&secret]);
}

#[test]
fn a_wrong_value_is_refused_with_its_name() {
    for (values, words) in [
        ("{image: {repository: ''}}", "docs/getting-started.md"),
        ("{memberReplacementDelay: 59s}", "use at least 1m"),
        ("{replicaCount: 0}", "replicaCount"),
        ("{fleetNamespace: [a]}", "fleetNamespace"),
        ("{fleetNamespaces: [a, a]}", "fleetNamespaces"),
        ("{metrics: {enabled: true, port: 8082}}", "two of healthPort, webhook.port and metrics.port are 8082"),
        ("{policies: {bindngs: []}}", "bindngs"),
        ("{policies: {bindings: [{match: {namespace: [a]}}]}}", "namespace"),
        ("{policies: {plugins: {a: {builtin: placment}}}}", "/policies/plugins/a/builtin"),
        ("{registries: {r.example.com: {plainHTTP: true}}}", "plainHTTP"),
        ("{image: {tag: 2.0}}", "put the tag in quotes"),
        ("{image: {tag: 1.10}}", "put the tag in quotes"),
        ("{image: {tag: 12345678901234567}}", "put the tag in quotes"),
        ("{serviceAccount: {create: false}}", "set serviceAccount.name"),
        ("{podDisruptionBudget: {minAvailable: 1, maxUnavailable: 1}}", "keep one"),
        ("{hostNetwork: true, networkPolicy: {enabled: true}}", "does not protect a Pod on the host's network"),
        ("{metrics: {serviceMonitor: {enabled: true}}}", "set metrics.enabled"),
        ("{webhook: {certMode: secret}}", "set webhook.secretName"),
    ] {
        assert_has(&chart::render(&yaml(values), &[]).unwrap_err().to_string(), &[words]);
    }
    output(
        chart::helm().unwrap().args([
            "lint",
            "--strict",
            "charts/celld-operator",
            "--set=image.repository=example.com/o",
        ]),
        "",
    )
    .unwrap();
    let example = yaml(&std::fs::read_to_string(repository().join("examples/argocd/application.yaml")).unwrap());
    let secret = only(&rendered(example["spec"]["source"]["helm"]["valuesObject"].clone()), "Secret");
    assert_eq!(secret["metadata"]["name"], example["spec"]["ignoreDifferences"][1]["name"]);
}

#[test]
fn a_release_for_some_namespaces_has_alerts_of_its_own() {
    let metrics = json!({"enabled": true, "prometheusRule": {"enabled": true}});
    let objects = rendered(json!({"onlyFleetNamespaces": true, "fleetNamespaces": ["a"], "metrics": metrics}));
    let rules = only(&objects, "PrometheusRule").to_string();
    assert_has(&rules, &[r#"absent(celld_operator_leader{namespace=\"celld-system\"} == 1)"#]);
}

#[test]
fn the_notes_warn_of_a_replacement_delay_shorter_than_a_forced_detach() {
    for (delay, is_warned) in [("6m59s", true), ("1.5m", true), ("7m", false), ("1h30m", false)] {
        let install = ["install", chart::RELEASE, "charts/celld-operator", "--dry-run=client", "--values=-"];
        let values = json!({"image": {"repository": "example.com/o"}, "memberReplacementDelay": delay});
        let notes = output(chart::helm().unwrap().args(install), &values.to_string()).unwrap();
        assert_eq!(notes.contains("can delete a healthy disk"), is_warned, "{delay}");
    }
}

#[test]
fn the_operator_is_told_its_memory_limit_and_its_lease_has_a_queue_of_its_own() {
    let objects = rendered(json!({}));
    let container = &only(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    let limit = items(&container["env"]).iter().find(|variable| variable["name"] == "CELLD_OPERATOR_MEMORY_LIMIT");
    assert_eq!(limit.unwrap()["valueFrom"]["resourceFieldRef"]["resource"], "limits.memory");
    let flow = &only(&objects, "FlowSchema")["spec"];
    assert_eq!(flow["priorityLevelConfiguration"]["name"], "leader-election");
    assert_eq!(flow["rules"][0]["resourceRules"][0]["resources"], json!(["leases"]));
}
