//! Finds the cluster, and the credentials for it, as kubectl does.
//!
//! The search of the `kube` crate is not used, because it fails on a missing or partial file in
//! `KUBECONFIG`, and on values of `NO_PROXY` that kubectl accepts.

mod file;
pub mod oidc;
mod proxy;

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use clap::Args;
use kube::{
    Config,
    config::{AuthInfo, Cluster, Kubeconfig},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

/// Chooses the cluster and the user, as kubectl's flags do.
#[derive(Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub struct ClusterFlags {
    /// The kubeconfig [default: the files in KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// The context in the kubeconfig [default: the current one]
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: Option<String>,
    /// The user to impersonate, such as system:serviceaccount:fleets:deployer
    #[arg(long = "as", value_name = "USER", help_heading = "Cluster")]
    as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, value_name = "GROUP", requires = "as_user", help_heading = "Cluster")]
    as_group: Vec<String>,
}

/// No kubeconfig selects a cluster, and the program does not run in a Pod.
#[derive(Debug, thiserror::Error)]
#[error("cannot find a cluster; set KUBECONFIG, or choose a context with `kubectl config use-context`")]
pub struct NoCluster;

/// The parts of a kubeconfig that one context names.
struct Selection {
    context: String,
    namespace: Option<String>,
    cluster: Cluster,
    user: AuthInfo,
}

impl ClusterFlags {
    /// Returns the settings for a client. If no context is selected, they are those of the Pod that the program runs in.
    pub fn config(&self) -> Result<Config> {
        celld_registry::install_tls_provider();
        let mut config = match self.select()? {
            Some(mut selection) => {
                oidc::replace_provider(&mut selection.user, self, &selection.context)?;
                let context = selection.context.clone();
                selection.into_config().with_context(|| format!("cannot use the kubeconfig's context {context}"))?
            }
            None => Config::incluster().map_err(|_| NoCluster)?,
        };
        if self.as_user.is_some() {
            config.auth_info.impersonate.clone_from(&self.as_user);
        }
        if !self.as_group.is_empty() {
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
        }
        Ok(config)
    }

    fn select(&self) -> Result<Option<Selection>> {
        let Kubeconfig { current_context, contexts, clusters, auth_infos, .. } = self.read()?;
        let Some(name) = self.context.clone().filter(|name| !name.is_empty()).or(current_context) else {
            return Ok(None);
        };
        let context = contexts.into_iter().find(|entry| entry.name == name).and_then(|entry| entry.context);
        let context = context.with_context(|| {
            format!("the kubeconfig has no context {name}; `kubectl config get-contexts` lists those that it has")
        })?;
        let cluster = clusters.into_iter().find(|entry| entry.name == context.cluster).and_then(|entry| entry.cluster);
        let cluster = cluster.with_context(|| {
            format!("the kubeconfig has no cluster {}; add the file that defines it to KUBECONFIG", context.cluster)
        })?;
        let user = auth_infos.into_iter().find(|entry| Some(&entry.name) == context.user.as_ref());
        let user = user.and_then(|entry| entry.auth_info).unwrap_or_default();
        Ok(Some(Selection { context: name, namespace: context.namespace, cluster, user }))
    }

    /// Merges the kubeconfig files. The first file that defines a name, or sets the current context, wins.
    fn read(&self) -> Result<Kubeconfig> {
        let mut merged = Kubeconfig::default();
        for file in self.files() {
            let next = file::read(&file).with_context(|| format!("cannot read the kubeconfig {}", file.display()))?;
            merged = merged.merge(Kubeconfig { kind: None, api_version: None, ..next })?;
        }
        Ok(merged)
    }

    /// Returns the files to read. Only a file that the flag names must exist.
    fn files(&self) -> Vec<PathBuf> {
        if let Some(file) = &self.kubeconfig {
            return vec![file.clone()];
        }
        let mut files = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
        };
        files.retain(|file| file.exists());
        files
    }
}

impl Selection {
    fn into_config(self) -> Result<Config> {
        let Self { namespace, cluster, mut user, .. } = self;
        let Some(server) = cluster.server.as_deref() else {
            bail!("its cluster has no server; set one with `kubectl config set-cluster`");
        };
        let server = if server.contains("://") { server.to_owned() } else { format!("https://{server}") };
        let mut config = Config::new(server.parse().with_context(|| format!("the server {server} is not a URL"))?);
        if let Some(namespace) = namespace {
            config.default_namespace = namespace;
        }
        config.root_cert = certificate_authority(&cluster).context("its cluster's CA cannot be read")?;
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
        config.tls_server_name.clone_from(&cluster.tls_server_name);
        config.proxy_url =
            proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |name| env::var(name).ok())?;
        if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
            exec.cluster = Some((&cluster).try_into()?);
        }
        // The client reads a token file again as it changes, but it fails on a file that ends with a line break.
        if let Some(file) = &user.token_file
            && let Ok(token) = fs::read_to_string(file)
            && token != token.trim()
        {
            user.token = Some(token.trim().into());
        }
        config.auth_info = user;
        Ok(config)
    }
}

fn certificate_authority(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>> {
    let pem = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => BASE64_STANDARD.decode(data.replace(char::is_whitespace, ""))?,
        (_, Some(file)) => fs::read(file).with_context(|| file.clone())?,
        _ => return Ok(None),
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).map(|certificate| Ok(certificate?.to_vec()));
    certificates.collect::<Result<_>>().map(Some)
}
