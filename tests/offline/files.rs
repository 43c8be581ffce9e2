//! Tests files as people save them, and files that are past a limit.

use serde_json::json;

use crate::support::{Folder, assert_has, merged, yaml};

const CLEAN: &str = include_str!("../../examples/ordered-fleet.yaml");

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_way_of_saving_a_fleet_renders_the_same_objects() {
    let fleet = yaml(CLEAN);
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}, "anything": [1]});
    let exported = merged(fleet.clone(), yaml(
        "{metadata: {creationTimestamp: '2026-01-01T00:00:00Z', generation: 4, resourceVersion: '9', finalizers: [celld.eric.dev/lifecycle-protection],
          managedFields: [{manager: kubectl, fieldsV1: {'f:spec': {}}}], annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}},
          status: {replicas: 3, fieldOfANewerRelease: true}}",
    ));
    let anchors = CLEAN
        .replace("    egress:\n      namespace: observability", "    egress: &base\n      namespace: observability")
        .replace(
            "      egress:\n        namespace: streams",
            "      egress:\n        <<: *base\n        namespace: streams",
        )
        .replace("replicas: 3", "replicas: &three 3")
        .replace("azCount: 3", "azCount: *three");
    let variants: Vec<(&str, Vec<u8>)> = vec![
        ("a byte order mark", format!("\u{feff}{CLEAN}").into()),
        ("CRLF", CLEAN.replace('\n', "\r\n").into()),
        ("UTF-16LE", utf16(&format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")), u16::to_le_bytes)),
        ("UTF-16BE with no mark", utf16(CLEAN, u16::to_be_bytes)),
        ("a Latin-1 comment", [b"# caf\xe9\n", CLEAN.as_bytes()].concat()),
        ("empty documents", format!("---\n# nothing\n---\n\n---\n{CLEAN}...\n---\n").into()),
        ("joined files with marks", format!("{other}\n\u{feff}---\n{CLEAN}").into()),
        ("anchors and a merge key", anchors.into()),
        ("empty fields", format!("{CLEAN}  capacity:\n  mesh: ~\n  maintenance: {{paused: no}}\n").into()),
        ("JSON indented with tabs", format!("{fleet:#}").replace("  ", "\t").into()),
        ("a stream of JSON", format!("{other:#}\n{fleet:#}\n{other}{other}").into()),
        ("a List", json!({"apiVersion": "v1", "kind": "List", "items": [other, fleet]}).to_string().into()),
        (
            "kubectl get -o yaml",
            serde_saphyr::to_string(&json!({"apiVersion": "v1", "kind": "List", "items": [exported]})).unwrap().into(),
        ),
    ];
    let folder = Folder::new();
    let clean = folder.pipe("render -f -", CLEAN);
    assert_has(&clean.out, &["kind: StatefulSet"]);
    for (name, bytes) in variants {
        folder.write("fleet.yaml", bytes);
        let run = folder.run("render -f fleet.yaml");
        assert_eq!((run.code, run.err.as_str(), &run.out), (0, "", &clean.out), "{name}");
    }
}

#[test]
fn lines_are_right_in_any_encoding_and_inside_a_list() {
    let folder = Folder::new();
    let faulty = CLEAN.replace("replicas: 3", "replicas: three");
    folder.write("a.yaml", utf16(&format!("\u{feff}{}", faulty.replace('\n', "\r\n")), u16::to_le_bytes));
    folder.write(
        "b.yaml",
        format!("kind: List\nitems:\n-\n  {}", faulty.replace('\n', "\n  ").replace("ledger", "other")),
    );
    assert_has(
        &folder.run("validate -f a.yaml -f b.yaml").out,
        &["a.yaml:10: error", "b.yaml:13: error", "expected a whole number"],
    );
}

#[test]
fn a_folder_is_searched_for_manifests_and_each_file_counts_once() {
    let folder = Folder::new();
    folder.write("all/one.YML", CLEAN);
    folder.write("all/deeper/two.json", yaml(&CLEAN.replace("ledger", "other")).to_string());
    folder.write("all/notes.txt", "{{{");
    folder.write("all/.git/three.yaml", "{{{");
    assert_eq!(folder.run("validate -f all -f all/one.YML").out, "valid: 2 objects, 0 errors, 0 warnings\n");
}

#[test]
fn common_mistakes_are_named_with_their_remedy() {
    let slips = [
        ("replicas: 3", "replica: 3", "spec.replica: unknown field; did you mean replicas?"),
        ("serviceAccountName", "service_account_name", "did you mean serviceAccountName?"),
        ("    azCount: 3", "  azCount: 3", "spec.azCount: unknown field; move it under spec.placement"),
        ("profile: Bucket", "profile: bucket", "did you mean Bucket?"),
        ("cpuRequest: 500m", "cpuRequest: 2", "expected text, found 2; put the value in quotes"),
        ("value: info", "value: on", "expected text, found true; put the value in quotes"),
        ("celld@sha256", "celld:sha256", "registry/repository:tag@sha256:"),
        ("kind: CelldFleet", "kind: CellDFleet", "did you mean CelldFleet?"),
        ("/v1alpha1", "/v1", "use celld.eric.dev/v1alpha1"),
        ("  namespace: fleets", "  namspace: fleets", "did you mean namespace?"),
        ("  namespace: fleets", "  labels: {a b: c}", "metadata.labels[a b]: \"a b\" has the wrong form"),
        ("  replicas: 3", "  replicas: 3\n  replicas: 4", "<stdin>:11: error: duplicate"),
        ("  replicas: 3", "\treplicas: 3", "indent with spaces"),
    ];
    for (from, to, expected) in slips {
        let run = Folder::new().pipe("validate -f -", &CLEAN.replace(from, to));
        assert_eq!(run.code, 1, "{to}: {run:?}");
        assert_has(&run.out, &[expected]);
    }
}

#[test]
fn a_key_cannot_send_escape_codes_to_the_terminal() {
    let run = Folder::new().pipe("validate -f -", &format!("{CLEAN}  \"\\e[2J\\nvalid\": 1\n"));
    assert!(run.code == 1 && !run.out.contains('\x1b') && run.out.lines().count() == 2, "{run:?}");
}

#[test]
fn input_past_a_limit_is_refused_against_that_limit() {
    let bomb = (1..12).fold("a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "))
    });
    let folder = Folder::new();
    for (content, limit) in [
        ("#".repeat(17 << 20), "limit of 16 MiB"),
        ("[".repeat(1 << 20), "limit of 64 levels"),
        ("{\"a\":".repeat(100_000), "limit of 64 levels"),
        ("- ".repeat(100_000), "limit of 64 levels"),
        (bomb, "aliases expand past the limit"),
    ] {
        folder.write("big.yaml", content);
        let run = folder.run("validate -f big.yaml");
        assert_eq!(run.code, 2, "{limit}: {run:?}");
        assert_has(&run.err, &["big.yaml", limit]);
    }
    assert_has(&folder.run("validate -f /dev/zero").err, &["limit of 16 MiB"]);
}

#[test]
fn what_cannot_be_read_exits_with_two() {
    let folder = Folder::new();
    for (line, cause) in [
        ("-f absent.yaml", "absent.yaml"),
        ("-f .", "holds no .yaml"),
        ("-f - --old -", "named twice"),
        ("", "--filename"),
    ] {
        let run = folder.run(&format!("validate {line}"));
        assert_eq!(run.code, 2, "{line}");
        assert_has(&run.err, &[cause]);
    }
}

#[test]
fn input_with_no_fleet_says_so() {
    let run = Folder::new().pipe("validate -f -", "kind: ConfigMap\n");
    assert_eq!((run.code, run.out.as_str()), (0, "nothing to check: the input has no CelldFleet\n"));
}
