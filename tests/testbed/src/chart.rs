//! The Helm chart, rendered by the real Helm.

use std::{process::Command, sync::OnceLock};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{HOME, output, repository, tools};

/// The release's name.
pub const RELEASE: &str = "celld";
/// The name of its ServiceAccount and its Deployment, and the start of its other names.
pub const NAME: &str = "celld-celld-operator";

/// Helm, for the operator's namespace. It finds no cluster unless it is given one.
pub fn helm() -> Result<Command> {
    let mut command = Command::new(tools::find("helm")?);
    command.env_clear().env("KUBECONFIG", "/dev/null").env("HELM_NAMESPACE", HOME).current_dir(repository());
    Ok(command)
}

/// The manifests of these templates, or of all. An image is named unless the values name another.
pub fn render(values: &Value, templates: &[&str]) -> Result<String> {
    let (mut command, mut values) = (helm()?, values.clone());
    if values["image"]["repository"].is_null() {
        values["image"]["repository"] = "registry.example.com/celld-operator".into();
    }
    command.args(["template", RELEASE, "charts/celld-operator", "--values=-"]);
    output(command.args(templates.iter().map(|name| format!("--show-only=templates/{name}.yaml"))), &values.to_string())
}

/// The Role and the RoleBinding that the chart renders for a namespace of fleets.
pub(crate) fn fleet_grants(namespace: &str) -> Result<Vec<Value>> {
    // Nearly every test needs these, and they differ only in their namespace, so Helm renders them once.
    static RENDERED: OnceLock<Vec<Value>> = OnceLock::new();
    let mut objects = if let Some(objects) = RENDERED.get() {
        objects.clone()
    } else {
        let manifests = render(&json!({"fleetNamespaces": [namespace]}), &["rbac-fleets"])?;
        let objects = serde_saphyr::from_multiple(&manifests)?;
        RENDERED.get_or_init(|| objects).clone()
    };
    for object in &mut objects {
        object["metadata"]["namespace"] = namespace.into();
    }
    Ok(objects)
}
