//! `plugin push`.

use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use celld_registry::Reference;
use clap::Args;
use serde_json::json;

use super::{
    component::Component,
    registry::RegistryFlags,
    upload::{self, Artifact},
};
use crate::{
    flags::ReportFormat,
    local_loader,
    output::{print, print_json},
    process::runtime,
};

#[derive(Args)]
pub struct Flags {
    /// The component
    file: PathBuf,
    /// Where to put it, such as registry.example.com/policies/business-hours:v1
    #[arg(value_name = "REF")]
    reference: Reference,
    #[command(flatten)]
    registry: RegistryFlags,
    /// The configuration to paste, or JSON with the digests
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

pub fn run(flags: &Flags) -> anyhow::Result<()> {
    let Reference { host, repository, tag, digest } = &flags.reference;
    ensure!(
        digest.is_none(),
        "the digest follows from the file; name a tag in its place, as in {host}/{repository}:v1"
    );
    let component = Component::read(&flags.file)?;
    let config = flags.registry.config(host)?;
    let artifact = Artifact::new(&component.bytes, &component.info.imports, &component.info.exports);
    let tag = tag.as_deref().unwrap_or("latest");
    let (manifest, has_credentials) = runtime()?.block_on(async {
        let (repository, credentials_problem) = local_loader::puller().connect(&config, &flags.reference).await;
        let pushed = async {
            let mut repository = repository?.for_push();
            upload::push(&mut repository, &artifact, tag).await.map(|manifest| (manifest, repository.has_credentials()))
        };
        pushed
            .await
            .map_err(|error| anyhow!("cannot push to {host}: {}", error.message_with_cause(credentials_problem)))
    })?;

    let pinned = Reference { tag: None, digest: Some(manifest), ..flags.reference.clone() }.to_string();
    let mut extra_sections = Vec::new();
    if let Some(registry) = config.registries.get(host) {
        if registry.plain_http {
            extra_sections.push(("registries", json!({host: {"plainHttp": true}})));
        } else if let Some(pem) = &registry.ca {
            extra_sections.push(("registries", json!({host: {"ca": pem.0}})));
        }
    }
    if let Some(signatures) = &config.signatures {
        let keys: Vec<_> = signatures.public_keys.iter().map(|pem| &pem.0).collect();
        extra_sections.push(("signatures", json!({"publicKeys": keys})));
    }
    let name = repository.rsplit('/').next().unwrap_or(repository);
    let mut configuration = component.configuration(name, json!({"oci": pinned}), extra_sections)?;
    if has_credentials {
        configuration += "# If a pull needs credentials too, name a Secret of the operator's namespace:\n# pullSecrets: [registry]\n";
    }
    match flags.output {
        ReportFormat::Text => print(&format!(
            "# Pushed {host}/{repository}:{tag}. To merge into the operator's configuration:\n{configuration}"
        )),
        ReportFormat::Json => print_json(&json!({
            "reference": pinned,
            "manifestDigest": manifest,
            "componentDigest": component.digest,
            "size": component.bytes.len(),
            "needs": component.needs,
            "configuration": configuration,
        })),
    }
}
