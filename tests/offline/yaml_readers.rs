//! Tests that a manifest is never silently read as another value than kubectl would send.

use std::process::Command;

use celld_manifest::Cause;
use celld_testbed::{Cluster, output, repository};
use serde_json::{Value, json};

use crate::support::{Folder, fleet, items};

const FLEET: &str = include_str!("../fixtures/manifests/fleet.yaml");

/// Returns the specs as the real kubectl reads them, and as this program does.
fn read_with_both(specs: &[String]) -> Vec<(Value, celld_manifest::Document)> {
    let document = |spec| format!("---\napiVersion: a/v1\nkind: A\nmetadata: {{name: é}}\nspec:\n  {spec}\n");
    let text: String = specs.iter().map(document).collect();
    let mut kubectl = Command::new(Cluster::tools_folder().unwrap().join("kubectl"));
    kubectl.env("KUBECONFIG", "/dev/null").args("patch --local -f - --type merge -p {} -o json".split(' '));
    let sent = output(&mut kubectl, &text).unwrap();
    let sent =
        serde_json::Deserializer::from_str(&sent).into_iter::<Value>().map(|object| object.unwrap()["spec"].take());
    let both: Vec<_> = sent.zip(celld_manifest::read(text.as_bytes()).unwrap()).collect();
    assert_eq!(both.len(), specs.len());
    both
}

#[test]
fn a_key_or_a_value_is_read_as_kubectl_reads_it_or_is_reported() {
    let scalars = "0 00 07 010 0644 0899 08 -010 +1 +010 1_000 1__0 _1 1_ 0x1F 0X1f 0x 0x_1 -0x1 0o17 0O17 0b11 0B11 0b2 1e3 1E3 1e+3 \
        12e4567 1e-999 12e45 1.0 1.10 1. .5 -.5 01.5 1_0.5 1.2.3 1e 500m 1Gi 1:30 12:30:45 2027-01-01 2027-01-01T00:00:00Z \
        9223372036854775807 9223372036854775808 99999999999999999999 -0 inf -inf nan .iNf Infinity +infinity \
        y Y n yes YES yEs no on On oN off oFF true True tRUE false nULL = 1a 8080 '010' \"on\"";
    let scalars: Vec<_> = scalars.split_whitespace().chain(["!!str 010", "&a 010", "a b"]).collect();
    let values = scalars.iter().chain(&["~", "null", "Null"]).map(|scalar| format!("a: {scalar}"));
    // kubectl refuses a key that is too large for a signed integer.
    let keys = scalars.iter().filter(|scalar| **scalar != "9223372036854775808").map(|scalar| format!("{scalar}: a"));
    let specs: Vec<_> = values.chain(keys).collect();
    let mut reported = Vec::new();
    for (spec, (sent, document)) in specs.iter().zip(read_with_both(&specs)) {
        match document.ambiguities().first().map(|ambiguity| &ambiguity.cause) {
            None => assert_eq!(document.value["spec"], sent, "{spec}"),
            Some(Cause::Value { sent: claimed, .. }) => {
                assert!(
                    claimed == &sent["a"] || claimed.is_f64() && claimed.as_f64() == sent["a"].as_f64(),
                    "{spec}: {sent}"
                );
                reported.push(spec.as_str());
            }
            Some(Cause::TooManyDigits(_)) => {
                assert!(sent["a"].is_number() && !sent["a"].is_i64(), "{spec}: {sent}");
                reported.push(spec.as_str());
            }
            Some(_) => {
                assert_ne!(document.value["spec"], sent, "{spec}");
                reported.push(spec.as_str());
            }
        }
    }
    for spec in ["a: 010", "a: 0899", "a: &a 010", "a: 9223372036854775808", "on: a", "y: a", "1.10: a"] {
        assert!(reported.contains(&spec), "{spec}");
    }
    for spec in ["a: 07", "a: 1.10", "a: no", "a: 500m", "a: 0x1F", "a: '010'", "a: !!str 010", "8080: a", "true: a"] {
        assert!(!reported.contains(&spec), "{spec}");
    }
}

