//! Builds a client for the object store from a member's variables, with the crate and the settings that celld uses.

use std::{collections::BTreeMap, str::FromStr};

use anyhow::{Context, Result, bail, ensure};
use object_store::{
    ObjectStore,
    aws::{AmazonS3Builder, S3ConditionalPut},
    azure::MicrosoftAzureBuilder,
    gcp::GoogleCloudStorageBuilder,
    prefix::PrefixStore,
};

/// A member's environment variables, by name.
pub type Variables = BTreeMap<String, String>;

/// Returns a client whose paths are relative to the fleet's prefix. Building it sends no request.
pub fn store_client(variables: &Variables) -> Result<PrefixStore<Box<dyn ObjectStore>>> {
    let url = variables.get("CELLD_BUCKET").context("CELLD_BUCKET is not set")?;
    let (scheme, path) = url.split_once("://").unwrap_or(("s3", url));
    let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
    let endpoint = variables.get("S3_ENDPOINT");
    ensure!(scheme == "s3" || endpoint.is_none(), "{scheme}:// takes no endpoint");
    let client: Box<dyn ObjectStore> = match scheme {
        "s3" => {
            let mut builder = configure(AmazonS3Builder::new(), AmazonS3Builder::with_config, variables, "AWS_")
                .with_bucket_name(bucket)
                .with_conditional_put(S3ConditionalPut::ETagMatch)
                .with_allow_http(true)
                .with_virtual_hosted_style_request(endpoint.is_none());
            if let Some(endpoint) = endpoint {
                builder = builder.with_endpoint(endpoint);
            }
            Box::new(builder.build()?)
        }
        "gs" => {
            let builder = GoogleCloudStorageBuilder::new().with_bucket_name(bucket);
            Box::new(configure(builder, GoogleCloudStorageBuilder::with_config, variables, "GOOGLE_").build()?)
        }
        "az" => {
            let builder = MicrosoftAzureBuilder::new().with_container_name(bucket);
            Box::new(configure(builder, MicrosoftAzureBuilder::with_config, variables, "AZURE_").build()?)
        }
        _ => bail!("celld knows no store {scheme}://"),
    };
    Ok(PrefixStore::new(client, prefix))
}

/// Gives a builder the variables whose names start with `start`, as its `from_env` does with those of the process.
fn configure<B, K: FromStr>(
    mut builder: B,
    with_config: fn(B, K, String) -> B,
    variables: &Variables,
    start: &str,
) -> B {
    for (name, value) in variables.iter().filter(|(name, _)| name.starts_with(start)) {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = with_config(builder, key, value.clone());
        }
    }
    builder
}
