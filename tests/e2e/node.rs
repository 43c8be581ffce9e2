//! Tests the packaged chart and the real image, on a real kubelet. `make test-node` runs this.

use std::{
    env, fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use celld_testbed::{Cluster, NodeKind, OPERATOR_NAMESPACE, S3Server, ZONES, chart, guests, output, repository};
use serde_json::{Value, json};

use crate::{
    capacity,
    clusters::eventually,
    deploy::Developer,
    fleet::{FLEETS, Fleet, condition},
    installation::wait_for_plugin,
    routing::{route_is, routed},
    startup::http_get,
    support::{self, Folder, PROGRAM, assert_has, manual, merged, text},
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

struct Setup {
    cluster: Cluster,
    dist: Folder,
    image: String,
}

impl Setup {
    /// Starts an empty cluster whose node has the images. The programs are this build's, less their symbols. Everything
    /// else is as `make dist` does it.
    fn with_empty_cluster(kind: NodeKind) -> Self {
        let (dist, debug) = (Folder::new(), Path::new(PROGRAM));
        let [operator, stand_in] = ["celld-operator", "celld-stand-in"].map(|name| {
            let stripped = dist.path().join(name);
            output(Command::new("strip").arg(debug.with_file_name(name)).arg("-o").arg(&stripped), "").unwrap();
            stripped
        });
        output(Command::new(repository().join("scripts/dist")).arg("all").arg(operator).arg(dist.path()), "").unwrap();
        output(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(dist.path()), "").unwrap();
        let cluster = Cluster::start_with_real_node(&stand_in, kind).unwrap();
        Cluster::load_image(
            &dist.path().join(format!("celld-operator-{VERSION}-linux-{}.oci.tar", std::env::consts::ARCH)),
        )
        .unwrap();
        let image = cluster.load_program(&stand_in, "localhost/celld:1", None).unwrap();
        Self { cluster, dist, image }
    }

    /// Starts a cluster that also has the namespaces and the members' ServiceAccount.
    fn new(kind: NodeKind) -> Self {
        let setup = Self::with_empty_cluster(kind);
        let cluster = &setup.cluster;
        for name in [OPERATOR_NAMESPACE, "fleets"] {
            let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
            cluster.api(name).create("namespaces", &json!({"metadata": {"name": name, "labels": labels}})).unwrap();
        }
        cluster.api("fleets").create("serviceaccounts", &json!({"metadata": {"name": "celld"}})).unwrap();
        setup
    }

    fn helm(&self, line: &str, policies: Value) -> String {
        let values = json!({"image": {"repository": "localhost/celld-operator"}, "networkPolicyEnforced": true, "fleetNamespaces": ["fleets"], "policies": policies,
"router": {"enabled": true, "replicaCount": 1, "sourceNamespaces": ["default"]}});
        let line =
            line.replace("CHART", &format!("{}/celld-operator-{VERSION}.tgz --values=-", self.dist.path().display()));
        let mut helm = chart::helm().unwrap();
        helm.env("KUBECONFIG", self.cluster.kubeconfig()).env("HOME", self.dist.path()).args(line.split(' '));
        output(&mut helm, &values.to_string()).with_context(|| self.describe()).unwrap()
    }

    fn describe(&self) -> String {
        let lines =
            ["get pods -A", "get events -A", "logs -n celld-system -l app.kubernetes.io/name=celld-operator --tail=30"];
        lines
            .map(|line| {
                self.cluster.kubectl(&line.split(' ').collect::<Vec<_>>(), "").unwrap_or_else(|error| error.to_string())
            })
            .concat()
    }

    /// Returns the operator's containers, by their Pod's UID.
    fn replicas(&self) -> Vec<(Value, Value)> {
        let pods = self.cluster.api(OPERATOR_NAMESPACE).list("pods").unwrap();
        pods.iter()
            .map(|pod| (pod["metadata"]["uid"].clone(), pod["status"]["containerStatuses"][0]["containerID"].clone()))
            .collect()
    }

    /// Waits until a killed replica is available again. `helm upgrade --wait` can fail at once if a replica becomes
    /// unavailable just as the upgrade starts.
    fn wait_for_restarted_replica(&self) {
        let api = self.cluster.api(OPERATOR_NAMESPACE);
        eventually("the killed replica to return", || {
            let has_returned = |pod: &Value| {
                let container = &pod["status"]["containerStatuses"][0];
                container["restartCount"].as_u64() > Some(0) && container["ready"] == true
            };
            ensure!(api.list("pods")?.iter().any(has_returned));
            ensure!(api.list("deployments")?[0]["status"]["availableReplicas"] == 2);
            Ok(())
        });
    }

    fn leader(&self) -> String {
        text(&self.cluster.api(OPERATOR_NAMESPACE).get("leases", "celld-operator.celld.eric.dev").unwrap().unwrap()["spec"]["holderIdentity"]).to_owned()
    }

    fn ca_bundle(&self) -> Value {
        self.cluster.api(OPERATOR_NAMESPACE).list("validatingwebhookconfigurations").unwrap()[0]["webhooks"][0]["clientConfig"]["caBundle"].clone()
    }
}

#[test]
fn the_chart_installs_upgrades_fails_over_rolls_back_and_uninstalls() {
    let setup = Setup::new(NodeKind::ZonedIpv4);
    let (api, home) = (setup.cluster.api("fleets"), setup.cluster.api(OPERATOR_NAMESPACE));
    assert_has(&setup.helm("install celld CHART --wait --timeout=3m", json!({})), &["celld-operator status -A"]);
    let small = json!({"runtimeImage": setup.image, "replicas": 1, "storage": {"sizeGiB": 1}, "placement": {"zones": [ZONES[0]], "azCount": 1, "mode": "Relaxed"},
        "execution": {"cpuRequest": "10m", "memoryRequest": "16Mi"}, "capacity": {"minReplicas": 1}});
    let manifest = support::fleet("fleets", "shop", merged(capacity::policy("ScaleOut"), small));
    eventually("the webhook to refuse through its Service", || {
        let refusal = api
            .create(FLEETS, &merged(manifest.clone(), json!({"spec": {"execution": {"memoryRequest": "2Gi"}}})))
            .unwrap_err()
            .to_string();
        ensure!(refusal.contains("above the default limit"), "{refusal}");
        Ok(())
    });
    let fleet = Fleet::from_manifest(&api, &manifest);
    fleet.settled();
    fleet.status_where("a read of /state", |status| condition(status, "ApplicationConverged")["status"] == "True");
    let report = setup.dist.run(&format!(
        "report shop -n fleets --output-dir report --kubeconfig {}",
        setup.cluster.kubeconfig().display()
    ));
    assert_eq!(report.ends(0, &["Wrote 9 files"]).err, "");
    assert_has(&fs::read_to_string(setup.dist.path().join("report/peer-endpoints.yaml")).unwrap(), &["10.244.0."]);

    a_request_passes_through_traefik(&setup.cluster, &fleet);
    let router = api.get("services", "celld-router").unwrap().unwrap();
    assert_has(
        &http_get(&format!("{}:8080", text(&router["spec"]["clusterIP"])), "/"),
        &["404", "x-celld-upstream: router"],
    );

    let component =
        json!({"metadata": {"name": "sizer"}, "binaryData": {"plugin": BASE64_STANDARD.encode(guests::CONFIGURABLE)}});
    home.create("configmaps", &component).unwrap();
    let sizer = |target: u32| {
        let plugin = json!({"configMap": {"name": "sizer", "key": "plugin"}, "digest": celld_catalog::ComponentDigest::of(guests::CONFIGURABLE), "settings": {"target": target}});
        json!({"plugins": {"sizer": plugin}, "bindings": [{"capacity": "sizer"}]})
    };
    let (replicas, ca_bundle) = (setup.replicas(), setup.ca_bundle());
    setup.helm("upgrade celld CHART --wait", sizer(2));
    wait_for_plugin(&fleet, "sizer", guests::CONFIGURABLE);
    let status = fleet.has_members(2);
    assert_eq!((replicas.len(), setup.replicas(), setup.ca_bundle()), (2, replicas.clone(), ca_bundle));

    // A frozen container neither releases its Lease nor comes back, as when its node is lost.
    let leader = setup.leader();
    let (_, container) = replicas.iter().find(|(uid, _)| leader.ends_with(text(uid))).unwrap();
    let container = text(container).trim_start_matches("containerd://");
    Cluster::ctr(&["tasks", "kill", "--signal=SIGSTOP", container]).unwrap();
    let start = Instant::now();
    fleet.edit(json!({"maintenance": {"allowCoordinatedDowntime": true}}));
    fleet.status_where("the new leader's status", |_| true);
    println!("the standby took over in {:.1?}", start.elapsed());
    assert!(start.elapsed() < Duration::from_secs(20) && setup.leader() != leader);
    Cluster::ctr(&["tasks", "kill", "--signal=SIGKILL", container]).unwrap();
    setup.wait_for_restarted_replica();

    let saved = || {
        api.get("celldstoragereservations", text(&status["reservation"])).unwrap().unwrap()["metadata"]["annotations"]
            .clone()
    };
    let before = saved();
    assert_has(&before.to_string(), &["sizer", "test/1"]);
    setup.helm("upgrade celld CHART --wait", sizer(1));
    fleet.status_where("the new settings", |status| status["capacity"]["desiredReplicas"] == 1);
    setup.helm("rollback celld 2 --wait", Value::Null);
    fleet.status_where("the old settings", |status| status["capacity"]["desiredReplicas"] == 2);
    assert_eq!(saved(), before);

    let members = fleet.uids("pods");
    setup.helm("uninstall celld --wait", Value::Null);
    eventually("the operator to go", || {
        ensure!(setup.replicas().is_empty());
        Ok(())
    });
    assert!(home.get("configmaps", celld_catalog::Saved::CONFIG_MAP).unwrap().is_some());
    assert_has(
        &http_get(&format!("{}:8080", text(&fleet.child("services")["spec"]["clusterIP"])), "/"),
        &["200 OK", "shop-"],
    );
    assert_eq!((fleet.uids("pods"), &fleet.get()["metadata"]["uid"]), (members, &json!(fleet.uid)));
}

#[test]
fn the_getting_started_page_leads_from_an_empty_cluster_to_a_first_request() {
    let setup = Setup::with_empty_cluster(NodeKind::ZonedIpv4);
    let cluster = &setup.cluster;
    let folder = Folder::new();
    // Like a hosted store, this one is on port 443 and has a certificate that celld's image trusts.
    let server = cluster.start_s3_server("celld", 443).unwrap();
    let stand_in = setup.dist.path().join("celld-stand-in");
    let image = cluster.load_program_with_ca(&stand_in, "localhost/hosted/celld:1", &server.ca).unwrap();
    std::os::unix::fs::symlink(repository().join("charts"), folder.path().join("charts")).unwrap();
    let tools = [Path::new(PROGRAM).with_file_name(""), Cluster::tools_folder().unwrap()];
    let path = env::join_paths(tools.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();

    let page = manual::read("docs/getting-started.md");
    let follow = |from: &str, to: &str| {
        let steps = &page[page.find(from).unwrap()..page.find(to).unwrap()];
        // If a command fails, the port forwarding would keep the shell's output open.
        let script =
            format!("trap 'jobs -p | xargs -r kill || true' EXIT\n{}", manual::code_blocks(steps, "sh").concat());
        let mut shell = Command::new("bash");
        shell.args(["-euo", "pipefail", "-c", &script]).current_dir(folder.path()).env_clear();
        shell.env("PATH", &path).env("HOME", folder.path()).env("KUBECONFIG", cluster.kubeconfig());
        // These take the place of step 1, which builds a release and pushes it.
        shell.envs([
            ("REGISTRY", "localhost"),
            ("STORE_URL", &server.url),
            ("STORE_REGION", "auto"),
            ("BUCKET", "celld"),
            ("ACCESS_KEY_ID", S3Server::ACCESS_KEY_ID),
            ("SECRET_ACCESS_KEY", S3Server::SECRET_ACCESS_KEY),
            ("CELLD_IMAGE", &image),
        ]);
        output(&mut shell, "").with_context(|| setup.describe()).unwrap()
    };
    follow("## 2. ", "## 4. ");
    // A script reaches step 4 sooner than a person, and kube-proxy may not know the webhook's Pods yet.
    cluster.wait_for_webhook("fleets").unwrap();
    assert_has(
        &follow("## 4. ", "## 6. "),
        &["The members can use s3://celld", "Every member runs version", "2 of 2 members Ready"],
    );
    // The stand-in for celld runs no Worker, and answers with the name of its Pod.
    let answer = follow("## 6. ", "## Next");
    let pods = cluster.api("fleets").list("pods").unwrap();
    assert!(pods.iter().any(|pod| answer.lines().any(|line| line == text(&pod["metadata"]["name"]))), "{answer}");
}

#[test]
fn fleets_share_a_private_store_on_a_node_with_ipv6_and_no_zone() {
    let setup = Setup::new(NodeKind::UnzonedIpv6First);
    let api = setup.cluster.api("fleets");
    let server = setup.cluster.start_s3_server("celld", 9000).unwrap();
    setup.helm("install celld CHART --wait --timeout=3m --set=replicaCount=1", json!({}));
    let keys =
        json!({"AWS_ACCESS_KEY_ID": S3Server::ACCESS_KEY_ID, "AWS_SECRET_ACCESS_KEY": S3Server::SECRET_ACCESS_KEY});
    api.create("secrets", &json!({"metadata": {"name": "store"}, "stringData": keys})).unwrap();
    api.create("configmaps", &json!({"metadata": {"name": "store-ca"}, "data": {"ca.crt": server.ca}})).unwrap();
    let create = |name: &str, prefix: &str, ca: Value| {
        let spec = json!({
            "runtimeImage": setup.image.replace('@', ":1@"),
            "replicas": 2,
            "maintenance": {"stopped": name == "chat"},
            "placement": null,
            "execution": {"cpuRequest": "10m", "memoryRequest": "16Mi"},
            "storage": {
                "bucket": "celld", "prefix": prefix, "region": "auto", "scratch": {"request": "1Mi", "limit": "64Mi"},
                "endpoint": {"url": server.url, "egress": {"cidr": "10.200.0.0/24"}, "ca": ca},
                "credentials": {"secretName": "store"},
            },
        });
        let manifest = support::fleet("fleets", name, spec);
        let stored = eventually("the webhook", || Ok(api.create(FLEETS, &manifest)?));
        Fleet {
            api: api.clone(),
            name: name.to_owned(),
            uid: text(&stored["metadata"]["uid"]).to_owned(),
            workloads: "deployments",
        }
    };
    let ca = json!({"configMapName": "store-ca"});
    let fleets =
        [("shop", "shop"), ("chat", "team/chat")].map(|(name, prefix)| (create(name, prefix, ca.clone()), prefix));
    let untrusting = create("untrusting", "untrusting", Value::Null);

    let [(shop, _), (chat, _)] = &fleets;
    let developer = Developer::new(&setup.cluster);
    developer.run("check untrusting").ends(1, &["UnknownIssuer", "did not pass"]);
    developer.deploys_from_an_image(chat);
    developer.deploys_from_a_folder(shop);
    developer.sees_deploys_fail(shop);
    developer.deploys_through_manifests(shop);

    for (fleet, prefix) in &fleets {
        fleet.has_members(2);
        fleet.status_where("a read of /state", |status| condition(status, "ApplicationConverged")["status"] == "True");
        for pod in fleet.owned("pods") {
            assert!(text(&pod["status"]["podIP"]).starts_with("fd00:244:"), "{}", pod["status"]);
            assert_eq!(pod["metadata"]["labels"]["celld.eric.dev/fleet"], fleet.name.as_str());
            assert!(server.has(&format!("{prefix}/nodes/{}", text(&pod["metadata"]["uid"]))), "{prefix}");
        }
    }
    assert_has(&create("rival", "shop/eu", ca).wait_for_reason("StorageScopeConflict"), &["fleets/shop"]);
    developer.run("deploy rival app").ends(2, &["does not hold its storage"]);
    // Without the CA, the same settings write nothing.
    eventually("a member to refuse the certificate", || {
        let log =
            setup.cluster.kubectl(&["logs", "-n=fleets", "-l=celld.eric.dev/fleet=untrusting", "--tail=20"], "")?;
        ensure!(log.contains("UnknownIssuer"), "{log}");
        Ok(())
    });
    assert!(untrusting.get()["status"]["readyReplicas"].as_i64().unwrap_or(0) == 0);
}

/// Kubernetes gives a Service no endpoint on loopback, so only the real node can show this.
fn a_request_passes_through_traefik(cluster: &Cluster, fleet: &Fleet) {
    let (web, dashboard) = ("127.0.0.1:8000", "127.0.0.1:8001");
    cluster.start_traefik(web, dashboard).unwrap();
    fleet.edit(routed("{ingress: {className: traefik}}"));
    route_is(fleet, "True", "AddressAssigned");
    let get = |path: &str| http_get(web, &format!("http://shop.example.com{path}"));
    let pod = &fleet.owned("pods")[0];
    let (name, address) = (text(&pod["metadata"]["name"]), text(&pod["status"]["podIP"]));
    fleet.status_where("the route", |_| get("/").contains(name));
    // Port 8081 has its own answer for this path.
    assert_has(&http_get(&format!("{address}:8081"), "/state"), &["node_load"]);
    assert!(get("/state").contains(name) && !get("/state").contains("node_load"));
    let services = http_get(dashboard, "/api/http/services");
    assert!(services.contains(&format!("{address}:8080")) && !services.contains(":8081"), "{services}");
    assert_has(&http_get(web, "http://other.example.com/"), &["404"]);
}
