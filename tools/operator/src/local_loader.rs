//! Loads plugins for a command. It uses the user's Docker credentials and kubeconfig, and no disk cache.

use std::sync::Arc;

use celld_catalog::{
    Catalog, LoadTimeouts, Loader,
    config::{Config, ConfigMapSource},
    source::{Cache, ObjectError, Puller, SourceProvider},
};
use celld_controller::ClusterSources;
use celld_registry::{Credential, Reference};
use celld_sandbox::{Bytes, Role};
use futures::future::BoxFuture;
use tokio::runtime::Runtime;

use crate::{
    docker_login,
    flags::OperatorNamespaceFlag,
    kubeconfig::ClusterFlags,
    process::{compiler, runtime},
};

/// Loads configurations one after another. A component that they share is compiled once.
pub struct LocalLoader {
    runtime: Runtime,
    loader: Loader,
}

impl LocalLoader {
    pub fn new(operator: &OperatorNamespaceFlag, cluster: &ClusterFlags) -> anyhow::Result<Self> {
        crate::logging::for_command();
        let sources = LocalSources { namespace: operator.operator_namespace.clone(), cluster: cluster.clone() };
        let loader = Loader::new(compiler()?, sources.into_puller());
        Ok(Self { runtime: runtime()?, loader })
    }

    pub fn load(&self, config: Config, roles: &[Role]) -> anyhow::Result<Catalog> {
        Ok(self.runtime.block_on(self.loader.load(config, roles, LoadTimeouts::NONE))?)
    }
}

/// Returns a puller for the commands that talk only to a registry.
pub fn puller() -> Puller {
    LocalSources::default().into_puller()
}

#[derive(Default)]
struct LocalSources {
    /// The namespace of the ConfigMaps that hold plugins.
    namespace: String,
    cluster: ClusterFlags,
}

impl LocalSources {
    fn into_puller(self) -> Puller {
        Puller::new(Cache { folder: None, size: Bytes(0) }, Arc::new(self))
    }
}

impl SourceProvider for LocalSources {
    fn config_map<'a>(&'a self, source: &'a ConfigMapSource) -> BoxFuture<'a, Result<Vec<u8>, ObjectError>> {
        Box::pin(async move {
            let client = self.cluster.config().and_then(|config| Ok(kube::Client::try_from(config)?));
            let client = client
                .map_err(|error| ObjectError::NoCluster { name: source.name.clone(), cause: format!("{error:#}") })?;
            ClusterSources::new(client, &self.namespace).config_map(source).await
        })
    }

    fn credentials<'a>(
        &'a self,
        reference: &'a Reference,
        _: &'a [String],
    ) -> BoxFuture<'a, (Vec<Credential>, Option<String>)> {
        Box::pin(async move { tokio::task::block_in_place(|| docker_login::credentials(reference)) })
    }
}
