//! Tests `plugin inspect`, `push` and `configmap`, with a real registry.

use std::{fs, os::unix::fs::PermissionsExt};

use base64::{Engine, prelude::BASE64_STANDARD};
use celld_catalog::{ComponentDigest, source};
use celld_sandbox::Bytes;
use celld_testbed::{Access, Registry, guests};
use serde_json::{Value, json};

use crate::support::{Folder, fleet, items, text, yaml};

fn with_plugin() -> Folder {
    let folder = Folder::new();
    folder.write("plugin.wasm", guests::WASI_USER);
    folder
}

/// Returns a plugin with this many bytes of padding that do not compress.
fn padded(size: u32) -> Vec<u8> {
    let noise = (0..size).scan(1_u64, |seed, _| {
        *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        Some(seed.to_be_bytes()[0])
    });
    let length = [0, 7, 14, 21]
        .map(|shift| u8::try_from((size + 1) >> shift & 0x7f).unwrap() | if shift < 21 { 0x80 } else { 0 });
    [guests::WASI_USER, &[0], &length, &[0], &noise.collect::<Vec<_>>()].concat()
}

#[test]
fn inspect_tells_what_a_component_is_and_how_to_rebuild_one_that_cannot_run() {
    let folder = with_plugin();
    let report = folder.run("plugin inspect plugin.wasm -o json").ends(0, &[]).json();
    assert_eq!(
        json!([report["roles"], report["witVersion"], report["componentDigest"], report["size"], report["runnable"]]),
        json!([["validation"], "1.0.0", ComponentDigest::of(guests::WASI_USER), guests::WASI_USER.len(), true])
    );
    assert!(items(&report["imports"]).iter().any(|name| text(name).starts_with("wasi:random/random@")));

    let exporting = |name: &str| format!("(component (instance $i) (export \"{name}\" (instance $i)))");
    for (source, remedy) in [
        ("(module)".to_owned(), "build it with `cargo component build --release`"),
        (exporting("wasi:cli/run@0.2.3"), "(it exports wasi:cli/run@0.2.3); start from `celld-operator plugin new`"),
        (exporting("celld:policy/capacity@1.1.0"), "upgrade the operator, or run its `celld-operator plugin refresh`"),
        (exporting("celld:policy/capacity@2.0.0"), "built against celld:policy@2.0.0"),
    ] {
        folder.write("other.wasm", wat::parse_str(source).unwrap());
        folder.run("plugin inspect other.wasm").ends(1, &["Can run here      no: ", remedy]);
        folder.run("plugin configmap other.wasm --name a").ends(2, &[remedy]);
    }
    folder.write("config.yaml", "plugins: {small: {file: plugin.wasm, limits: {module: 1Ki}}}");
    folder.run("plugin inspect plugin.wasm --config config.yaml --as small").ends(1, &["module limit of 1Ki"]);
    folder.run("plugin inspect my.folder/absent.wasm").ends(2, &["cannot read my.folder/absent.wasm"]);
}

#[test]
fn inspect_warns_of_a_component_that_traps_at_its_start() {
    let folder = Folder::new();
    folder.write("wrapper.wasm", guests::WRAPPER);
    assert!(!folder.run("plugin inspect wrapper.wasm").ends(0, &[]).out.contains("Warning"));
    folder.write("trap.wasm", wat::parse_str(include_str!("trap.wat")).unwrap());
    folder.run("plugin inspect trap.wasm").ends(0, &["traps when it starts with empty settings"]);
}

#[test]
fn inspect_prints_limits_under_which_a_large_component_runs() {
    let folder = Folder::new();
    // A custom section named `v` of 2^23 bytes takes the component past the default of 8Mi.
    folder.write(
        "large.wasm",
        [guests::WASI_USER, &[0, 0x80, 0x80, 0x80, 0x04, 1, b'v'], &vec![0; (1 << 23) - 2]].concat(),
    );
    let printed = folder.run("plugin inspect large.wasm").ends(1, &["raise limits.module", "module: 9Mi"]).out;
    assert!(!printed.contains("release"), "{printed}");
    let (_, pasted) = printed.split_once("\n\n").unwrap();
    folder.write("config.yaml", pasted.replace("  NAME:\n", "  large:\n    file: large.wasm\n"));
    folder.run("plugin inspect large.wasm --config config.yaml --as large").ends(0, &["Can run here      yes"]);
    assert_eq!(folder.run("plugin inspect large.wasm -o json").json()["needs"]["limits"]["module"], "9Mi");
}

