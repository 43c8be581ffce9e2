//! The APIs of the Gateway and of Istio, with no controller behind them, and a real Traefik.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::{Cluster, installed, wait_for};

impl Cluster {
    /// Installs minimal CRDs, or the real ones from the folder that `CELLD_TEST_CRDS` names.
    pub fn install_extensions(&self) -> Result<()> {
        let definitions = match env::var_os("CELLD_TEST_CRDS") {
            None => include_str!("extensions.yaml").to_owned(),
            Some(folder) => {
                let read = |name| {
                    fs::read_to_string(Path::new(&folder).join(name)).context(format!("CELLD_TEST_CRDS has no {name}"))
                };
                [read("httproutes.yaml")?, read("istio-security.yaml")?].join("\n---\n")
            }
        };
        let all = [definitions.as_str(), include_str!("injector.yaml")].join("\n---\n");
        self.kubectl(&["apply", "--server-side", "-f", "-"], &all)?;
        wait_for("the CRDs and the injector", || {
            for resource in ["httproutes", "authorizationpolicies", "peerauthentications"] {
                self.api("default").list(resource)?;
            }
            let line = "run probe --image=probe --labels=sidecar.istio.io/inject=true --dry-run=server -o json";
            ensure!(self.kubectl(&line.split(' ').collect::<Vec<_>>(), "")?.contains("istio-proxy"));
            Ok(())
        })
    }

    /// Starts Traefik for the IngressClass `traefik`, with its routes on `address` and its own API on `api`.
    pub fn start_traefik(&self, address: &str, api: &str) -> Result<()> {
        let class = json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": "traefik"},
            "spec": {"controller": "traefik.io/ingress-controller"}});
        self.kubectl(&["create", "-f", "-"], &class.to_string())?;
        let mut command = Command::new(installed("oci/bin/traefik")?);
        command.env_clear().env("KUBECONFIG", self.kubeconfig()).args([
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
            "--api.insecure",
            "--providers.kubernetesingress.ingressendpoint.ip=127.0.0.1",
            &format!("--entrypoints.web.address={address}"),
            &format!("--entrypoints.traefik.address={api}"),
        ]);
        self.processes.spawn_daemon("traefik", &mut command)
    }
}
