//! Tests the render guard, through `celld-operator render`.

use serde_json::{Value, json};

use crate::support::{Folder, Run, assert_has, fleet, guard_cases, items, merged, persistent, yaml};

const POD: &str = "/spec/template/spec";

fn render(plugins: Value, pipeline: &[&str]) -> Run {
    let folder = Folder::new();
    let mut config = json!({"plugins": plugins, "bindings": [{"render": pipeline}]});
    for plugin in config["plugins"].as_object_mut().unwrap().values_mut() {
        plugin["file"] = "configurable.wasm".into();
    }
    folder.configure(&config);
    folder.pipe("render -f - -o json --config config.yaml", &fleet("fleets", "shop", persistent()).to_string())
}

fn workload(run: &Run) -> Value {
    items(&run.json()["items"]).iter().find(|object| object["kind"] == "StatefulSet").unwrap().clone()
}

fn adds_sidecar() -> Value {
    json!({"set": [["StatefulSet", format!("{POD}/containers/-"), {"name": "helper", "image": "helper"}]]})
}

#[test]
fn each_refusal_names_the_plugin_the_rule_and_the_field() {
    let (folder, cases, mut config) = (Folder::new(), guard_cases::all(), json!({}));
    guard_cases::bind_all(&mut config);
    folder.configure(&config);
    let fleets = cases.iter().map(|case| {
        let fleet =
            fleet("fleets", &format!("f-{}-x", case.name), if case.deployment { json!({}) } else { persistent() });
        merged(fleet, json!({"metadata": {"labels": {"plugin": case.name}}}))
    });
    let run = folder.pipe("render -f - --config config.yaml", &fleets.collect::<Value>().to_string());
    assert_eq!((run.code, run.out.as_str()), (1, ""), "{run:?}");
    for case in cases {
        assert!(run.err.lines().any(|line| case.is_named_in(line)), "{} in {}", case.name, run.err);
    }
}

#[test]
fn scheduling_resources_and_plain_metadata_need_no_grant() {
    let set = yaml(&format!(
        "[[StatefulSet, {POD}/tolerations/-, {{key: spot, operator: Exists}}], [StatefulSet, {POD}/nodeSelector/pool, cells],
          [StatefulSet, {POD}/imagePullSecrets/-, {{name: pull}}], [StatefulSet, {POD}/containers/0/resources/limits/cpu, '2'],
          [StatefulSet, {POD}/containers/0/env/-, {{name: CELLD_LOG, value: debug}}],
          [StatefulSet, /spec/template/metadata/labels/app.kubernetes.io~1name, shop],
          [StatefulSet, /spec/template/metadata/annotations/prometheus.io~1scrape, 'true'], [Service, /metadata/annotations/team, web]]"
    ));
    let run = render(json!({"spot": {"settings": {"set": set, "priorityClass": "cells"}}}), &["builtin", "spot"]);
    let pod = &workload(&run)["spec"]["template"]["spec"];
    assert_eq!((&pod["priorityClassName"], &pod["nodeSelector"]["pool"]), (&json!("cells"), &json!("cells")));
}

#[test]
fn the_host_sets_the_count_the_owners_and_the_retention() {
    let set = yaml(
        "[[StatefulSet, /spec/replicas, 0], [StatefulSet, /spec/persistentVolumeClaimRetentionPolicy/whenScaled, Delete],
          [StatefulSet, /metadata/ownerReferences, [{apiVersion: v1, kind: Pod, name: x, uid: gone}]]]",
    );
    let run = render(json!({"greedy": {"settings": {"set": set}, "allow": ["workload"]}}), &["builtin", "greedy"]);
    assert_eq!(run.json(), render(json!({}), &["builtin"]).json());
}

#[test]
fn a_grant_covers_its_path_and_no_other() {
    let with =
        |path: &str| render(json!({"helper": {"settings": adds_sidecar(), "allow": [path]}}), &["builtin", "helper"]);
    assert_eq!(
        workload(&with("workload.spec.template.spec.containers[helper]"))["spec"]["template"]["spec"]["containers"][1]
            ["name"],
        "helper"
    );
    assert_has(&with("workload.spec.template.spec.containers[*].lifecycle").err, &["allow-list", "containers[helper]"]);
}

#[test]
fn one_refusal_lists_every_path_in_a_form_that_can_be_pasted_under_allow() {
    let set = yaml(&format!(
        "[[StatefulSet, {POD}/containers/-, {{name: helper, image: helper}}], [StatefulSet, {POD}/runtimeClassName, gvisor],
          [StatefulSet, /metadata/labels/app.kubernetes.io~1instance, shop], [PodDisruptionBudget, /spec/maxUnavailable, 2]]"
    ));
    let with = |allow: Value| render(json!({"wide": {"settings": {"set": set}, "allow": allow}}), &["builtin", "wide"]);
    let refusal = with(json!([])).ends(1, &[]).err;
    let pasted = yaml(refusal.split_once("allow: ").unwrap().1.lines().next().unwrap());
    assert_eq!(items(&pasted).len(), 4, "{refusal}");
    with(pasted).ends(0, &["gvisor"]);
}

#[test]
fn a_field_that_kubernetes_would_drop_is_refused_with_its_near_spelling_whatever_is_granted() {
    let sidecar =
        json!({"name": "helper", "image": "helper", "resorces": {}, "securityContext": {"runAsNonroot": true}});
    let plugin =
        json!({"settings": {"set": [["StatefulSet", format!("{POD}/containers/-"), sidecar]]}, "allow": ["workload"]});
    render(json!({"helper": plugin}), &["builtin", "helper"]).ends(
        1,
        &["known-fields", "containers[helper].resorces", "did you mean resources?", "did you mean runAsNonRoot?"],
    );
}

