//! Tests pulls from a real registry: layouts, routes to the registry, and signatures. `tests/e2e/failures.rs` tests the
//! registry's faults.

use celld_catalog::{Catalog, Saved, config::ConfigText};
use celld_testbed::{Access, Fault, Proxy, Registry, guests};
use serde_json::{Value, json};

use crate::support::{Folder, Run, fleet, merged};

const WASM: Option<&str> = Some("application/wasm");

/// Validates a fleet with the plugin at `reference`, which reports the finding `test.wasi` if it has run.
pub fn load(reference: &str, config: Value, variables: &[(&str, &str)]) -> Run {
    let folder = Folder::new();
    let bound = json!({"plugins": {"remote": {"oci": reference}}, "bindings": [{"validation": ["remote"]}]});
    folder.write("config.yaml", merged(bound, config).to_string());
    folder.run_with(
        variables,
        "validate -f - --config config.yaml -o json",
        &fleet("fleets", "shop", json!({})).to_string(),
    )
}

#[track_caller]
pub fn assert_loaded(run: Run) {
    run.ends(0, &["test.wasi"]);
}

pub fn plain_http(hosts: &[&str]) -> Value {
    json!({"registries": hosts.iter().map(|host| (*host, json!({"plainHttp": true}))).collect::<Value>()})
}

pub fn registry_with_plugin() -> (Registry, String) {
    let registry = Registry::start(Access::Open).unwrap();
    let reference = registry.oras_push("policies/rules", guests::WASI_USER, WASM).unwrap();
    (registry, reference)
}

#[test]
fn what_oras_pushes_loads_and_plain_http_only_where_it_is_named() {
    let (registry, reference) = registry_with_plugin();
    for media_type in [WASM, Some("application/vnd.wasm.content.layer.v1+wasm"), None] {
        assert_loaded(load(
            &registry.oras_push("a", guests::WASI_USER, media_type).unwrap(),
            plain_http(&[&registry.host]),
            &[],
        ));
    }
    let image =
        registry.oras_push("a", guests::WASI_USER, Some("application/vnd.oci.image.layer.v1.tar+gzip")).unwrap();
    load(&image, plain_http(&[&registry.host]), &[]).ends(2, &["has no WebAssembly layer"]);
    load(&reference, plain_http(&["other.example.com"]), &[]).ends(2, &["no trusted TLS connection", "plainHttp"]);
}

#[test]
fn a_redirect_is_followed_without_the_credentials() {
    let (registry, reference) = registry_with_plugin();
    let (front, storage) = (Proxy::start(&registry).unwrap(), Proxy::start(&registry).unwrap());
    front.set(Fault::Redirects(storage.host.clone()));
    let login = Folder::new();
    login.write("config.json", front.route(&registry.docker_config("secret").to_string()));
    assert_loaded(load(
        &front.route(&reference),
        plain_http(&[&front.host]),
        &[("DOCKER_CONFIG", login.path().to_str().unwrap())],
    ));
    assert!(front.requests().last().unwrap().has_credentials);
    assert_eq!(storage.requests().iter().map(|request| request.has_credentials).collect::<Vec<_>>(), [false]);
}

#[test]
fn mirrors_are_tried_in_order_and_the_registry_last() {
    let (registry, reference) = registry_with_plugin();
    let [lying, sound, origin] = [(); 3].map(|()| Proxy::start(&registry).unwrap());
    lying.set(Fault::Alters("blobs"));
    sound.set(Fault::Under("proxy/cache"));
    let mut config = plain_http(&[&lying.host, &sound.host, &origin.host]);
    config["registries"][&origin.host]["mirrors"] = json!([lying.host, format!("{}/proxy/cache", sound.host)]);
    assert_loaded(load(&origin.route(&reference), config.clone(), &[]));
    assert_eq!([&lying, &sound, &origin].map(|proxy| proxy.requests().len()), [2, 2, 0]);
    sound.set(Fault::Status(500));
    assert_loaded(load(&origin.route(&reference), config, &[]));
    assert_eq!(origin.requests().len(), 2);
}

#[test]
fn the_proxy_variables_apply() {
    let (registry, reference) = registry_with_plugin();
    let (proxy, behind) = (Proxy::start(&registry).unwrap(), Proxy::closed_address().unwrap());
    let (reference, url) = (reference.replace(&registry.host, &behind), format!("http://{}", proxy.host));
    assert_loaded(load(&reference, plain_http(&[&behind]), &[("HTTP_PROXY", &url)]));
    load(&reference, plain_http(&[&behind]), &[("HTTP_PROXY", &url), ("NO_PROXY", "127.0.0.0/8")])
        .ends(2, &["cannot be reached"]);
    assert_eq!(proxy.requests().len(), 2);
}

#[test]
fn a_layer_past_the_module_limit_is_not_fetched() {
    let (registry, reference) = registry_with_plugin();
    let proxy = Proxy::start(&registry).unwrap();
    let config = merged(plain_http(&[&proxy.host]), json!({"plugins": {"remote": {"limits": {"module": "8Ki"}}}}));
    load(&proxy.route(&reference), config, &[]).ends(2, &["module limit of 8Ki"]);
    assert!(proxy.requests().iter().all(|request| !request.path.contains("/blobs/")));
}

#[test]
fn a_saved_configuration_needs_none_of_its_key_files() {
    let (registry, folder) = (Registry::start(Access::Open).unwrap(), Folder::new());
    let key = folder.write("cosign.pub", registry.public_key("team").unwrap());
    let text = ConfigText::read(&folder.write("config.yaml", "signatures: {publicKeys: [cosign.pub]}")).unwrap();
    let mut catalog = Catalog::unavailable("");
    catalog.config = text.parse().unwrap();
    let stored = Saved::of(&text, &catalog, None).encode();
    std::fs::remove_file(key).unwrap();
    assert!(text.parse().is_err());
    assert_eq!(
        Saved::decode(&stored).unwrap().config().unwrap().signatures.unwrap().keys(),
        catalog.config.signatures.unwrap().keys()
    );
}

#[test]
fn only_a_trusted_keys_signature_of_this_very_manifest_counts() {
    let (registry, reference) = registry_with_plugin();
    let keys = json!({"signatures": {"publicKeys": [registry.public_key("retired").unwrap(), registry.public_key("team").unwrap()]}});
    let load = |reference: &str| load(reference, merged(plain_http(&[&registry.host]), keys.clone()), &[]);
    load(&reference).ends(2, &["it has no cosign signature"]);
    registry.cosign("stranger", &["sign", &reference]).unwrap();
    std::fs::write(registry.folder().join("scan.json"), "{}").unwrap();
    registry
        .cosign("team", &["attest", "--predicate=scan.json", "--type=https://example.com/scan", &reference])
        .unwrap();
    load(&reference).ends(2, &["none of its signatures is valid"]);
    registry.cosign("team", &["sign", &reference]).unwrap();
    assert_loaded(load(&reference));

    // The signatures of one manifest, filed under another.
    let other = registry.oras_push("policies/rules", &guests::variant(guests::WASI_USER, 1), WASM).unwrap();
    let tag = |reference: &str| reference.replace("@sha256:", ":sha256-");
    registry.oras(&["tag", &tag(&reference), tag(&other).rsplit(':').next().unwrap()]).unwrap();
    load(&other).ends(2, &["none of its signatures is valid"]);
}
