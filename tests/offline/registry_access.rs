//! Tests the logins, certificates, keys and lists of referrers that real registries and their users have.

use std::process::Command;

use celld_registry::{Credential, Logins, Sha256};
use celld_testbed::{Access, Fault, Proxy, Registry, guests, output};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa};
use serde_json::{Value, json};

use crate::{
    pulling::{assert_loaded, load, plain_http, registry_with_plugin},
    support::{Folder, Run, merged},
};

/// Pushes a plugin to `team/rules`, with the Docker configuration in the folder.
fn push(folder: &Folder, registry: &Registry, flags: &str) -> Run {
    folder.write("plugin.wasm", guests::WASI_USER);
    let line = format!("plugin push plugin.wasm {}/team/rules {flags}", registry.host);
    folder.run_with(&[("DOCKER_CONFIG", folder.path().to_str().unwrap())], &line, "")
}

#[test]
fn a_docker_configuration_works_both_as_a_pull_secret_and_on_the_command_line() {
    let (folder, registry) = (Folder::new(), Registry::start(Access::Password).unwrap());
    let (user, password) = ("robot$team+ci", "pa:ss");
    registry.set_login(user, password).unwrap();
    let flags = format!("--ca-file {}", registry.ca_file().display());
    let files = [
        include_str!("../fixtures/clients/docker-empty-auth.json"),
        include_str!("../fixtures/clients/docker-path-key.json"),
    ];
    for file in files.map(|file| file.replace("127.0.0.1:35072", &registry.host)) {
        let logins = Logins::from_docker_config_json(file.as_bytes()).unwrap();
        assert_eq!(
            logins.by_kubelet_rules(&registry.host, "team/rules")[0],
            Credential::Password(user.into(), password.into())
        );
        folder.write("config.json", format!("\u{feff}{file}"));
        push(&folder, &registry, &flags).ends(0, &["Pushed"]);
        let line = format!("plugin inspect {}/team/rules {flags}", registry.host);
        folder.run_with(&[("DOCKER_CONFIG", folder.path().to_str().unwrap())], &line, "").ends(0, &["Can run here"]);
    }
    folder.write("config.json", json!({"credsStore": "absent", "auths": {&registry.host: {}}}).to_string());
    push(&folder, &registry, &flags).ends(2, &["docker-credential-absent cannot be run"]);
    folder.write("config.json", "{\n\"auths\": \"a-secret\"}");
    let run = push(&folder, &registry, &flags).ends(2, &["config.json is not a valid Docker configuration, at line 2"]);
    assert!(!run.err.contains("a-secret"));
}

#[test]
fn a_push_asks_for_the_right_to_push_with_its_first_token() {
    let (folder, registry) = (Folder::new(), Registry::start(Access::Token).unwrap());
    folder.write("config.json", registry.docker_config(Registry::PASSWORD).to_string());
    push(&folder, &registry, "--plain-http").ends(0, &[]);
    let log = registry.log();
    let refused: Vec<_> = log.lines().filter(|line| line.contains("HTTP/1.1\" 401")).collect();
    assert!(matches!(refused[..], [only] if only.contains("HEAD")), "{refused:?}");
}

#[test]
fn a_self_signed_certificate_works_as_its_own_ca_while_it_is_valid_for_the_host() {
    let (folder, mut registry) = (Folder::new(), Registry::start(Access::Password).unwrap());
    folder.write("config.json", registry.docker_config(Registry::PASSWORD).to_string());
    let address = registry.host.split(':').next().unwrap().to_owned();
    let certificate = |names: &[&str], is_ca: IsCa| {
        let mut certificate =
            CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
        certificate.distinguished_name.push(DnType::CommonName, &address);
        certificate.is_ca = is_ca;
        certificate
    };
    let ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let mut expired = certificate(&[&address], ca);
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    for (certificate, code, words) in [
        (certificate(&[&address], IsCa::NoCa), 0, "Pushed"),
        (expired, 2, "its TLS certificate is not valid (invalid peer certificate: certificate expired"),
        (certificate(&["other.example.com"], ca), 2, "only valid for DnsName(\"other.example.com\")"),
        (certificate(&[], ca), 2, "a common name does not count"),
        (certificate(&[&address], ca), 0, "Pushed"),
    ] {
        registry.set_self_signed(&certificate).unwrap();
        push(&folder, &registry, &format!("--ca-file {}", registry.ca_file().display())).ends(code, &[words]);
    }
    // The same names under another key are not trusted.
    std::fs::copy(registry.ca_file(), folder.path().join("earlier.crt")).unwrap();
    registry.set_self_signed(&certificate(&[&address], ca)).unwrap();
    push(&folder, &registry, "--ca-file earlier.crt").ends(2, &["no trusted TLS connection"]);
}