#[test]
fn a_push_gives_the_cncf_layout_one_digest_and_a_configuration_that_loads() {
    let (folder, registry) = (with_plugin(), Registry::start(Access::Password).unwrap());
    let login = [("DOCKER_CONFIG", registry.folder().to_str().unwrap())];
    let place = |name: &str| format!("{}/policies/{name} --ca-file {}", registry.host, registry.ca_file().display());
    let push = |name: &str| {
        folder.run_with(&login, &format!("plugin push plugin.wasm {} -o json", place(name)), "").ends(0, &[]).json()
    };
    let (first, second) = (push("rules:v1"), push("other:v2"));
    assert_eq!(first["manifestDigest"], second["manifestDigest"]);

    let manifest: Value =
        serde_json::from_str(&registry.oras(&["manifest", "fetch", text(&first["reference"])]).unwrap()).unwrap();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(
        manifest["layers"],
        json!([{"mediaType": "application/wasm", "digest": first["componentDigest"], "size": first["size"]}])
    );
    let by_tag =
        folder.run_with(&login, &format!("plugin inspect {} -o json", place("rules:v1")), "").ends(0, &[]).json();
    assert_eq!(
        [&by_tag["manifestDigest"], &by_tag["componentDigest"]],
        [&first["manifestDigest"], &first["componentDigest"]]
    );

    folder
        .write("config.yaml", folder.run_with(&login, &format!("plugin push plugin.wasm {}", place("rules")), "").out);
    let mut labelled = fleet("fleets", "shop", json!({}));
    labelled["metadata"]["labels"] = json!({"policy": "rules"});
    folder
        .run_with(&login, "validate -f - --config config.yaml -o json", &labelled.to_string())
        .ends(0, &["test.wasi"]);

    folder.run(&format!("plugin push plugin.wasm {}", place("rules"))).ends(2, &["`docker login`"]);
    folder.run_with(&login, &format!("plugin push plugin.wasm {}/rules", registry.host), "").ends(2, &["--ca-file"]);
    folder.run(&format!("plugin push plugin.wasm {}", text(&first["reference"]))).ends(2, &["name a tag in its place"]);
}

#[test]
fn a_credential_helper_gives_a_password_or_a_refresh_token_for_a_bearer_token() {
    let (folder, registry) = (with_plugin(), Registry::start(Access::Token).unwrap());
    folder.write("config.json", json!({"credHelpers": {&registry.host: "test"}}).to_string());
    let home = folder.path().to_str().unwrap();
    let push = |name: &str, user: &str, secret: &str| {
        let answer = json!({"Username": user, "Secret": secret});
        let helper = folder.write("docker-credential-test", format!("#!/bin/sh\nread -r _\necho '{answer}'\n"));
        fs::set_permissions(helper, fs::Permissions::from_mode(0o755)).unwrap();
        let line = format!("plugin push plugin.wasm {}/{name} --plain-http", registry.host);
        folder.run_with(&[("DOCKER_CONFIG", home), ("PATH", home)], &line, "")
    };
    push("private/a", Registry::USER, "wrong").ends(2, &["refused the credentials"]);
    push("private/a", Registry::USER, Registry::PASSWORD).ends(0, &["plainHttp: true"]);
    push("public/a", "<token>", Registry::PASSWORD).ends(0, &[]);
    let inspect = |name: &str| folder.run(&format!("plugin inspect {}/{name} --plain-http", registry.host));
    inspect("public/a").ends(0, &[]);
    inspect("private/a").ends(2, &["it asks for credentials"]);
}

#[test]
fn a_config_map_holds_the_gzip_and_its_limits_are_explained() {
    let folder = with_plugin();
    let run = folder.run("plugin configmap plugin.wasm --name rules-v1").ends(0, &[]);
    let packed = BASE64_STANDARD.decode(text(&yaml(&run.out)["binaryData"]["plugin.wasm.gz"])).unwrap();
    assert!(
        packed.len() < guests::WASI_USER.len() / 2
            && source::unpack(packed, Bytes::mib(1)).unwrap() == guests::WASI_USER
    );
    let source = json!({"configMap": {"name": "rules-v1", "key": "plugin.wasm.gz"}, "digest": ComponentDigest::of(guests::WASI_USER)});
    assert_eq!(yaml(&run.err)["plugins"], json!({"plugin": source}));
    assert!(!run.err.contains("--server-side"));

    folder.write("large.wasm", padded(200 << 10));
    folder.run("plugin configmap large.wasm --name a").ends(0, &["kubectl apply --server-side"]);
    folder.write("huge.wasm", padded(1 << 20));
    assert_eq!(
        folder.run("plugin configmap huge.wasm --name a").ends(2, &["a ConfigMap holds 1024 KiB", "plugin push"]).out,
        ""
    );
}
