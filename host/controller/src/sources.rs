//! Reads the ConfigMaps and pull Secrets of the operator's namespace, without a cache.

use std::{collections::BTreeMap, fmt::Debug, time::Duration};

use celld_catalog::{
    config::ConfigMapSource,
    source::{ObjectError, SourceProvider},
};
use celld_registry::{Credential, Logins, Reference};
use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client, Resource, core::NamespaceResourceScope};
use serde::de::DeserializeOwned;

const TIMEOUT: Duration = Duration::from_secs(15);

/// Provides plugins and registry credentials from the namespace that the operator runs in.
pub struct ClusterSources {
    client: Client,
    namespace: String,
}

impl ClusterSources {
    /// Creates a provider that reads `namespace` with this client's permissions.
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { client, namespace: namespace.to_owned() }
    }

    async fn get<K>(&self, name: &str) -> Result<K, ObjectError>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let api = Api::<K>::namespaced(self.client.clone(), &self.namespace);
        let title = format!("the {} {}/{name}", K::kind(&()), self.namespace);
        match tokio::time::timeout(TIMEOUT, api.get_opt(name)).await {
            Ok(Ok(found)) => found.ok_or(ObjectError::NotFound { title }),
            Ok(Err(kube::Error::Api(status))) => Err(ObjectError::Request { title, cause: status.message }),
            Ok(Err(error)) => Err(ObjectError::Request { title, cause: celld_text::with_root_cause(&error) }),
            Err(_) => Err(ObjectError::Request { title, cause: "the API server did not answer in time".to_owned() }),
        }
    }
}

impl SourceProvider for ClusterSources {
    fn config_map<'a>(&'a self, source: &'a ConfigMapSource) -> BoxFuture<'a, Result<Vec<u8>, ObjectError>> {
        Box::pin(async move {
            let ConfigMapSource { name, key } = source;
            let mut entries = entries(self.get(name).await?);
            entries.remove(key).ok_or_else(|| ObjectError::MissingKey {
                name: name.clone(),
                key: key.clone(),
                keys: entries.into_keys().collect(),
            })
        })
    }

    fn credentials<'a>(
        &'a self,
        reference: &'a Reference,
        pull_secrets: &'a [String],
    ) -> BoxFuture<'a, (Vec<Credential>, Option<String>)> {
        Box::pin(async move {
            let mut credentials = Vec::new();
            let mut last_error = None;
            for name in pull_secrets {
                let logins = self.get(name).await.and_then(|secret| {
                    logins(&secret).ok_or_else(|| ObjectError::NotPullSecret { name: name.clone() })
                });
                match logins {
                    Ok(logins) => credentials.extend(logins.by_kubelet_rules(&reference.host, &reference.repository)),
                    Err(error) => last_error = Some(error.to_string()),
                }
            }
            (credentials, last_error)
        })
    }
}

/// Reads a pull Secret of either type that the kubelet accepts. OpenShift still makes the older one, `.dockercfg`.
fn logins(secret: &Secret) -> Option<Logins> {
    let data = secret.data.as_ref()?;
    match data.get(".dockerconfigjson") {
        Some(json) => Logins::from_docker_config_json(&json.0),
        None => serde_json::from_slice(&data.get(".dockercfg")?.0).ok(),
    }
}

/// Returns every entry of a ConfigMap, whether it holds text or binary data.
pub fn entries(stored: ConfigMap) -> BTreeMap<String, Vec<u8>> {
    let text = stored.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
    text.chain(stored.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0))).collect()
}