#[test]
fn a_signature_is_found_on_a_later_page_among_attestations_and_under_its_tag() {
    let (registry, reference) = registry_with_plugin();
    registry.cosign("team", &["sign", &reference]).unwrap();
    let proxy = Proxy::start(&registry).unwrap();
    let config = merged(
        plain_http(&[&proxy.host]),
        json!({"signatures": {"publicKeys": [registry.public_key("team").unwrap()]}}),
    );
    let tag = reference.replace("@sha256:", ":sha256-");
    let signed: Value = serde_json::from_str(&registry.oras(&["manifest", "fetch", &tag]).unwrap()).unwrap();
    let page = |fields: Value| {
        let referrer = |index: u8| merged(json!({"digest": Sha256::of(&[index])}), fields.clone());
        json!({"manifests": (0..250).map(referrer).collect::<Value>()})
    };
    let reports = page(json!({"artifactType": "application/spdx+json"}));
    let attestations = page(json!({"annotations": {"dev.sigstore.bundle.predicateType": "https://example.com/scan"}}));

    proxy.set(Fault::ReferrerPages(vec![reports.clone(), signed, attestations]));
    assert_loaded(load(&proxy.route(&reference), config.clone(), &[]));
    assert!(proxy.requests().len() < 10);
    proxy.set(Fault::ReferrerPages(vec![reports]));
    load(&proxy.route(&reference), config.clone(), &[]).ends(2, &["it has no cosign signature"]);
    proxy.set(Fault::ReferrerPages(vec![page(json!({}))]));
    load(&proxy.route(&reference), config.clone(), &[]).ends(2, &["more signatures than are read"]);
    proxy.set(Fault::RefusesReferrers);
    assert_loaded(load(&proxy.route(&reference), config, &[]));
}

#[test]
fn each_type_of_key_verifies_a_signature_of_cosign_or_is_refused_at_load() {
    let registry = Registry::start(Access::Open).unwrap();
    let openssl = |line: &str, input: &str| output(Command::new("openssl").args(line.split(' ')), input).unwrap();
    for (index, (algorithm, is_usable)) in [
        ("EC -pkeyopt ec_paramgen_curve:P-384", true),
        ("RSA -pkeyopt rsa_keygen_bits:2048", true),
        ("EC -pkeyopt ec_paramgen_curve:P-521", false),
        ("EC -pkeyopt ec_paramgen_curve:secp256k1", false),
        ("RSA -pkeyopt rsa_keygen_bits:1024", false),
        ("ED25519", false),
        ("ED448", false),
    ]
    .into_iter()
    .enumerate()
    {
        let private_key = openssl(&format!("genpkey -algorithm {algorithm}"), "");
        let keys = json!({"signatures": {"publicKeys": [openssl("pkey -pubout", &private_key)]}});
        let config = merged(plain_http(&[&registry.host]), keys);
        let name = format!("key-{index}");
        let reference = registry.oras_push(&name, guests::WASI_USER, None).unwrap();
        if is_usable {
            registry.import_key(&name, &private_key).unwrap();
            registry.cosign(&name, &["sign", &reference]).unwrap();
            assert_loaded(load(&reference, config, &[]));
        } else {
            load(&reference, config, &[]).ends(2, &["signatures.publicKeys[0]", "no signature can be verified"]);
        }
    }
}
