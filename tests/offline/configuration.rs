//! Tests the operator's configuration file.

use celld_catalog::ComponentDigest;
use celld_testbed::guests;
use serde_json::json;

use crate::support::{Folder, Run, assert_has, fleet, items, merged};

fn render(config: &str) -> Run {
    let folder = Folder::new();
    folder.write("policies/configurable.wasm", guests::CONFIGURABLE);
    folder.write("policies/validator.wasm", guests::WASI_USER);
    folder.write("policies/config.yaml", config);
    let fleet = merged(fleet("fleets", "shop", json!({})), json!({"metadata": {"labels": {"tier": "web"}}}));
    folder.pipe("render -f - -o json --config policies/config.yaml", &fleet.to_string())
}

#[test]
fn the_first_binding_that_names_a_role_wins() {
    let (digest, nowhere) =
        (ComponentDigest::of(guests::CONFIGURABLE), celld_testbed::Proxy::closed_address().unwrap());
    let run = render(&format!(
        "
plugins:
  first: {{file: ./configurable.wasm, digest: '{digest}', settings: {{priorityClass: first}}}}
  second: {{file: configurable.wasm, settings: {{priorityClass: second}}}}
  remote: {{oci: '{nowhere}/policy@{digest}'}}
bindings:
  - {{match: {{namespaces: [other]}}, render: [builtin, remote]}}
  - {{match: {{labels: {{tier: batch}}}}, render: [builtin, second]}}
  - {{validation: [second], shadow: {{capacity: remote}}}}
  - {{match: {{namespaces: [other, fleets], labels: {{tier: web}}}}, render: [builtin, first], automaticScaleIn: true}}
  - render: [builtin, second]
rollout: {{maxConcurrent: 1, progressDeadline: 15m}}
"
    ));
    assert_eq!(items(&run.json()["items"])[4]["spec"]["template"]["spec"]["priorityClassName"], "first");
}

#[test]
fn a_binding_matches_namespaces_by_pattern_and_by_their_labels() {
    let folder = Folder::new();
    let plugin = |class: &str| json!({"file": "configurable.wasm", "settings": {"priorityClass": class}});
    folder.configure(&json!({
        "plugins": {"by-label": plugin("by-label"), "by-pattern": plugin("by-pattern")},
        "bindings": [
            {"match": {"namespaceLabels": {"tier": "gold"}}, "render": ["builtin", "by-label"]},
            {"match": {"namespaces": ["team-*"]}, "render": ["builtin", "by-pattern"]},
        ],
    }));
    let mut objects = Vec::new();
    for (namespace, tier) in [("team-a", "gold"), ("team-b", "tin"), ("other", "tin")] {
        objects.push(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {"tier": tier}}}),
        );
        objects.push(fleet(namespace, "shop", json!({})));
    }
    let render = |objects: &[_]| folder.pipe("render -f - -o json --config config.yaml", &json!(objects).to_string());
    let rendered = render(&objects).json();
    let workloads = items(&rendered["items"]).iter().filter(|object| object["kind"] == "Deployment");
    let classes: Vec<_> =
        workloads.map(|workload| &workload["spec"]["template"]["spec"]["priorityClassName"]).collect();
    assert_eq!(json!(classes), json!(["by-label", "by-pattern", null]));

    // The labels of a namespace are never guessed.
    render(&objects[1..]).ends(2, &["give the Namespace objects with -f"]);
}

