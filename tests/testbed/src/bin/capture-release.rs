//! Runs a release of the operator on a local cluster, and saves the objects that it leaves for `tests/e2e/upgrade.rs`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use celld_api::API_VERSION;
use celld_testbed::{
    Api, Cluster, FLEET_NAMESPACE, Load, OPERATOR_NAMESPACE, POLICIES, STORAGE_CLASS, ZONES, chart, output, wait_for,
};
use clap::Parser;
use serde_json::{Value, json};

const FLEETS: &str = "celldfleets";
const PREVIEWS: &str = "celldpreviews";
const RESERVATIONS: &str = "celldstoragereservations";

/// Runs a release of the operator on a local cluster, and saves the objects that it leaves.
#[derive(Parser)]
struct Arguments {
    /// A checkout of the release, in which `cargo build --workspace` has been run
    checkout: PathBuf,
    /// The folder to write the capture to
    folder: PathBuf,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let checkout = arguments.checkout.canonicalize()?;
    let cluster = Cluster::start()?;
    let api = cluster.fleet_namespace(FLEET_NAMESPACE)?;
    install_chart(&cluster, &checkout)?;

    let echo = fs::read(checkout.join("tests/fixtures/wit-1.0.0/no-wasi.wasm"))?;
    let plugins = json!({
        "echo": store_plugin(&cluster, "echo", &echo)?,
        "placement": store_plugin(&cluster, "placement", &placement_component(&checkout)?)?,
    });
    cluster.configure(&first_configuration(&plugins).to_string())?;
    let program = checkout.join("target/debug/celld-operator");
    let mut operator = cluster.start_operator(&program, &["--network-policy-enforced", "--config-map", POLICIES])?;

    create_fleets(&api)?;
    create_pool_and_preview(&api)?;
    create_seeded_preview(&api)?;
    scale_out_by_policy(&cluster, &api)?;

    cluster.configure(&second_configuration(&plugins).to_string())?;
    for (name, state) in [
        ("canary-deployment", "Current"),
        ("canary-persistent", "Current"),
        ("early-ordered", "Soaking"),
        ("late-deployment", "Waiting"),
        ("late-ordered", "Waiting"),
        ("late-persistent", "Waiting"),
    ] {
        // The canaries are also Current before they begin, but the later states come only after they have finished.
        wait_for_fleet(&api, name, |status| status["rollout"]["state"] == state)?;
    }
    for fleet in api.list(FLEETS)? {
        wait_for_fleet(&api, fleet["metadata"]["name"].as_str().context("a fleet has no name")?, is_provisioned)?;
    }

    // An upgrade stops the old operator in the same way.
    operator.signal("TERM")?;
    wait_for("the operator to exit", || {
        ensure!(!operator.is_running(), "the operator is still running");
        Ok(())
    })?;
    cluster.save_capture(&arguments.folder)
}

/// Replaces this checkout's CRDs and RBAC with those of the release.
fn install_chart(cluster: &Cluster, checkout: &Path) -> Result<()> {
    let mut helm = chart::helm()?;
    helm.args(["template", chart::RELEASE]).arg(checkout.join("charts/celld-operator")).arg("--values=-");
    for template in ["crds", "rbac", "rbac-fleets"] {
        helm.arg(format!("--show-only=templates/{template}.yaml"));
    }
    let values =
        json!({"image": {"repository": "registry.example.com/celld-operator"}, "fleetNamespaces": [FLEET_NAMESPACE]});
    let manifests = output(&mut helm, &values.to_string())?;
    cluster.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", "-"], &manifests)?;
    Ok(())
}

/// Reads the example `placement` as the release has built it with its own SDK.
fn placement_component(checkout: &Path) -> Result<Vec<u8>> {
    let builds = fs::read_dir(checkout.join("target/debug/build"))?.flatten();
    let mut files = builds.map(|build| build.path().join("out/placement.wasm"));
    let mut component = fs::read(files.find(|file| file.is_file()).context("the release has not been built")?)?;

    // The messages of panics name the builder's home folder. Text of the same length keeps the component valid.
    let home = std::env::var("HOME")? + "/.cargo";
    while let Some(start) = component.windows(home.len()).position(|bytes| bytes == home.as_bytes()) {
        component[start..start + home.len()].fill(b'_');
    }
    Ok(component)
}

