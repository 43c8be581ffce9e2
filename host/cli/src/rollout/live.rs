//! What the commands read from a cluster.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use celld_api::CelldFleet;
use celld_catalog::Saved;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, api::ListParams, core::DeserializeGuard};
use tokio::runtime::Runtime;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Live {
    client: Client,
    runtime: Runtime,
}

impl Live {
    /// `otherwise` says how to do without a cluster.
    pub fn connect(otherwise: &str) -> Result<Self> {
        celld_registry::install_tls_provider();
        let runtime = crate::runtime()?;
        let client = runtime
            .block_on(Client::try_default())
            .map_err(|_| anyhow!("cannot find a cluster; set KUBECONFIG{otherwise}"))?;
        Ok(Self { client, runtime })
    }

    /// Those of all namespaces that are not being deleted.
    pub fn fleets(&self) -> Result<Vec<CelldFleet>> {
        let api = Api::<DeserializeGuard<CelldFleet>>::all(self.client.clone());
        let listed =
            self.request(api.list(&ListParams::default())).context("cannot list the fleets of all namespaces")?;
        let readable = listed.into_iter().filter_map(|DeserializeGuard(fleet)| {
            fleet
                .inspect_err(|invalid| {
                    eprintln!(
                        "note: the fleet {} does not fit the CRD, and is left out",
                        invalid.metadata.name.as_deref().unwrap_or_default()
                    );
                })
                .ok()
        });
        Ok(readable.filter(|fleet| fleet.metadata.deletion_timestamp.is_none()).collect())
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

    fn request<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        match self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, Box::pin(request)).await }) {
            Ok(Err(kube::Error::Api(status))) => Err(anyhow!("{}", status.message)),
            Ok(answer) => Ok(answer?),
            Err(_) => Err(anyhow!("the API server did not answer within {TIMEOUT:?}")),
        }
    }
}