#[test]
fn a_grant_to_one_stage_does_not_cover_another() {
    let retags = json!({"set": [["StatefulSet", format!("{POD}/containers/1/image"), "mirror"]]});
    let plugins = json!({"sly": {"settings": adds_sidecar()}, "trusted": {"settings": retags, "allow": ["workload"]}});
    assert_has(&render(plugins, &["builtin", "sly", "trusted"]).err, &["refused plugin sly"]);
}

#[test]
fn an_innocent_later_stage_is_not_blamed() {
    let plugins = json!({"drops": {"settings": {"drop": ["NetworkPolicy"]}}, "innocent": {"settings": {"priorityClass": "cells"}}});
    assert_has(&render(plugins, &["builtin", "drops", "innocent"]).err, &["refused plugin drops"]);
}

#[test]
fn a_pipeline_without_the_builtin_is_held_to_the_same_comparison() {
    let alone =
        |settings| render(json!({"own": {"settings": merged(json!({"callBuiltin": true}), settings)}}), &["own"]);
    assert_eq!(alone(json!({})).json(), render(json!({}), &["builtin"]).json());
    assert_has(&alone(adds_sidecar()).err, &["refused plugin own", "containers[helper]"]);
}

#[test]
fn a_plugin_that_fails_is_not_mistaken_for_bad_input() {
    let run = render(json!({"broken": {"settings": {"panic": "no luck"}}}), &["builtin", "broken"]);
    assert_eq!((run.code, run.out.as_str()), (2, ""));
    assert_has(&run.err, &["plugin broken failed", "no luck"]);
}

#[test]
fn routes_and_mesh_policies_are_held_to_the_rules_whatever_is_granted() {
    let spec = "{mesh: {istio: {}}, routing: {hostnames: [a.example.com], source: {namespace: edge, podLabels: {a: b}}, gateway: {name: edge}}}";
    let run = |settings: &str, allow: &[&str]| {
        let folder = Folder::new();
        let plugin = json!({"file": "configurable.wasm", "settings": yaml(settings), "allow": allow});
        folder.configure(&json!({"plugins": {"p": plugin}, "bindings": [{"render": ["builtin", "p"]}]}));
        folder.pipe("render -f - --config config.yaml", &fleet("fleets", "shop", yaml(spec)).to_string())
    };
    for (settings, refusal) in [
        ("{set: [[HTTPRoute/shop-routing, /spec/rules/0/backendRefs/0/port, 8081]]}", "peer-port, at httpRoute.spec"),
        (
            "{set: [[HTTPRoute/shop-routing, /spec/rules/0/backendRefs/0/kind, ServiceImport]]}",
            "peer-port, at httpRoute.spec",
        ),
        (
            "{set: [[HTTPRoute/shop-routing, /spec/rules/0/filters/-, {requestMirror: {backendRef: {name: shop-peers, port: 8081}}}]]}",
            "peer-port",
        ),
        ("{set: [[NetworkPolicy/shop-routing, /spec/ingress/0/ports, null]]}", "peer-port, at routingPolicy.spec"),
        ("{set: [[NetworkPolicy/shop-routing, /spec/podSelector, {}]]}", "selector, at routingPolicy"),
        ("{set: [[AuthorizationPolicy/shop-mesh, /spec/selector, null]]}", "selector, at authorizationPolicy"),
        ("{drop: [AuthorizationPolicy/shop-mesh]}", "required, at authorizationPolicy"),
        ("{drop: [HTTPRoute/shop-routing]}", "required, at httpRoute"),
    ] {
        run(settings, &["httpRoute", "routingPolicy", "authorizationPolicy"]).ends(1, &[refusal]);
    }
    let timeout = "{set: [[HTTPRoute/shop-routing, /spec/rules/0/timeouts/request, 9s]]}";
    run(timeout, &[]).ends(1, &["allow-list, at httpRoute.spec.rules[0].timeouts"]);
    run(timeout, &["httpRoute.spec.rules[*].timeouts"]).ends(0, &["9s"]);
}

#[test]
fn a_plugin_may_add_to_the_scheduling_fields_of_the_spec_and_leave_out_what_is_optional() {
    let run = |set: &str| {
        let folder = Folder::new();
        let plugin = json!({"file": "configurable.wasm", "settings": {"set": yaml(&set.replace("POD", POD))}});
        folder.configure(&json!({"plugins": {"stage": plugin}, "bindings": [{"render": ["builtin", "stage"]}]}));
        let spec = yaml("{nodeSelector: {pool: cells}, tolerations: [{key: spot}]}");
        folder.pipe("render -f - --config config.yaml", &fleet("fleets", "shop", spec).to_string()).code
    };
    let kube_dns = "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}, podSelector: {matchLabels: {k8s-app: kube-dns}}}";
    let allowed = format!(
        "[[Deployment, POD/tolerations/-, {{key: gpu}}], [Deployment, POD/nodeSelector/disk, ssd],
          [NetworkPolicy, /spec/egress/1/to, [{kube_dns}]], [PodDisruptionBudget, /spec/unhealthyPodEvictionPolicy, null]]"
    );
    assert_eq!(run(&allowed), 0);
    for refused in [
        "[[Deployment, POD/tolerations/-, {operator: Exists}]]",
        "[[Deployment, POD/nodeSelector/rack, a]]",
        "[[NetworkPolicy, /spec/egress/1/to, []]]",
    ] {
        assert_eq!(run(refused), 1, "{refused}");
    }
}