#[test]
fn a_fault_is_named_with_its_line_and_remedy() {
    let faults = [
        ("plugins: {}\nbinding: []", "config.yaml:2: binding: unknown key; did you mean bindings?"),
        (
            "plugins:\n  a:\n    file: x\n    limits: {memry: 1Mi}",
            "config.yaml:4: plugins.a.limits.memry: unknown key; did you mean memory?",
        ),
        ("plugins: {a: {file: x, limits: {memory: 16m}}}", "write it like 64Ki or 16Mi"),
        ("plugins: {a: {file: x, limits: {timeout: soon}}}", "write it like 90s"),
        ("plugins: {a: {file: x, allow: [spec.template]}}", "starts with one of"),
        ("plugins: {a: {}}", "exactly one of file, builtin, oci and configMap"),
        ("plugins: {a: {oci: 'r.example.com/a:latest'}}", "name the manifest digest"),
        ("plugins: {builtin: {file: x}}", "choose another"),
        (
            "plugins: {spot: {file: x}}\nbindings:\n  - render: [builtin, spto]",
            "config.yaml:3: bindings[0].render: there is no plugin \"spto\"; did you mean spot?",
        ),
        ("plugins: {a: {file: x, signals: {rate: 'up{a=\"${flet}\"}'}}}", "$flet is not a placeholder"),
        ("plugins: {a: {file: x, signals: {rate: 'rate($fleet[1m])'}}}", "$fleet stands outside a string"),
        (
            "bindings:\n  - match:\n      namespaces:\n      # - shop",
            "config.yaml:3: bindings[0].match.namespaces: this key has no value",
        ),
        (
            "bindings:\n  - match: {namespaces: [fleets]}\n    capacity:",
            "config.yaml:3: bindings[0].capacity: this key has no value",
        ),
        ("bindings: [{match: {namespaces: [Fleets]}, capacity: builtin}]", "no namespace can be called \"Fleets\""),
        ("bindings: [{match: {namespaces: ['a, b']}, capacity: builtin}]", "give one name for each entry"),
        ("bindings: [{match: {labels: {tier: 'web*'}}, capacity: builtin}]", "no object can have the label"),
        ("rollout: {waves: [{name: a, match: {namespaces: [a_b]}}]}", "rollout.waves[0].match.namespaces[0]"),
        (
            "plugins: {a: {file: x, allow: [workload.spec.template.spec.contaners]}}",
            "plugins.a.allow[0]: this grant can match nothing, because there is no field contaners (did you mean containers?)",
        ),
        ("plugins: {a: {file: x, allow: [workload.spec.tolerations]}}", "this grant can match nothing"),
        ("signatures:\n  # publicKeys: [cosign.pub]", "signatures: this key has no value"),
        ("rollout: {maxConcurrent: 0}", "rollout.maxConcurrent"),
        ("rollout: {waves: [{name: a}, {name: a}]}", "rollout.waves[1].name: another wave has this name"),
        ("bindings: [{render: []}]", "the pipeline is empty"),
        ("sandbox: {stack: 64Mi}", "use from 64Ki to 4Mi"),
        ("# nothing\n", "the configuration is empty"),
    ];
    for (config, expected) in faults {
        let run = render(config);
        assert_eq!(run.code, 2, "{config}");
        assert_has(&run.err, &[expected]);
    }
}

#[test]
fn a_plugin_that_cannot_load_is_never_replaced_by_the_builtin() {
    let other = ComponentDigest::of(b"other");
    let plugins = [
        ("{file: absent.wasm}".to_owned(), "cannot read policies/absent.wasm"),
        (format!("{{file: configurable.wasm, digest: '{other}'}}"), "correct the file or the digest"),
        ("{file: config.yaml}".to_owned(), "it is not WebAssembly"),
        ("{file: validator.wasm}".to_owned(), "does not export the render role"),
        (
            "{file: configurable.wasm, settings: {spinn: 1}}".to_owned(),
            "does not accept its settings: cannot read the settings: unknown field `spinn`",
        ),
        ("{file: configurable.wasm, limits: {module: 1Ki}}".to_owned(), "module limit of 1Ki"),
    ];
    for (plugin, expected) in plugins {
        let run = render(&format!("plugins: {{mine: {plugin}}}\nbindings: [{{render: [builtin, mine]}}]"));
        assert_eq!((run.code, run.out.as_str()), (2, ""), "{plugin}");
        assert_has(&run.err, &["plugin mine is not loaded", expected]);
    }
}
