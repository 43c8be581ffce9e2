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
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures::future::BoxFuture;
use tokio::runtime::Runtime;

use crate::{
    flags::OperatorNamespaceFlag,
    process::{compiler, runtime},
};

/// Loads configurations one after another. A component that they share is compiled once.
pub struct LocalLoader {
    runtime: Runtime,
    loader: Loader,
}

impl LocalLoader {
    pub fn new(operator: &OperatorNamespaceFlag) -> anyhow::Result<Self> {
        crate::logging::for_command();
        let loader = Loader::new(compiler()?, puller(&operator.operator_namespace));
        Ok(Self { runtime: runtime()?, loader })
    }

    pub fn load(&self, config: Config, roles: &[Role]) -> anyhow::Result<Catalog> {
        Ok(self.runtime.block_on(self.loader.load(config, roles, LoadTimeouts::NONE))?)
    }
}

/// Returns a puller with no disk cache, which reads ConfigMaps from `namespace`.
pub fn puller(namespace: &str) -> Puller {
    Puller::new(Cache { folder: None, size: Bytes(0) }, Arc::new(LocalSources { namespace: namespace.to_owned() }))
}

struct LocalSources {
    namespace: String,
}

impl SourceProvider for LocalSources {
    fn config_map<'a>(&'a self, source: &'a ConfigMapSource) -> BoxFuture<'a, Result<Vec<u8>, ObjectError>> {
        Box::pin(async move {
            celld_registry::install_tls_provider();
            let client =
                kube::Client::try_default().await.map_err(|_| ObjectError::NoCluster { name: source.name.clone() })?;
            ClusterSources::new(client, &self.namespace).config_map(source).await
        })
    }

    fn credentials<'a>(
        &'a self,
        reference: &'a Reference,
        _: &'a [String],
    ) -> BoxFuture<'a, (Vec<Credential>, Option<String>)> {
        Box::pin(async move { tokio::task::block_in_place(|| docker_login(&reference.host)) })
    }
}

/// Returns the credentials that `docker login` has stored for the host, in its file or in a credential helper. The
/// second value says why they could not be read.
fn docker_login(host: &str) -> (Vec<Credential>, Option<String>) {
    use CredentialRetrievalError::{ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured};
    let server = if host == "docker.io" { "https://index.docker.io/v1/" } else { host };
    let problem = match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            return (vec![Credential::Password(user, password)], None);
        }
        Ok(DockerCredential::IdentityToken(token)) => return (vec![Credential::RefreshToken(token)], None),
        Err(ConfigNotFound | NoCredentialConfigured) => None,
        Err(ConfigReadError) => Some("Docker's config.json is missing or cannot be read".to_owned()),
        // The helper's output is left out, because it may contain a secret.
        Err(HelperFailure { helper, .. }) => Some(format!("the credential helper {helper} has none, or failed")),
        Err(error) => Some(format!("Docker's credentials cannot be read: {error}")),
    };
    (Vec::new(), problem)
}