/// Puts a component in a ConfigMap, and returns the plugin's entry for the configuration.
fn store_plugin(cluster: &Cluster, name: &str, component: &[u8]) -> Result<Value> {
    let key = format!("{name}.wasm");
    let config_map = json!({"metadata": {"name": name}, "binaryData": {&key: BASE64_STANDARD.encode(component)}});
    cluster.api(OPERATOR_NAMESPACE).create("configmaps", &config_map)?;
    let digest = ring::digest::digest(&ring::digest::SHA256, component);
    let hex: Vec<_> = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(json!({"configMap": {"name": name, "key": key}, "digest": format!("sha256:{}", hex.concat())}))
}

/// `placement` labels the Pods. `echo` labels the objects themselves, which the operator records in `rendered-keys`.
fn first_configuration(plugins: &Value) -> Value {
    let mut plugins = plugins.clone();
    plugins["placement"]["settings"] = json!({"labels": {"policy": "first"}});
    let binding = json!({"match": {"labels": {"plugins": "custom"}}, "render": ["builtin", "placement", "echo"]});
    json!({"plugins": plugins, "bindings": [binding]})
}

/// The new label restarts the members, and the soak of the wave `early` stops the rollout halfway. The new healing
/// plugin makes the operator save the first configuration too, for the fleets that wait.
fn second_configuration(plugins: &Value) -> Value {
    let mut configuration = first_configuration(plugins);
    configuration["plugins"]["placement"]["settings"] = json!({"labels": {"policy": "second"}});
    configuration["plugins"]["careful"] = json!({"builtin": "healing", "settings": {"keepDiskAfterOwnerChange": true}});
    configuration["bindings"][0]["healing"] = "careful".into();
    configuration["rollout"] = json!({
        "maxConcurrent": 3,
        "waves": [
            {"name": "canary", "match": {"labels": {"wave": "canary"}}},
            {"name": "early", "match": {"labels": {"wave": "early"}}, "soak": "12h"},
        ],
    });
    configuration
}

fn image() -> String {
    format!("registry.example.com/celld@sha256:{}", "a".repeat(64))
}

/// Returns the manifest of a Deployment fleet with one member.
fn fleet(name: &str) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "CelldFleet",
        "metadata": {"name": name},
        "spec": {
            "profile": "Bucket",
            "replicas": 1,
            "runtimeImage": image(),
            "serviceAccountName": "celld",
            "storage": {"bucket": name, "region": "us-east-1"},
            "placement": {"zones": [ZONES[0]], "azCount": 1},
        },
    })
}

/// Creates the fleets of the rollout, each of which is named after its wave and its layout.
fn create_fleets(api: &Api) -> Result<()> {
    let names = [
        "canary-deployment",
        "canary-persistent",
        "early-ordered",
        "late-deployment",
        "late-ordered",
        "late-persistent",
    ];
    for name in names {
        let (wave, layout) = name.split_once('-').context("the name has no layout")?;
        let mut manifest = fleet(name);
        manifest["metadata"]["labels"] = json!({"plugins": "custom", "wave": wave});
        let spec = &mut manifest["spec"];
        spec["replicas"] = 2.into();
        spec["placement"] = json!({"zones": ZONES[..2], "azCount": 2});
        if layout == "ordered" {
            spec["bucketWorkload"] = "Ordered".into();
        } else if layout == "persistent" {
            spec["profile"] = "PersistentFleet".into();
            spec["storage"]["storageClassName"] = STORAGE_CLASS.into();
        }
        api.create(FLEETS, &manifest)?;
    }
    for name in names {
        wait_for_fleet(api, name, is_provisioned)?;
    }
    Ok(())
}

fn create_pool_and_preview(api: &Api) -> Result<()> {
    let policy = json!({"apiVersion": API_VERSION, "kind": "CelldPreviewPolicy", "metadata": {"name": "default"},
        "spec": {"defaultTTL": "8h", "maxTTL": "3d"}});
    api.create("celldpreviewpolicies", &policy)?;

    let source = api.get(FLEETS, "canary-deployment")?.context("the source of seeds does not exist")?;
    let source = json!({"namespace": FLEET_NAMESPACE, "name": "canary-deployment", "uid": source["metadata"]["uid"]});
    let mut pool = fleet("pool");
    pool["spec"]["previews"] = json!({
        "runtimeImage": image(),
        "serviceAccountName": "celld",
        "storage": {"bucket": "previews", "region": "us-east-1"},
        "zone": ZONES[0],
        "seeding": {"executor": "scripted", "sources": [{"name": "production", "fleetRef": source}]},
        "routing": {
            "baseDomain": "previews.example.com",
            "scheme": "http",
            "source": {"namespace": FLEET_NAMESPACE, "podLabels": {"app": "proxy"}},
            "ingress": {"className": "edge"},
        },
    });
    api.create(FLEETS, &pool)?;
    wait_for_fleet(api, "pool", is_provisioned)?;

    api.create(PREVIEWS, &preview("search"))?;
    wait_for_preview(api, "search")
}

