//! Installs the chart's webhooks, for an operator that runs as a process beside the cluster.

use std::net::TcpListener;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::{Cluster, chart, wait_for};

impl Cluster {
    /// Applies the chart's webhooks and their grants, with these values under `webhook`. With no Pod network, their
    /// Service leads to loopback. Returns the flags that make an operator serve them.
    pub fn install_webhook(&self, mut webhook: Value) -> Result<Vec<String>> {
        let address = TcpListener::bind("127.0.0.9:0")?.local_addr()?;
        webhook["port"] = address.port().into();
        let manifests = chart::render(&json!({"pluginPullSecrets": ["registry"], "webhook": webhook}), &[])?;
        let mut flags = Vec::new();
        for document in celld_manifest::read(manifests.as_bytes())? {
            let mut object = document.value;
            match object["kind"].as_str().context("an object of the chart has no kind")? {
                "Service" => object["spec"] = json!({"type": "ExternalName", "externalName": address.ip()}),
                "Deployment" => {
                    let arguments = object["spec"]["template"]["spec"]["containers"][0]["args"].take();
                    flags = serde_json::from_value::<Vec<String>>(arguments)?;
                    continue;
                }
                "Secret"
                | "ClusterRole"
                | "Role"
                | "ValidatingWebhookConfiguration"
                | "MutatingWebhookConfiguration" => {}
                _ => continue,
            }
            self.kubectl(&["apply", "--server-side", "-f", "-"], &object.to_string())?;
        }
        let flags = flags.iter().filter(|flag| flag.starts_with("--webhook"));
        Ok(flags.map(|flag| flag.replace("=:", &format!("={}:", address.ip()))).collect())
    }

    /// Waits until the API server reaches the webhook, which it can once the operator has published its certificate.
    pub fn wait_for_webhook(&self, namespace: &str) -> Result<()> {
        // The CRD's own rules accept this fleet, and the built-in validation plugin does not.
        let spec = json!({
            "profile": "Bucket",
            "serviceAccountName": "celld",
            "storage": {"bucket": "webhook-probe", "region": "us-east-1"},
            "execution": {"memoryRequest": "2Gi"},
        });
        let fleet = json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldFleet", "metadata": {"name": "probe"}, "spec": spec});
        wait_for("the webhook", || {
            match self.kubectl(&["create", "--dry-run=server", "-n", namespace, "-f", "-"], &fleet.to_string()) {
                Err(error) if error.to_string().contains("above the default limit") => Ok(()),
                other => bail!("{other:?}"),
            }
        })
    }
}
