//! Starts etcd and the Kubernetes control plane.

use std::{
    fs,
    net::{TcpListener, UdpSocket},
    ops::Range,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use axum::http::Request;
use serde_json::json;

use crate::{audit, certificates, cluster::connect, processes::Processes, tools, wait_for};

/// The controllers that fleets depend on. The endpoint controllers are left out, as they refuse loopback addresses.
const CONTROLLERS: &str = "deployment,replicaset,statefulset,disruption,garbagecollector,podgc,namespace,serviceaccount,\
    persistentvolume-binder,pvc-protection,pv-protection,nodelifecycle,taint-eviction-controller,horizontalpodautoscaling,\
    clusterrole-aggregation";

pub const STORE: &str = "unix://etcd:1";

/// How often the simulated nodes send a heartbeat, and how soon the node controller misses it.
#[derive(Clone, Copy)]
pub struct NodeTiming {
    pub heartbeat: Duration,
    grace_period: Duration,
    monitor_period: Duration,
}

impl NodeTiming {
    /// The timing for tests that stop nodes. The grace period is shorter than in a real cluster, and still seven
    /// heartbeats.
    pub const FAST: Self = Self {
        heartbeat: Duration::from_secs(3),
        grace_period: Duration::from_secs(20),
        monitor_period: Duration::from_secs(1),
    };
    /// The timing for all other tests, in which frequent heartbeats would be most of the work of an idle control plane.
    pub const SLOW: Self = Self {
        heartbeat: Duration::from_secs(30),
        grace_period: Duration::from_mins(2),
        monitor_period: Duration::from_secs(5),
    };
}

/// The API server's address, for making kubeconfigs.
pub struct Server {
    address: String,
    port: u16,
    folder: PathBuf,
    /// Holding the UDP port of the same number keeps other clusters on this machine from choosing the port.
    _reservation: UdpSocket,
}

/// Linux gives outgoing connections higher ports than these, so none can take the API server's port before it listens.
const PORTS: Range<u16> = 20_000..32_000;

fn reserve_port(address: &str) -> Result<UdpSocket> {
    static NEXT_PORT: AtomicUsize = AtomicUsize::new(0);
    let reserve = |port| {
        let reservation = UdpSocket::bind((address, port)).ok()?;
        TcpListener::bind((address, port)).ok()?;
        Some(reservation)
    };
    // Starting from the process ID makes it unlikely that a new cluster gets the port of one that is still stopping.
    let start = std::process::id() as usize * 97 + NEXT_PORT.fetch_add(1, Ordering::Relaxed);
    PORTS
        .cycle()
        .skip(start % PORTS.len())
        .take(PORTS.len())
        .find_map(reserve)
        .context("no port is free for the API server")
}

impl Server {
    /// Starts etcd and the API server, and writes the administrator's kubeconfig as `admin.kubeconfig`.
    pub fn start(processes: &Processes, node_address: Option<&str>, is_audited: bool) -> Result<Self> {
        let folder = processes.folder();
        let key = rcgen::KeyPair::generate()?;
        // Any process on this machine can reach the port, so the token is a fresh secret.
        let token: String =
            rcgen::KeyPair::generate()?.public_key_pem().chars().filter(char::is_ascii_alphanumeric).collect();
        fs::write(folder.join("accounts.key"), key.serialize_pem())?;
        fs::write(folder.join("accounts.pub"), key.public_key_pem())?;
        // The second token has the form of an ID token that expires in 2100, for the tests of OIDC.
        let users = format!(
            "{token},admin,admin,system:masters\ne30.eyJleHAiOjQxMDI0NDQ4MDB9.{token},oidc,oidc,system:masters\n"
        );
        fs::write(folder.join("tokens.csv"), users)?;
        fs::write(folder.join("audit-policy.json"), audit::policy(is_audited).to_string())?;

        // Sockets in the private folder need no ports, and keep other users out of the store.
        let store = STORE;
        let peers = "unix://etcd-peers:1";
        let mut etcd = Command::new(tools::find("etcd")?);
        etcd.args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--listen-client-urls",
            store,
            "--advertise-client-urls",
            store,
        ]);
        etcd.args([
            "--listen-peer-urls",
            peers,
            "--initial-advertise-peer-urls",
            peers,
            &format!("--initial-cluster=default={peers}"),
        ]);
        processes.spawn_daemon("etcd", &mut etcd)?;

        let address = node_address.unwrap_or("127.0.0.1");
        // The API server would make an RSA certificate, which costs more at the start and in each handshake.
        certificates::write(folder, &[address, "10.96.0.1", "kubernetes.default.svc"])?;
        let reservation = reserve_port(address)?;
        let port = reservation.local_addr()?.port();
        let server = Self { address: address.to_owned(), port, folder: folder.to_owned(), _reservation: reservation };
        server.write_kubeconfig("admin", &token)?;
        server.start_api_server(processes)?;
        Ok(server)
    }

    pub fn start_api_server(&self, processes: &Processes) -> Result<()> {
        let Self { address, port, folder, .. } = self;
        let mut apiserver = Command::new(tools::find("kube-apiserver")?);
        apiserver.args([&format!("--etcd-servers={STORE}"), &format!("--secure-port={port}")]).args([
            format!("--bind-address={address}").as_str(),
            &format!("--advertise-address={address}"),
            // The Service of the API server can have no loopback address.
            if address == "127.0.0.1" { "--endpoint-reconciler-type=none" } else { "--endpoint-reconciler-type=lease" },
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--authorization-mode=RBAC",
            "--token-auth-file=tokens.csv",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            // Only a real node routes these addresses.
            "--service-cluster-ip-range=10.96.0.0/16",
            "--audit-policy-file=audit-policy.json",
            "--audit-log-path=audit.log",
            // The size is in MiB, and so large that the log is never rotated.
            "--audit-log-maxsize=100000",
            // A test's few clients need no queues, which cost processor time with every request.
            "--enable-priority-and-fairness=false",
            // This feature lets tests change Pods at admission without a webhook server.
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            // These tolerations last five minutes in a real cluster.
            "--default-unreachable-toleration-seconds=1",
            "--default-not-ready-toleration-seconds=1",
        ]);
        processes.spawn_daemon("kube-apiserver", &mut apiserver)?;

        let admin = folder.join("admin.kubeconfig");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let exited = wait_for("the API server", || {
            if let Some(exited) = processes.exited_daemon() {
                return Ok(Some(exited));
            }
            let client = runtime.block_on(connect(&admin))?;
            runtime.block_on(client.request_text(Request::get("/readyz").body(Vec::new())?))?;
            Ok(None)
        })?;
        if let Some(report) = exited {
            bail!(report);
        }
        Ok(())
    }

    pub fn write_kubeconfig(&self, user: &str, token: &str) -> Result<PathBuf> {
        let authority = self.folder.join("ca.crt");
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": {"server": format!("https://{}:{}", self.address, self.port), "certificate-authority": authority}}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": user}}],
        });
        let file = self.folder.join(format!("{user}.kubeconfig"));
        fs::write(&file, kubeconfig.to_string())?;
        Ok(file)
    }
}

pub fn start_controllers(processes: &Processes, timing: NodeTiming, has_real_node: bool) -> Result<()> {
    let command = |name: &str| -> Result<Command> {
        let mut command = Command::new(tools::find(name)?);
        command.arg("--kubeconfig").arg(processes.folder().join("admin.kubeconfig"));
        command.args(["--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500"]);
        Ok(command)
    };
    let mut manager = command("kube-controller-manager")?;
    manager.arg(format!("--controllers={}", if has_real_node { "*" } else { CONTROLLERS })).args([
        "--root-ca-file=ca.crt",
        &format!("--node-monitor-grace-period={}s", timing.grace_period.as_secs()),
        &format!("--node-monitor-period={}s", timing.monitor_period.as_secs()),
        "--node-eviction-rate=10",
        "--horizontal-pod-autoscaler-sync-period=2s",
        "--horizontal-pod-autoscaler-cpu-initialization-period=1s",
        "--horizontal-pod-autoscaler-initial-readiness-delay=1s",
        "--pvclaimbinder-sync-period=2s",
    ]);
    processes.spawn_daemon("kube-controller-manager", &mut manager)?;
    processes.spawn_daemon("kube-scheduler", &mut command("kube-scheduler")?)
}
