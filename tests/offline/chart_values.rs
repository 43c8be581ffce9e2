//! Tests the values that people expect of any chart.

use celld_testbed::{chart, output, repository};
use serde_json::{Value, json};

use crate::{
    chart::only,
    support::{Folder, assert_has, fleet, items, merged, rendered, text, yaml},
};

const ROUTER: &str = "{enabled: true, namespaces: [fleets], sourceNamespaces: [edge]}";

fn pod<'a>(objects: &'a [Value], name: &str) -> &'a Value {
    let deployment = objects.iter().find(|it| it["kind"] == "Deployment" && it["metadata"]["name"] == name);
    &deployment.unwrap()["spec"]["template"]
}

#[test]
fn the_values_for_the_pod_reach_it() {
    let objects = rendered(yaml(
        "{priorityClassName: high, extraArgs: ['--records-file=/records/a: b'], envFrom: [{secretRef: {name: proxy}}],
        extraVolumes: [{name: records, emptyDir: {}}], extraVolumeMounts: [{name: records, mountPath: /records}],
        podSecurityContext: {fsGroup: 1000650000, seccompProfile: null}, securityContext: {runAsUser: 1000650000},
        topologySpreadConstraints: [{topologyKey: zone}, {topologyKey: rack, labelSelector: {matchLabels: {a: b}}}],
        podDisruptionBudget: {minAvailable: 50%, maxUnavailable: null}, image: {tag: 1234567},
        podAnnotations: {traffic.sidecar.istio.io/excludeInboundPorts: '8084, 9000'}}",
    ));
    let own = json!({"app.kubernetes.io/name": "celld-operator", "app.kubernetes.io/instance": "celld"});
    let pod = pod(&objects, chart::NAME);
    for (pointer, expected) in [
        ("/metadata/annotations", json!({"traffic.sidecar.istio.io/excludeInboundPorts": "8084,9000,9443"})),
        ("/spec/priorityClassName", json!("high")),
        ("/spec/securityContext", json!({"fsGroup": 1_000_650_000, "runAsNonRoot": true})),
        ("/spec/volumes/1/name", json!("records")),
        ("/spec/topologySpreadConstraints/0/labelSelector/matchLabels", own),
        ("/spec/topologySpreadConstraints/1/labelSelector/matchLabels", json!({"a": "b"})),
        ("/spec/containers/0/image", json!("registry.example.com/celld-operator:1234567")),
        ("/spec/containers/0/envFrom/0/secretRef/name", json!("proxy")),
        ("/spec/containers/0/volumeMounts/1/mountPath", json!("/records")),
        ("/spec/containers/0/securityContext/runAsUser", json!(1_000_650_000)),
        ("/spec/containers/0/securityContext/readOnlyRootFilesystem", json!(true)),
    ] {
        assert_eq!(pod.pointer(pointer), Some(&expected), "{pointer}");
    }
    assert_eq!(items(&pod["spec"]["containers"][0]["args"]).last().unwrap(), "--records-file=/records/a: b");
    let budget = &only(&objects, "PodDisruptionBudget")["spec"];
    assert_eq!([&budget["minAvailable"], &budget["maxUnavailable"]], [&json!("50%"), &Value::Null]);
    assert!(
        !json!(rendered(yaml("podDisruptionBudget: {enabled: false}"))).to_string().contains("\"PodDisruptionBudget\"")
    );
}

#[test]
fn no_override_changes_the_label_by_which_fleets_admit_the_operator() {
    let labels = json!({"app.kubernetes.io/name": "other", "app.kubernetes.io/instance": "other", "team": "platform"});
    let objects = rendered(json!({
        "fullnameOverride": "cells", "nameOverride": "unused", "commonLabels": labels, "podLabels": labels,
        "serviceAccount": {"create": false, "name": "existing"}, "fleetNamespaces": ["fleets"], "router": yaml(ROUTER),
        "metrics": {"enabled": true, "serviceMonitor": {"enabled": true}}, "networkPolicy": {"enabled": true},
    }));
    assert!(objects.iter().all(|object| object["metadata"]["labels"]["team"] == "platform"));
    assert!(!json!(objects).to_string().contains(chart::NAME));
    assert_eq!(pod(&objects, "celld-router")["metadata"]["labels"]["app.kubernetes.io/name"], "celld-router");

    let children = Folder::new().pipe("render -f - -o json", &fleet("fleets", "shop", json!({})).to_string()).json();
    let policy = only(items(&children["items"]), "NetworkPolicy");
    let peers = items(&policy["spec"]["ingress"]).iter().flat_map(|rule| items(&rule["from"]));
    let operator = peers.into_iter().find(|peer| peer.to_string().contains("celld-system")).unwrap();
    let own = &pod(&objects, "cells")["metadata"]["labels"];
    assert_eq!(&merged(own.clone(), operator["podSelector"]["matchLabels"].clone()), own);

    let accounts = objects.iter().filter(|object| object["kind"] == "ServiceAccount");
    assert!(accounts.map(|account| &account["metadata"]["name"]).eq(["celld-router"]));
    let subjects = objects.iter().flat_map(|object| items(&object["subjects"]));
    assert!(subjects.into_iter().all(|subject| ["existing", "celld-router"].contains(&text(&subject["name"]))));
    assert_has(&only(&objects, "FlowSchema").to_string(), &["existing"]);
    assert_has(
        &pod(&objects, "cells").to_string(),
        &["--operator-service-account=existing", "\"serviceAccountName\":\"existing\"", "--config-map=cells-policies"],
    );
    assert_eq!(only(&rendered(json!({"nameOverride": "cells"})), "Deployment")["metadata"]["name"], "celld-cells");
}

