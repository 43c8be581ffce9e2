//! Runs the release scripts against a real registry, and uses what they publish.

use std::{env::consts::ARCH, fs, path::Path, process::Command};

use celld_testbed::{Access, Cluster, Registry, chart, installed, output, repository};
use serde_json::{Value, json};

use crate::{
    fleet::Fleet,
    support::{Folder, PROGRAM, assert_has, fleet, items, text, yaml},
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Returns the header of a program for the other processor. It stands in for a cross-build, which takes many minutes.
fn foreign_program() -> Vec<u8> {
    let machine = if ARCH == "x86_64" { 183 } else { 62 };
    let mut header = [&b"\x7fELF\x02\x01\x01"[..], &[0; 9], &[2, 0, machine, 0, 1]].concat();
    header.resize(64, 0);
    header
}

/// Fills `dist` as `make dist` does for each processor, from this build.
fn make_dist(folder: &Folder) {
    let native = folder.write("native/celld-operator", "");
    output(Command::new("strip").arg(PROGRAM).arg("-o").arg(&native), "").unwrap();
    for program in [folder.write("foreign/celld-operator", foreign_program()), native] {
        let mut script = Command::new(repository().join("scripts/dist"));
        // A debug build is large, and gzip would take several seconds at its usual level.
        script.env("GZIP", "--fast");
        output(script.arg("all").arg(program).arg(folder.path().join("dist")), "").unwrap();
    }
}

#[test]
fn a_release_is_pushed_signed_and_usable() {
    let (folder, registry) = (Folder::new(), Registry::start(Access::Password).unwrap());
    make_dist(&folder);
    let dist = folder.path().join("dist");
    let public_key = registry.public_key("release").unwrap();
    let run = |program: &Path, line: &str| {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(std::env::vars().filter(|(name, _)| ["PATH", "CELLD_CLUSTER_TOOLS"].contains(&name.as_str())));
        command
            .env("HOME", folder.path())
            .env("DOCKER_CONFIG", registry.folder())
            .env("SSL_CERT_FILE", registry.ca_file());
        command
            .env("COSIGN_PRIVATE_KEY", fs::read_to_string(registry.folder().join("release.key"))?)
            .env("COSIGN_PASSWORD", "");
        output(command.current_dir(&dist).args(line.split(' ')), "")
    };
    let publish = |tag: &str| {
        run(&repository().join("scripts/publish"), &format!("{tag} {}/Team/celld-operator .", registry.host))
    };
    assert_has(&publish("v99.0.0").unwrap_err().to_string(), &["name the tag of its version"]);
    publish(&format!("v{VERSION}")).unwrap();
    let image = format!("{}/team/celld-operator", registry.host);

    let index = yaml(&registry.oras(&["manifest", "fetch", &format!("{image}:{VERSION}")]).unwrap());
    assert_eq!(items(&index["manifests"]).len(), 2);
    for platform in ["amd64", "arm64"] {
        let fetch =
            ["manifest", "fetch-config", &format!("--platform=linux/{platform}"), &format!("{image}:{VERSION}")];
        assert_eq!(yaml(&registry.oras(&fetch).unwrap())["architecture"], platform);
    }

    let digests = fs::read_to_string(dist.join("digests.txt")).unwrap();
    let references: Vec<_> = digests.lines().collect();
    assert_eq!(references.len(), 12, "{digests}");
    let cosign = installed("oci/bin/cosign").unwrap();
    let root =
        folder.write("root.json", r#"{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#);
    let trust = format!("--key=cosign.pub --insecure-ignore-tlog --trusted-root={}", root.display());
    run(&cosign, &format!("verify {trust} {}", references.join(" "))).unwrap();
    run(&cosign, &format!("verify-blob {trust} --bundle=SHA256SUMS.sigstore.json SHA256SUMS")).unwrap();
    let checked = run(Path::new("sha256sum"), "--check SHA256SUMS").unwrap();
    assert_eq!(checked.lines().count(), fs::read_dir(&dist).unwrap().count() - 2, "{checked}");

    let helm = Cluster::tools_folder().unwrap().join("helm");
    let manifests =
        run(&helm, &format!("template celld oci://{image}/charts/celld-operator --version={VERSION}")).unwrap();
    assert_has(&manifests, &[&format!("image: \"{image}:{VERSION}\"")]);

    run(Path::new("tar"), &format!("--extract --file=celld-operator-{VERSION}-linux-{ARCH}.tar.gz --directory=.."))
        .unwrap();
    let program = folder.path().join("celld-operator");
    let rules = references.iter().find(|reference| reference.contains("/plugins/house-rules")).unwrap();
    let config = json!({
        "plugins": {"rules": {"oci": rules, "settings": {"requiredLabels": ["team"]}}},
        "bindings": [{"validation": ["rules"]}],
        "signatures": {"publicKeys": [public_key]},
    });
    folder.write("config.yaml", config.to_string());
    folder.write("fleet.yaml", fleet("fleets", "shop", json!({})).to_string());
    let refusal = run(&program, "validate -f ../fleet.yaml --config ../config.yaml").unwrap_err();
    assert_has(&refusal.to_string(), &["the label team is required"]);

    check_plain_manifests(&dist, references[0]);
    let cluster = Cluster::from_pool().unwrap();
    let _operator = cluster.start_operator(&program, &["--network-policy-enforced"]).unwrap();
    Fleet::running(&cluster.fleet_namespace("fleets").unwrap(), "shop", json!({}));
}

/// Checks that the API server takes the manifests, and that they name the image by its digest.
fn check_plain_manifests(dist: &Path, image: &str) {
    let manifests = ["crds.yaml", "operator.yaml"].map(|name| fs::read_to_string(dist.join(name)).unwrap());
    let apply = ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"];
    let applied = crate::clusters::shared().kubectl(&apply, &manifests.join("---\n")).unwrap();
    assert_eq!(applied.matches("customresourcedefinition").count(), 5);
    let objects = celld_manifest::read(manifests[1].as_bytes()).unwrap();
    let deployment: &Value = &objects.iter().find(|object| object.value["kind"] == "Deployment").unwrap().value;
    assert_eq!(deployment["metadata"]["name"], chart::NAME);
    let pinned = text(&deployment["spec"]["template"]["spec"]["containers"][0]["image"]);
    assert_eq!(pinned, image.replace(&format!(":{VERSION}@"), "@"));
}
