//! Finds the labels of namespaces, for a configuration that matches by them.

use anyhow::{Context, Result};
use celld_catalog::config::{Config, Namespaces};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt, api::ListParams};

use crate::{client::ClusterClient, kubeconfig::ClusterFlags};

const HINT: &str = ", or give the Namespace objects with -f, because the configuration has namespaceLabels";

/// Returns the labels of the namespaces in `needed`. A namespace that is not in `known` is read from the cluster, but
/// only if one of the configurations matches by such labels.
pub fn complete<'a>(
    mut known: Namespaces,
    needed: impl IntoIterator<Item = &'a str>,
    configs: &[&Config],
    flags: &ClusterFlags,
) -> Result<Namespaces> {
    let is_complete = needed.into_iter().all(|namespace| known.labels(namespace).is_some());
    if is_complete || !configs.iter().any(|config| config.reads_namespace_labels()) {
        return Ok(known);
    }
    let cluster = ClusterClient::connect(flags, HINT)?;
    let listed = cluster.request(Api::<Namespace>::all(cluster.client.clone()).list_metadata(&ListParams::default()));
    for namespace in listed.with_context(|| format!("cannot list the namespaces; get that right{HINT}"))? {
        if known.labels(&namespace.name_any()).is_none() {
            known.insert(&namespace.name_any(), namespace.labels().clone());
        }
    }
    Ok(known)
}