#[test]
fn host_network_changes_only_the_operators_own_deployment() {
    let base = json!({"fleetNamespaces": ["fleets"], "router": yaml(ROUTER), "healthPort": 18082});
    let usual = rendered(base.clone());
    let mut changed = rendered(merged(base, json!({"hostNetwork": true})));
    changed.retain(|object| !usual.contains(object));
    let [deployment] = changed.as_slice() else { panic!("{changed:?}") };
    let spec = &deployment["spec"]["template"]["spec"];
    assert_eq!(
        json!([spec["hostNetwork"], spec["dnsPolicy"], deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"]]),
        json!([true, "ClusterFirstWithHostNet", 0])
    );
    // The operator is not told, so it cannot render a fleet's NetworkPolicy differently.
    assert_eq!(spec["containers"], pod(&usual, chart::NAME)["spec"]["containers"]);
    assert_has(&spec.to_string(), &["--health-probe-bind-address=:18082", "\"containerPort\":18082"]);
}

#[test]
fn the_router_has_its_own_scheduling_or_else_the_operators() {
    let own =
        yaml("{nodeSelector: {pool: edge}, affinity: {nodeAffinity: {}}, topologySpreadConstraints: [{maxSkew: 1}]}");
    let objects = rendered(json!({
        "nodeSelector": {"pool": "system"}, "tolerations": [{"key": "a"}], "priorityClassName": "high",
        "router": merged(yaml(ROUTER), own),
    }));
    let spec = &pod(&objects, "celld-router")["spec"];
    assert_eq!(
        json!([spec["nodeSelector"], spec["tolerations"], spec["priorityClassName"], spec["affinity"]]),
        json!([{"pool": "edge"}, [{"key": "a"}], "high", {"nodeAffinity": {}}])
    );
    assert_has(&spec["topologySpreadConstraints"].to_string(), &["celld-router", "maxSkew"]);
}

#[test]
fn the_network_policy_opens_each_port_to_its_own_peers() {
    let api_server = json!([{"ipBlock": {"cidr": "10.0.0.0/28"}}]);
    let ingress = |policy: Value| {
        let values = json!({"metrics": {"enabled": true}, "networkPolicy": merged(policy, json!({"enabled": true}))});
        let policy = only(&rendered(values), "NetworkPolicy");
        let rules = items(&policy["spec"]["ingress"]).iter();
        rules.map(|rule| json!([rule["ports"][0]["port"], rule["from"]])).collect::<Value>()
    };
    assert_eq!(ingress(json!({})), json!([[8082, null], [9443, null], [8084, [{"namespaceSelector": {}}]]]));
    assert_eq!(
        ingress(json!({"webhookFrom": api_server, "metricsFrom": []})),
        json!([[8082, null], [9443, api_server]])
    );
}

#[test]
fn it_works_as_a_subchart_with_a_condition() {
    let folder = Folder::new();
    folder.write(
        "Chart.yaml",
        "{apiVersion: v2, name: platform, version: 1.0.0,
          dependencies: [{name: celld-operator, alias: cells, version: '*', condition: cells.enabled}]}",
    );
    folder.write(
        "values.yaml",
        "{global: {a: b}, cells: {enabled: true, image: {repository: example.com/o}, policies: {bindings: []}}}",
    );
    let source = repository().join("charts/celld-operator");
    output(
        chart::helm().unwrap().arg("package").arg(source).arg("--destination").arg(folder.path().join("charts")),
        "",
    )
    .unwrap();
    let template = |value: &str| output(chart::helm().unwrap().args(["template", "all", value]).arg(folder.path()), "");
    let manifests = template("--set=cells.image.tag=20270101").unwrap();
    assert_has(&manifests, &["example.com/o:20270101", "app.kubernetes.io/name: celld-operator"]);
    assert_eq!(template("--set=cells.enabled=false").unwrap().trim(), "");
    assert_has(&template("--set=cells.policies.bindngs[0].capacity=x").unwrap_err().to_string(), &["bindngs"]);
}

#[test]
fn the_schema_takes_every_shipped_example_and_a_section_that_is_commented_out() {
    let builtins = Folder::new().run("plugin list -o json").json();
    let plugins: Value =
        items(&builtins).iter().map(|builtin| (text(&builtin["name"]), builtin["example"].clone())).collect();
    let objects = rendered(json!({"policies": {"plugins": plugins, "bindings": null, "rollout": null}}));
    assert_eq!(yaml(text(&only(&objects, "ConfigMap")["data"]["config.yaml"]))["plugins"], plugins);
}
