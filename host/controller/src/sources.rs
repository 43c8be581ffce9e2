//! The ConfigMaps and pull Secrets of the operator's namespace, read afresh each time.

use std::{collections::BTreeMap, fmt::Debug, time::Duration};

use celld_catalog::{config::ConfigMapSource, source::SourceProvider};
use celld_registry::{Credential, Reference};
use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client, Resource, core::NamespaceResourceScope};
use serde::de::DeserializeOwned;

const TIMEOUT: Duration = Duration::from_secs(15);
const DOCKER_KEY: &str = ".dockerconfigjson";

/// The namespace that the operator runs in.
pub struct ClusterSources {
    client: Client,
    namespace: String,
}

impl ClusterSources {
    /// Reads with this client's rights.
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { client, namespace: namespace.to_owned() }
    }

    async fn get<K>(&self, name: &str) -> Result<K, String>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let (api, title) = (
            Api::<K>::namespaced(self.client.clone(), &self.namespace),
            format!("the {} {}/{name}", K::kind(&()), self.namespace),
        );
        match tokio::time::timeout(TIMEOUT, api.get_opt(name)).await {
            Ok(Ok(found)) => found.ok_or_else(|| format!("{title} does not exist; create it")),
            Ok(Err(kube::Error::Api(status))) => Err(format!("cannot read {title}: {}", status.message)),
            Ok(Err(error)) => Err(format!("cannot read {title}: {error}")),
            Err(_) => Err(format!("cannot read {title}: the API server did not answer in time")),
        }
    }
}

impl SourceProvider for ClusterSources {
    fn config_map<'a>(&'a self, source: &'a ConfigMapSource) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        Box::pin(async move {
            let ConfigMapSource { name, key } = source;
            let mut entries = entries(self.get(name).await?);
            entries.remove(key).ok_or_else(|| {
                let keys: Vec<_> = entries.into_keys().collect();
                format!("the ConfigMap {name} has no key {key}; name one of [{}]", keys.join(", "))
            })
        })
    }

    fn credentials<'a>(
        &'a self,
        reference: &'a Reference,
        pull_secrets: &'a [String],
    ) -> BoxFuture<'a, (Vec<Credential>, Option<String>)> {
        Box::pin(async move {
            let (mut credentials, mut trouble) = (Vec::new(), None);
            for name in pull_secrets {
                let found = self.get::<Secret>(name).await.and_then(|secret| {
                    let json = secret.data.and_then(|mut data| data.remove(DOCKER_KEY));
                    json.and_then(|json| Credential::from_pull_secret(&json.0, &reference.host, &reference.repository))
                        .ok_or_else(|| format!("the Secret {name} has no valid {DOCKER_KEY}; make it with `kubectl create secret docker-registry`"))
                });
                match found {
                    Ok(found) => credentials.extend(found),
                    Err(message) => trouble = Some(message),
                }
            }
            (credentials, trouble)
        })
    }
}

/// Every key of a ConfigMap, whether it holds text or binary data.
pub fn entries(stored: ConfigMap) -> BTreeMap<String, Vec<u8>> {
    let text = stored.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
    text.chain(stored.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0))).collect()
}
