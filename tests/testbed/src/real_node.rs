//! One real node: kubelet, containerd and kube-proxy, in the namespaces that `scripts/test-node` makes.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::{Cluster, ZONES, installed, output, repository, wait_for};

/// The node's address, on the interface that `scripts/test-node` creates.
pub const ADDRESS: &str = "10.200.0.1";
const IPV6_ADDRESS: &str = "fd00:200::1";
const SOCKET: &str = "/run/containerd/containerd.sock";
const SANDBOX_IMAGE: &str = "localhost/pause:1";

/// The kinds of cluster that the real node can stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeKind {
    /// The node is in a zone of an AWS region, and Pods have only IPv4 addresses.
    ZonedIpv4,
    /// The node has no zone, and each Pod has an IPv6 address before its IPv4 address.
    UnzonedIpv6First,
}

impl Cluster {
    /// Starts a cluster with one real node, and without the operator's CRDs and RBAC. `stand_in` is the program of the
    /// sandbox image.
    pub fn start_with_real_node(stand_in: &Path, kind: NodeKind) -> Result<Self> {
        ensure!(
            Path::new("/proc/sys/net/ipv4/conf/node0").exists(),
            "a real node runs only in namespaces of its own; use `make test-node`"
        );
        let cluster = Self::control_plane(Some(ADDRESS))?;
        cluster.start_containerd(kind)?;
        cluster.load_program(stand_in, SANDBOX_IMAGE, Some("pause"))?;
        cluster.start_kubelet(kind)?;
        let exited = wait_for("the node", || {
            let exited = cluster.processes.exited_daemon();
            let nodes = cluster.api("default").list("nodes")?;
            ensure!(exited.is_some() || nodes.iter().any(|node| node["spec"].get("taints").is_none()), "{nodes:?}");
            Ok(exited)
        })?;
        if let Some(report) = exited {
            bail!(report);
        }
        Ok(cluster)
    }

    /// Puts an OCI archive on the node.
    pub fn load_image(archive: &Path) -> Result<()> {
        Self::ctr(&["images", "import", "--snapshotter=native", &archive.to_string_lossy()]).map(drop)
    }

    /// Puts an image of one program on the node, and returns its name by digest.
    pub fn load_program(&self, program: &Path, name: &str, argument: Option<&str>) -> Result<String> {
        self.build_and_load(Command::new(repository().join("scripts/image")).arg(program), name, argument)
    }

    /// Puts an image of one program on the node, and returns its name by digest. The image trusts only this CA, as if
    /// the CA were a public one.
    pub fn load_program_with_ca(&self, program: &Path, name: &str, ca: &str) -> Result<String> {
        let bundle = self.folder().join("ca-bundle.crt");
        fs::write(&bundle, ca)?;
        let mut script = Command::new(repository().join("scripts/image"));
        self.build_and_load(script.env("CA_BUNDLE", bundle).arg(program), name, None)
    }

    /// Puts an image with the files of a folder and the program `cp` on the node, and returns its name by digest.
    pub fn load_files(&self, folder: &Path, name: &str) -> Result<String> {
        let mut script = Command::new(repository().join("scripts/image"));
        self.build_and_load(script.env("EXTRA_FILES", folder).arg("/bin/cp"), name, None)
    }

    fn build_and_load(&self, script: &mut Command, name: &str, argument: Option<&str>) -> Result<String> {
        let archive = self.folder().join("image.tar");
        let digest = output(script.arg(name).arg(&archive).args(argument), "")?;
        let pinned = format!("{}@{}", name.rsplit_once(':').map_or(name, |(repository, _)| repository), digest.trim());
        Self::load_image(&archive)?;
        Self::ctr(&["images", "tag", name, &pinned]).map(|_| pinned)
    }

    /// Runs containerd's client on the node's containers.
    pub fn ctr(arguments: &[&str]) -> Result<String> {
        output(Command::new("ctr").args(["--address", SOCKET, "--namespace=k8s.io"]).args(arguments), "")
    }

    fn start_containerd(&self, kind: NodeKind) -> Result<()> {
        let networks = self.folder().join("cni");
        fs::create_dir(&networks)?;
        let mut ranges = vec![json!([{"subnet": "10.244.0.0/24"}])];
        let mut routes = vec![json!({"dst": "0.0.0.0/0"})];
        if kind == NodeKind::UnzonedIpv6First {
            ranges.push(json!([{"subnet": "fd00:244::/64"}]));
            routes.push(json!({"dst": "::/0"}));
        }
        let addresses = json!({"type": "host-local", "ranges": ranges, "routes": routes});
        let bridge =
            json!({"type": "bridge", "bridge": "pods", "isGateway": true, "hairpinMode": true, "ipam": addresses});
        fs::write(
            networks.join("pods.conflist"),
            json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}).to_string(),
        )?;
        let config = format!(
            r#"version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{SANDBOX_IMAGE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            containerd = {{ snapshotter = "native" }}
            cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{}" }}"#,
            networks.display()
        );
        fs::write(self.folder().join("containerd.toml"), config)?;
        self.processes.spawn_daemon("containerd", Command::new("containerd").arg("--config=containerd.toml"))?;
        wait_for("containerd", || Self::ctr(&["version"]).map(drop))
    }

    fn start_kubelet(&self, kind: NodeKind) -> Result<()> {
        let config = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
            "cgroupDriver": "cgroupfs",
            "failSwapOn": false,
            "resolvConf": "",
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
            // Only the API server can reach this network.
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
        });
        fs::write(self.folder().join("kubelet.json"), config.to_string())?;
        let kubeconfig = format!("--kubeconfig={}", self.kubeconfig().display());
        let mut kubelet = Command::new(installed("node/bin/kubelet")?);
        kubelet.args([&kubeconfig, "--config=kubelet.json", &format!("--hostname-override={ADDRESS}")]);
        match kind {
            NodeKind::ZonedIpv4 => kubelet
                .arg(format!("--node-ip={ADDRESS}"))
                .arg(format!("--node-labels=topology.kubernetes.io/zone={}", ZONES[0])),
            // The kubelet puts a Pod's addresses in the order of the node's own.
            NodeKind::UnzonedIpv6First => kubelet.arg(format!("--node-ip={IPV6_ADDRESS},{ADDRESS}")),
        };
        self.processes.spawn_daemon("kubelet", &mut kubelet)?;
        let mut proxy = Command::new(installed("node/bin/kube-proxy")?);
        proxy.args([&kubeconfig, &format!("--hostname-override={ADDRESS}"), "--conntrack-max-per-core=0"]);
        self.processes.spawn_daemon(
            "kube-proxy",
            proxy.args(["--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"]),
        )
    }
}
