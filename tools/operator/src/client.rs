//! What the commands read from a cluster.

use std::{fmt::Debug, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow};
use celld_api::{CelldFleet, names::FLEET_UID};
use celld_catalog::Saved;
use celld_controller::NamespaceFilter;
use clap::Args;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Config, Resource,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
    core::{DeserializeGuard, NamespaceResourceScope},
};
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use crate::process::runtime;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Chooses the cluster, as kubectl's flags do.
#[derive(Args)]
pub struct ClusterFlags {
    /// The kubeconfig [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context in it [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub struct ClusterClient {
    pub client: Client,
    runtime: Runtime,
}

impl ClusterClient {
    /// `otherwise` says how to do without a cluster.
    pub fn connect(flags: &ClusterFlags, otherwise: &str) -> Result<Self> {
        celld_registry::install_tls_provider();
        let (runtime, options) =
            (runtime()?, KubeConfigOptions { context: flags.context.clone(), ..Default::default() });
        let client = runtime.block_on(async {
            let config = match (&flags.kubeconfig, &flags.context) {
                (Some(file), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
                (None, Some(_)) => Config::from_kubeconfig(&options).await?,
                (None, None) => {
                    Config::infer().await.map_err(|_| anyhow!("cannot find a cluster; set KUBECONFIG{otherwise}"))?
                }
            };
            anyhow::Ok(Client::try_from(config)?)
        })?;
        Ok(Self { client, runtime })
    }

    /// The fleets of one namespace, or of all.
    pub fn fleets_in(&self, namespace: Option<&str>) -> Result<Vec<CelldFleet>> {
        self.list(namespace)
    }

    /// The same for any kind.
    pub fn list<K>(&self, namespace: Option<&str>) -> Result<Vec<K>>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let api: Api<DeserializeGuard<K>> =
            namespace.map_or_else(|| Api::all(self.client.clone()), |name| Api::namespaced(self.client.clone(), name));
        let noun = K::kind(&()).trim_start_matches("Celld").to_lowercase();
        let listed =
            self.request(api.list(&ListParams::default())).with_context(|| format!("cannot list the {noun}s"))?;
        let readable = listed.into_iter().filter_map(|DeserializeGuard(object)| {
            let name = object.as_ref().err().map(|invalid| invalid.metadata.name.as_deref().unwrap_or_default());
            name.inspect(|name| eprintln!("note: the {noun} {name} does not fit the CRD, and is left out"));
            object.ok()
        });
        Ok(readable.collect())
    }

    /// Those that a change of policy can reach: all of an install's that are not being deleted.
    pub fn fleets(&self, namespace_filter: &NamespaceFilter) -> Result<Vec<CelldFleet>> {
        Ok(self
            .fleets_in(None)?
            .into_iter()
            .filter(|fleet| namespace_filter.has(fleet.namespace()) && fleet.metadata.deletion_timestamp.is_none())
            .collect())
    }

    /// One fleet, in the context's namespace unless another is named.
    pub fn fleet(&self, namespace: Option<&str>, name: &str) -> Result<CelldFleet> {
        let namespace = namespace.unwrap_or(self.client.default_namespace());
        let found = self.request(Api::namespaced(self.client.clone(), namespace).get_opt(name))?;
        found.with_context(|| format!("there is no fleet {name} in the namespace {namespace}; name another with -n"))
    }

    /// The objects of one kind in a fleet's namespace that have this label, or else the fleet's.
    pub fn list_in_namespace<K>(&self, fleet: &CelldFleet, label: Option<&str>) -> Result<Vec<K>>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let selector = ListParams::default().labels(label.unwrap_or(&format!("{FLEET_UID}={}", fleet.uid())));
        let mut objects =
            self.request(Api::<K>::namespaced(self.client.clone(), fleet.namespace()).list(&selector))?.items;
        for object in &mut objects {
            object.meta_mut().managed_fields = None;
        }
        Ok(objects)
    }

    /// The configuration in force, unless the operator has none.
    pub fn saved(&self, namespace: &str) -> Result<Option<Saved>> {
        let (api, title) = (
            Api::<ConfigMap>::namespaced(self.client.clone(), namespace),
            format!("cannot read the ConfigMap {namespace}/{}", Saved::CONFIG_MAP),
        );
        let stored =
            self.request(api.get_opt(Saved::CONFIG_MAP)).context(title.clone())?.and_then(|stored| stored.data);
        stored.map(|data| Saved::decode(&data).map_err(|cause| anyhow!("{title}: {cause}"))).transpose()
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(Box::pin(work))
    }

    pub fn request<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        match self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, Box::pin(request)).await }) {
            Ok(Err(kube::Error::Api(status))) => Err(anyhow!("{}", status.message)),
            Ok(answer) => Ok(answer?),
            Err(_) => Err(anyhow!("the API server did not answer within {TIMEOUT:?}")),
        }
    }
}
