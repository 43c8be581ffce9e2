//! Compares the `patch` plugin with the real `kubectl patch`, and tests where the two differ.

use std::process::Command;

use celld_testbed::{Cluster, output};
use serde_json::{Value, json};

use crate::support::{Folder, Run, fleet, items, persistent, yaml};

/// Renders a fleet with one patch stage for each of these settings.
fn render(stages: &[Value]) -> Run {
    let allow = ["workload", "service", "networkPolicy", "disruptionBudget"];
    let names: Vec<_> = (0..stages.len()).map(|index| format!("patch-{index}")).collect();
    let plugin = |settings: &Value| json!({"builtin": "patch", "settings": settings, "allow": allow});
    let plugins: Value = names.iter().cloned().zip(stages.iter().map(plugin)).collect();
    let folder = Folder::new();
    let pipeline = [&["builtin".to_owned()], &names[..]].concat();
    folder.write("config.yaml", json!({"plugins": plugins, "bindings": [{"render": pipeline}]}).to_string());
    folder.pipe("render -f - --config config.yaml -o json", &fleet("fleets", "shop", persistent()).to_string())
}

fn object(run: Run, kind: &str) -> Value {
    let objects = run.ends(0, &[]).json();
    items(&objects["items"]).iter().find(|object| object["kind"] == kind).unwrap().clone()
}

/// kubectl puts a new entry first, and the plugin puts it last.
fn sort_lists(value: &mut Value) {
    match value {
        Value::Array(entries) => {
            entries.iter_mut().for_each(sort_lists);
            entries.sort_by_key(Value::to_string);
        }
        Value::Object(fields) => fields.values_mut().for_each(sort_lists),
        _ => {}
    }
}

fn pod(spec: &str) -> Value {
    json!({"spec": {"template": {"spec": yaml(spec)}}})
}

#[test]
fn a_patch_gives_what_kubectl_gives() {
    let first = pod("{containers: [{name: side, image: a, args: [x], env: [{name: A, value: a}, {name: B, value: b}],
                        ports: [{containerPort: 1, name: one}], volumeMounts: [{mountPath: /a, name: extra}],
                        volumeDevices: [{devicePath: /dev/a, name: extra}], resources: {limits: {cpu: '1'}}}],
          initContainers: [{name: init, image: a}], volumes: [{name: extra, emptyDir: {}}],
          hostAliases: [{ip: 10.0.0.1, hostnames: [a]}], imagePullSecrets: [{name: a}], schedulingGates: [{name: a}],
          resourceClaims: [{name: a, resourceClaimName: a}], tolerations: [{key: a}], runtimeClassName: a}");
    let before = [json!({"workload": first})];
    for (name, kind, patch) in [
        ("workload", "StatefulSet", pod("{containers: [{name: side, image: b, args: [z]}, {name: other, image: c}]}")),
        ("workload", "StatefulSet", pod("{containers: [{name: side, env: [{name: A, $patch: delete}, {name: C, value: c}]}]}")),
        ("workload", "StatefulSet", pod("{containers: [{name: side, env: [{$patch: replace}, {name: C, value: c}]}]}")),
        ("workload", "StatefulSet", pod("{containers: [{name: side, resources: {$patch: replace, requests: {cpu: '2'}}}]}")),
        ("workload", "StatefulSet", pod("{containers: [{name: side, resources: {$patch: delete}}], runtimeClassName: null}")),
        ("workload", "StatefulSet", pod("{volumes: [{name: extra, $retainKeys: [name, secret], secret: {secretName: s}}]}")),
        (
            "workload",
            "StatefulSet",
            pod("{containers: [{name: side, ports: [{containerPort: 1, protocol: UDP}, {containerPort: 2}],
                                volumeMounts: [{mountPath: /b, name: extra}], volumeDevices: [{devicePath: /dev/b, name: extra}]}],
                  initContainers: [{name: init, command: [b]}], hostAliases: [{ip: 10.0.0.2, hostnames: [b]}],
                  imagePullSecrets: [{name: b}], schedulingGates: [{name: b}], resourceClaims: [{name: b}],
                  topologySpreadConstraints: [{topologyKey: rack, maxSkew: 2}], tolerations: [{key: b}]}"),
        ),
        ("workload", "StatefulSet", pod("{containers: [{name: dns, ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}]}")),
        ("service", "Service", yaml("{metadata: {labels: {a: b}}, spec: {ports: [{port: 8080, appProtocol: http}]}}")),
        ("disruptionBudget", "PodDisruptionBudget", yaml("{spec: {maxUnavailable: null, minAvailable: 2}}")),
    ] {
        let mut kubectl = Command::new(Cluster::tools_folder().unwrap().join("kubectl"));
        kubectl.env("KUBECONFIG", "/dev/null").args(["patch", "--local", "-f", "-", "-o", "json", "-p", &patch.to_string()]);
        let mut expected = yaml(&output(&mut kubectl, &object(render(&before), kind).to_string()).unwrap());
        let mut actual = object(render(&[before[0].clone(), json!({name: patch})]), kind);
        sort_lists(&mut expected);
        sort_lists(&mut actual);
        assert_eq!(actual, expected, "{patch}");
    }
}

#[test]
fn new_entries_go_last_and_a_list_can_be_added_to() {
    let first = pod("{containers: [{name: side, image: a}], tolerations: [{key: a}]}");
    let second = pod("{tolerations: [{$patch: append}, {key: b}]}");
    let workload = object(render(&[json!({"workload": first}), json!({"workload": second})]), "StatefulSet");
    let pod = &workload["spec"]["template"]["spec"];
    assert_eq!([&pod["containers"][0]["name"], &pod["containers"][1]["name"]], ["celld", "side"]);
    assert_eq!(pod["tolerations"], json!([{"key": "a"}, {"key": "b"}]));
}

#[test]
fn a_patch_that_would_not_do_what_it_says_is_refused_at_load() {
    for (settings, expected) in [
        ("{}", "there is no patch"),
        ("{workload: [{op: add}]}", "workload is not a patch"),
        ("{networkPolicy: {spec: {ingress: []}}}", "networkPolicy.spec.ingress: this would remove the rules"),
        ("{networkPolicy: {spec: {egress: null}}}", "networkPolicy.spec.egress: this would remove the rules"),
        (
            "{networkPolicy: {spec: {$retainKeys: [ingress]}}}",
            "networkPolicy.spec: a directive here would remove too much",
        ),
        ("{disruptionBudget: {$patch: delete}}", "disruptionBudget: a directive here would remove too much"),
        ("{service: {spec: {ports: [{name: http}]}}}", "service.spec.ports: an entry has no port"),
        ("{service: {spec: {$setElementOrder/ports: []}}}", "this directive is not supported"),
        ("{service: {spec: {$patch: merge}}}", "use replace or delete"),
        ("{service: {spec: {externalIPs: [{$patch: delete}]}}}", "a list takes one entry"),
        ("{workload: {spec: {template: {spec: {tolerations: [{key: a, $patch: delete}]}}}}}", "no key to find them by"),
    ] {
        render(&[yaml(settings)]).ends(2, &[expected]);
    }
}