#[test]
fn a_merge_is_reported_exactly_if_kubectl_reads_it_differently() {
    let merges = [
        "{<<: *p, a: 0}",
        "{a: 0, <<: *p}",
        "{c: 0, <<: *p}",
        "{<<: [*p, *q]}",
        "{b: 0, <<: [*p, *q]}",
        "{a: 0, <<: {a: 1}}",
        "{a: 0, <<: *r}",
        "{<<: *r, b: 0}",
        "{a: 0, '<<': *p}",
        "{c: {a: 0}, <<: *p}",
        "{<<: *p, <<: *q}",
    ];
    let specs =
        merges.map(|merge| format!("{{p: &p {{a: 1}}, q: &q {{a: 2, b: 2}}, r: &r {{<<: *q}}, merged: {merge}}}"));
    for (merge, (sent, document)) in merges.iter().zip(read_with_both(&specs)) {
        assert_eq!(document.ambiguities().is_empty(), document.value["spec"] == sent, "{merge}: {sent}");
    }
}

#[test]
fn manifests_that_people_have_reported_get_the_right_finding() {
    let folder = Folder::new();
    for (command, file, code, words) in [
        ("validate", "fleet.yaml", 0, "valid: 1 object, 0 errors, 0 warnings"),
        ("validate", "image-tag-and-digest.yaml", 0, "valid: 1 object, 0 errors"),
        (
            "render",
            "merge-after-key.yaml",
            1,
            ":24: error: CelldFleet large: spec.execution.memoryLimit: YAML readers disagree",
        ),
        ("render", "key-on.yaml", 1, "the key on, which kubectl and Helm read as true; put the key in quotes"),
        ("render", "key-on.yaml", 1, "invalid: 1 object, 2 errors"),
        ("validate", "env-leading-zero.yaml", 1, "the value 0899, which kubectl and Helm read as 899; quote it"),
        ("validate", "env-commit-hash.yaml", 1, "spec.env[0].value: YAML readers disagree on the value 12e4567"),
        ("validate", "other-kind-commit-hash.yaml", 0, "valid: 1 object, 0 errors, 0 warnings"),
        ("validate", "env-valuefrom.yaml", 1, "write secretKeyRef directly under spec.env[0], without valueFrom"),
        ("render", "nbsp-after-key.yaml", 1, ":2: error: this has a no-break space"),
        (
            "validate",
            "kustomize-tree",
            1,
            "prod | celld-operator validate -f -\ninvalid: 1 object, 1 error, 0 warnings",
        ),
        ("validate", "kustomize-tree/base", 0, "valid: 1 object, 0 errors, 0 warnings"),
        ("validate", "kustomize-tree/prod/kustomization.yaml", 0, "warning: this command does not run Kustomize"),
    ] {
        let file = repository().join("tests/fixtures/manifests").join(file);
        folder.run(&format!("{command} -f {}", file.display())).ends(code, &[words]);
    }
    let mut kustomize = Command::new(Cluster::tools_folder().unwrap().join("kubectl"));
    kustomize.arg("kustomize").arg(repository().join("tests/fixtures/manifests/kustomize-tree/prod"));
    folder.pipe("validate -f -", &output(&mut kustomize, "").unwrap()).ends(0, &["valid: 1 object, 0 errors"]);
}