/// The preview lives for a minute at first, so the deadline of its seed has passed whenever the capture is restored.
fn create_seeded_preview(api: &Api) -> Result<()> {
    let mut manifest = preview("seeded");
    manifest["spec"]["ttlSeconds"] = 60.into();
    manifest["spec"]["seed"] = json!({"source": "production", "objects": [{"class": "Room", "id": "lobby"}]});
    api.create(PREVIEWS, &manifest)?;
    let reservation = wait_for("the seed's reservation", || {
        let reservations = api.list(RESERVATIONS)?;
        reservations.into_iter().find(|stored| stored["spec"]["initialization"].is_object()).context("there is none")
    })?;
    api.patch(PREVIEWS, "seeded", &json!({"spec": {"ttlSeconds": 86_400}}))?;

    // The cluster has no seed executor, so this program reports the seed's progress.
    let status = format!("{}/status", reservation["metadata"]["name"].as_str().context("the reservation has no name")?);
    let running = json!({"phase": "Running", "executorID": "run-1", "targetFleetUID": reservation["spec"]["fleetUID"]});
    api.patch(RESERVATIONS, &status, &json!({"status": running}))?;
    let snapshot = json!({"class": "Room", "id": "lobby", "snapshotID": "s1", "sourceVersion": "ltx:e1:txid:7", "digest": "c".repeat(64)});
    api.patch(RESERVATIONS, &status, &json!({"status": {"phase": "Succeeded", "manifest": {"objects": [snapshot]}}}))?;
    wait_for_preview(api, "seeded")
}

fn preview(name: &str) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "CelldPreview",
        "metadata": {"name": name},
        "spec": {"fleetRef": {"name": "pool"}, "source": format!("feature/{name}")},
    })
}

fn wait_for_preview(api: &Api, name: &str) -> Result<()> {
    wait_for(&format!("the preview {name}"), || {
        let preview = api.get(PREVIEWS, name)?.context("the preview does not exist")?;
        let fleet = preview["status"]["fleetName"].as_str().with_context(|| preview.to_string())?;
        // The cluster has no ingress controller to give the route an address.
        let address = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}});
        api.patch("ingresses", &format!("{fleet}-routing/status"), &address).with_context(|| preview.to_string())?;
        ensure!(preview["status"]["phase"] == "Ready", "{preview}");
        Ok(())
    })
}

/// The policy adds one member. Its review of that addition lasts an hour, so the review is in its saved state.
fn scale_out_by_policy(cluster: &Cluster, api: &Api) -> Result<()> {
    let mut manifest = fleet("autoscaled");
    manifest["spec"]["bucketWorkload"] = "Ordered".into();
    manifest["spec"]["capacity"] = json!({
        "mode": "ScaleOut",
        "minReplicas": 1,
        "maxReplicas": 4,
        "sampleIntervalSeconds": 5,
        "minSamples": 2,
        "scaleOutStabilizationSeconds": 10,
        "scaleOutCooldownSeconds": 30,
        "redistributionObservationSeconds": 3600,
    });
    cluster.nodes.set_load(FLEET_NAMESPACE, "autoscaled-0", Load { cpu_millicores: 400, ..Load::default() });
    api.create(FLEETS, &manifest)?;
    wait_for_fleet(api, "autoscaled", |status| {
        status["readyReplicas"] == 2 && status["capacity"]["reason"] == "ObservingRedistribution"
    })?;
    // A test can then tell a new decision from the captured one.
    cluster.nodes.set_load(FLEET_NAMESPACE, "autoscaled-0", Load::default());
    wait_for_fleet(api, "autoscaled", |status| status["capacity"]["reason"] == "WithinThresholds")
}

fn is_provisioned(status: &Value) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["reason"] == "Provisioned")
        && status["readyReplicas"] == status["appliedReplicas"]
        && status["replicas"] == status["appliedReplicas"]
}

fn wait_for_fleet(api: &Api, name: &str, check: impl Fn(&Value) -> bool) -> Result<()> {
    wait_for(&format!("the fleet {name}"), || {
        let fleet = api.get(FLEETS, name)?.context("the fleet does not exist")?;
        ensure!(check(&fleet["status"]), "{}", fleet["status"]);
        Ok(())
    })
}
