//! The whole local cluster, with the chart's CRDs and RBAC installed.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::{
    Api, Nodes, Request, audit, chart,
    control_plane::{self, NodeTiming, Server},
    nodes::PROVISIONER,
    processes::Processes,
    tools, wait_for,
};

/// The StorageClass whose volumes the simulated nodes provide.
pub const STORAGE_CLASS: &str = "celld-disks";

/// The operator's namespace.
pub const OPERATOR_NAMESPACE: &str = "celld-system";
/// The ConfigMap that [`Cluster::configure`] writes.
pub const POLICIES: &str = "celld-celld-operator-policies";

/// A running cluster. Its processes and files are removed when it is dropped, or when this process ends in any way.
pub struct Cluster {
    /// The simulated nodes.
    pub nodes: Nodes,
    client: Client,
    pub(crate) timing: NodeTiming,
    /// This reader skips the requests of earlier tests.
    pub(crate) audit: audit::Reader,
    /// Each running operator holds a clone.
    pub(crate) operators: Arc<()>,
    // These fields are dropped in this order, so that the nodes stop before the API server does.
    pub(crate) runtime: Runtime,
    pub(crate) server: Server,
    pub(crate) processes: Processes,
}

impl Cluster {
    /// Starts a cluster, and waits until it can run Pods.
    pub fn start() -> Result<Self> {
        Self::with_nodes(false, NodeTiming::FAST)
    }

    /// Starts a cluster whose nodes do not count as lost when the machine is busy for a while.
    pub fn start_for_load() -> Result<Self> {
        Self::with_nodes(false, NodeTiming::SLOW)
    }

    /// Starts a cluster that logs every write to a fleet, a workload, a Pod or a claim in `audit.log`, with its result.
    pub fn start_audited() -> Result<Self> {
        Self::with_nodes(true, NodeTiming::FAST)
    }

    fn with_nodes(is_audited: bool, timing: NodeTiming) -> Result<Self> {
        let mut cluster = Self::api_server(None, is_audited, timing)?;
        cluster.install_chart()?;
        cluster.start_nodes_and_controllers()?;
        Ok(cluster)
    }

    /// Starts a cluster with no node, and without the operator's CRDs and RBAC.
    pub fn bare() -> Result<Self> {
        Self::control_plane(None)
    }

    /// Starts etcd, the API server and the controllers. `address` is where a real node would reach the API server.
    pub(crate) fn control_plane(address: Option<&str>) -> Result<Self> {
        let cluster = Self::api_server(address, false, NodeTiming::FAST)?;
        control_plane::start_controllers(&cluster.processes, cluster.timing, address.is_some())?;
        Ok(cluster)
    }

    /// Starts only etcd and the API server.
    pub(crate) fn api_server(address: Option<&str>, is_audited: bool, timing: NodeTiming) -> Result<Self> {
        let processes = Processes::new()?;
        let server = Server::start(&processes, address, is_audited)?;
        Self::attach(server, processes, timing)
    }