#[test]
fn a_document_of_another_kind_never_fails_the_file() {
    let folder = Folder::new();
    let faults: [&[u8]; 7] =
        [b"a: .inf", b"a: 1\na: 2", b"a:\n\tb: 1", b"a: {{ .Values.a }}", b"a: !Ref [b", b"a: *unknown", b"a: caf\xe9"];
    for fault in faults {
        let other = [b"apiVersion: v1\nkind: ConfigMap\n", fault, b"\n"].concat();
        let invalid_fleet = FLEET.replace("replicas: 2", "replicas: two");
        folder.write("a.yaml", [&other, &b"---\n"[..], FLEET.as_bytes(), b"--- # more\n", &other].concat());
        folder.run("validate -f a.yaml").ends(0, &["valid: 1 object, 0 errors, 0 warnings"]);
        folder.write("a.yaml", [&other, &b"---\n"[..], invalid_fleet.as_bytes()].concat());
        let line = other.split(|byte| *byte == b'\n').count() + 8;
        folder.run("validate -f a.yaml").ends(1, &[&format!("a.yaml:{line}: error")]);
    }
    let ours = fleet("fleets", "shop", json!({}));
    let list = format!("kind: List\nitems:\n- {{kind: ConfigMap, data: {{on: .inf, b: 12e4567}}}}\n- {ours}");
    folder.pipe("validate -f -", &list).ends(0, &["valid: 1 object, 0 errors, 0 warnings"]);
    let namespace =
        format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: a, labels: {{a: true}}}}\n---\n{FLEET}");
    folder.pipe("validate -f -", &namespace).ends(0, &["warning: metadata.labels"]);

    for kind in ["Namespace", "AllowList"] {
        folder.pipe("validate -f -", &format!("kind: {kind}\na: 1\na: 2\n---\n{FLEET}")).ends(0, &["valid: 1 object"]);
    }
    let block = format!("{FLEET}  podAnnotations:\n    note: |+\n      abc\n---\nkind: Secret\ndata: {{}}\n");
    folder.pipe("render -f - -o json", &block).ends(0, &[r#""note": "abc\n""#]);

    // A fleet that lacks its separator, or takes a value from another kind, is still checked.
    folder.pipe("validate -f -", &format!("apiVersion: v1\nkind: Secret\n{FLEET}")).ends(1, &["duplicate"]);
    let aliased = ours.to_string().replace("\"celld\"", "*account");
    let list =
        format!("kind: List\nitems:\n- {{kind: ServiceAccount, metadata: {{name: &account 0899}}}}\n- {aliased}");
    let report = folder.pipe("validate -f - -o json", &list).ends(1, &[]).json();
    let findings = items(&report["findings"]).iter().map(|finding| json!([finding["key"], finding["field"]]));
    assert_eq!(findings.collect::<Value>(), json!([["celld.file.ambiguous", "spec.serviceAccountName"]]));
}

#[test]
fn a_no_break_space_is_named_wherever_it_changes_the_meaning() {
    let folder = Folder::new();
    for (from, to, line) in [
        ("  replicas: 2", "\u{a0}\u{a0}replicas: 2", 8),
        ("serviceAccountName: celld", "serviceAccountName: celld\u{a0}", 10),
        ("profile: Bucket", "profile:\u{a0}Bucket", 7),
        ("azCount: 2", "azCount:\u{a0}2", 16),
    ] {
        folder
            .pipe("validate -f -", &FLEET.replace(from, to))
            .ends(1, &["no-break space", &format!("<stdin>:{line}: ")]);
    }
    let prose = format!("{FLEET}  podAnnotations:\n    note: 10\u{a0}GB # à\u{a0}:\u{a0}voir\n");
    folder.pipe("validate -f -", &prose).ends(0, &[]);
}

#[test]
fn a_new_configuration_and_a_file_of_cases_are_held_to_the_same_rule() {
    let folder = Folder::new();
    let config = "plugins:\n  a:\n    builtin: placement\n    settings: {labels: {on: call}}\n";
    let file = folder.write("config.yaml", config);
    folder.pipe("validate -f - --config config.yaml", FLEET).ends(2, &["config.yaml:4", "put the key in quotes"]);
    // A configuration that is in force keeps its meaning, and can be edited elsewhere.
    let text = celld_catalog::config::ConfigText::read(&file).unwrap();
    let in_force = text.parse_in_force().unwrap();
    assert_eq!(in_force.plugins["a"].settings, Some(json!({"labels": {"on": "call"}})));
    assert!(text.parse_as_successor_of(&in_force).is_ok());

    folder.write("cases.yaml", "role: capacity\nplugin: {builtin: capacity, settings: {n: 1, from: 0700}}\ncases: []");
    folder.run("plugin test cases.yaml").ends(2, &["cases.yaml:2", "the value 0700"]);
}