    /// Connects to an API server that is running.
    pub(crate) fn attach(server: Server, processes: Processes, timing: NodeTiming) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let client = runtime.block_on(connect(&processes.folder().join("admin.kubeconfig")))?;
        Ok(Self {
            nodes: Nodes::default(),
            client,
            timing,
            audit: audit::Reader::default(),
            operators: Arc::default(),
            runtime,
            server,
            processes,
        })
    }

    /// Installs the chart's CRDs and RBAC, and the StorageClass.
    pub(crate) fn install_chart(&self) -> Result<()> {
        let api = self.api("default");
        api.create("namespaces", &json!({"metadata": {"name": OPERATOR_NAMESPACE}}))?;
        let grants = chart::render(&json!({"pluginPullSecrets": ["registry"]}), &["crds", "rbac"])?;
        self.kubectl(&["apply", "--server-side", "-f", "-"], &grants)?;
        let class = json!({
            "metadata": {"name": STORAGE_CLASS},
            "provisioner": PROVISIONER,
            "reclaimPolicy": "Delete",
            "allowVolumeExpansion": true,
            "volumeBindingMode": "WaitForFirstConsumer",
        });
        api.create("storageclasses", &class)?;
        wait_for("the CRDs", || {
            for (file, _) in celld_api::crd::all() {
                api.list(file.trim_end_matches(".yaml"))?;
            }
            Ok(())
        })
    }

    /// Call this after [`Self::install_chart`]: the garbage collector looks for new CRDs only every 30 seconds.
    pub(crate) fn start_nodes_and_controllers(&mut self) -> Result<()> {
        let (nodes, metrics) = self.runtime.block_on(Nodes::start(self.client.clone(), self.timing.heartbeat))?;
        self.nodes = nodes;
        let api = self.api("kube-system");
        api.create("services", &metrics.service)?;
        api.create("apiservices", &metrics.api_service)?;
        control_plane::start_controllers(&self.processes, self.timing, false)?;
        let exited = wait_for("the controllers", || {
            let exited = self.processes.exited_daemon();
            let are_untainted = api.list("nodes")?.iter().all(|node| node["spec"].get("taints").is_none());
            ensure!(exited.is_some() || are_untainted, "the nodes are not marked ready");
            Ok(exited)
        })?;
        if let Some(report) = exited {
            bail!(report);
        }
        Ok(())
    }

    /// Gives the operator the chart's Role in a namespace.
    pub fn grant(&self, namespace: &str) -> Result<()> {
        for object in chart::fleet_grants(namespace)? {
            let kind = object["kind"].as_str().context("an object of the chart has no kind")?;
            self.api(namespace).create(&format!("{}s", kind.to_lowercase()), &object)?;
        }
        Ok(())
    }

    /// Installs the chart's webhook for orphaning deletes, without the others and with no server behind it.
    pub fn install_orphan_webhook(&self) -> Result<()> {
        let manifests = chart::render(&json!({}), &["webhook"])?;
        let objects =
            self.kubectl(&["create", "--dry-run=client", "-o", r#"jsonpath={@}{"\n"}"#, "-f", "-"], &manifests)?;
        for line in objects.lines() {
            let mut object: serde_json::Value = serde_json::from_str(line)?;
            if object["kind"] == "ValidatingWebhookConfiguration"
                && let Some(webhooks) = object["webhooks"].as_array_mut()
            {
                webhooks.retain(|webhook| webhook["name"] == "orphaned-fleets.celld.eric.dev");
                self.api(OPERATOR_NAMESPACE).create("validatingwebhookconfigurations", &object)?;
            }
        }
        Ok(())
    }

    /// Returns a client for a namespace, which need not exist.
    pub fn api(&self, namespace: &str) -> Api {
        Api { client: self.client.clone(), runtime: self.runtime.handle().clone(), namespace: namespace.to_owned() }
    }

    /// Returns a client that acts as a ServiceAccount of the namespace.
    pub fn api_as(&self, namespace: &str, account: &str) -> Result<Api> {
        let client = self.runtime.block_on(connect(&self.kubeconfig_of(namespace, account)?))?;
        Ok(Api { client, ..self.api(namespace) })
    }

    /// Writes a kubeconfig for a ServiceAccount, and returns its path.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> Result<PathBuf> {
        let reply = self.api(namespace).request_token(account)?;
        let token = reply["status"]["token"].as_str().context("the API server sent no token")?;
        self.server.write_kubeconfig(&format!("{namespace}.{account}"), token)
    }

    /// Adds a zone with this many nodes.
    pub fn add_zone(&self, zone: &str, nodes: usize) -> Result<()> {
        self.runtime.block_on(self.nodes.add_zone(&self.client, zone, nodes))
    }

    /// Kills the API server, and waits until a new one is ready. The controllers start again with it, as they would on
    /// losing their Leases. With caches that lag, they would mark every node as lost.
    pub fn restart_api_server(&self) -> Result<()> {
        for daemon in ["kube-controller-manager", "kube-scheduler", "kube-apiserver"] {
            self.processes.kill_daemon(daemon)?;
        }
        self.server.start_api_server(&self.processes)?;
        control_plane::start_controllers(&self.processes, self.timing, false)
    }

    /// Creates a namespace with the operator's Role and a ServiceAccount named `celld`.
    pub fn fleet_namespace(&self, name: &str) -> Result<Api> {
        let api = self.api(name);
        api.create("namespaces", &json!({"metadata": {"name": name}}))?;
        api.create("serviceaccounts", &json!({"metadata": {"name": "celld"}}))?;
        self.grant(name)?;
        Ok(api)
    }

    /// Creates or replaces the configuration of an operator that runs with `--config-map`.
    pub fn configure(&self, document: &str) -> Result<()> {
        let api = self.api(OPERATOR_NAMESPACE);
        let object = json!({"metadata": {"name": POLICIES}, "data": {"config.yaml": document}});
        match api.get("configmaps", POLICIES)? {
            Some(_) => api.patch("configmaps", POLICIES, &object)?,
            None => api.create("configmaps", &object)?,
        };
        Ok(())
    }

    /// Runs kubectl as the administrator, in the root of the repository.
    pub fn kubectl(&self, arguments: &[&str], input: &str) -> Result<String> {
        tools::kubectl(&self.kubeconfig(), arguments, input)
    }

    /// Returns every request that the operator has made, from the API server's audit log.
    pub fn operator_requests(&self) -> Result<Vec<Request>> {
        self.requests_of(audit::OPERATOR)
    }

    /// Returns every request that this ServiceAccount's user has made, from the API server's audit log.
    pub fn requests_of(&self, user: &str) -> Result<Vec<Request>> {
        self.audit.requests_of(self.folder(), user)
    }

    /// Returns the path of the administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder().join("admin.kubeconfig")
    }

    /// Returns the folder that holds kubectl and the other programs.
    pub fn tools_folder() -> Result<PathBuf> {
        tools::find("kubectl").map(|kubectl| kubectl.with_file_name(""))
    }

    /// Returns the temporary folder with the cluster's logs and data.
    pub fn folder(&self) -> &Path {
        self.processes.folder()
    }
}

pub async fn connect(kubeconfig: &Path) -> Result<Client> {
    let mut config =
        Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(Client::try_from(config)?)
}
